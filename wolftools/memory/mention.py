"""Whether a text states a given fact: all of its telling words, close together, in any order."""

import re
from contextlib import suppress
from pathlib import Path

from wolftools.memory.words import content_words, searchable, words

SLACK_WORDS = 25
_FILLERS = ("user", "owner")  # A note says "the user's code" where its episode says "my code".
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|s)$")
_CODE = re.compile(r"(?!(?:19|20)\d\d$)(?=.*\d).{4,}")


def _stem(word: str) -> str:
    return _ENDING.sub("", word)


class Mention:
    def __init__(self, fact: str) -> None:
        found = content_words(fact)
        self.keys = {_stem(word) for word in [word for word in found if word not in _FILLERS] or found}
        # A code or a long number gives the fact away with any one of its other words.
        self._codes = set(filter(_CODE.fullmatch, self.keys))

    def may_be_in(self, text: str) -> bool:
        """A quick test that misses nothing."""
        folded = searchable(text).lower()
        return bool(self.keys) and all(key in folded for key in self._codes or self.keys)

    def is_in(self, text: str) -> bool:
        if not self.may_be_in(text):
            return False
        last_seen: dict[str, int] = {}
        for place, word in enumerate(map(_stem, words(text))):
            if word in self.keys:
                last_seen[word] = place
                near = {key for key, seen in last_seen.items() if place - seen <= SLACK_WORDS + 3 * len(self.keys)}
                if near == self.keys or (self._codes and near > self._codes and len(self.keys) <= 8):
                    return True
        return False

    def shares_a_word(self, text: str) -> bool:
        return not self.keys.isdisjoint(map(_stem, words(text)))

    def is_all_of(self, text: str) -> bool:
        """Like `is_in`, but a word or two that are no code must be all that the text says."""
        return self.is_in(text) and (len(self.keys) > 2 or bool(self._codes) or Mention(text).keys <= self.keys)

    def is_in_file(self, path: Path) -> bool:
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            return any(self.is_in(line.replace("\\n", " ")) for line in file)
        return False
