"""Scoring capabilities against a message, from 0 to 1."""

import re
from functools import lru_cache

from wolftools.capabilities.catalog import Catalog

FIRST_TRIGGER = 0.6
PER_DESCRIPTION_WORD = 0.2  # So one shared word is chance, and two pass the default threshold.
MESSAGE_CHARS = 4000

_IDEOGRAPHS_START = "\u3040"  # From here on, scripts put no spaces between words.
_WORD = re.compile(r"[^\W_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ings?|ed|es|e|s)$")
_FILLER = """a about all also an and any are as asked asks at be by can do does for from get has have how i if in into
is it its me my need needs not of on one or please so that the their them then this to up use used user using want
wants was what when where which who why will with you your"""


def score_capabilities(catalog: Catalog, message: str) -> list[tuple[str, float]]:
    """Every capability that matches at all, best first."""
    words = _stems(message[:MESSAGE_CHARS])
    phrase, content = f" {' '.join(words)} ", set(words) - set(_stems(_FILLER))
    scored = []
    for name, capability in catalog.capabilities.items():
        triggers = {" ".join(_stems(trigger)) for trigger in (name, *capability.triggers)}
        triggered = sum(f" {trigger} " in phrase for trigger in triggers if trigger)
        shared = len(content.intersection(_stems(capability.description)))
        # Each piece of evidence takes its share of the doubt that is left.
        if score := 1 - (1 - FIRST_TRIGGER) ** triggered * (1 - PER_DESCRIPTION_WORD) ** shared:
            scored.append((name, round(score, 3)))
    return sorted(scored, key=lambda pair: (-pair[1], pair[0]))


@lru_cache(maxsize=2048)
def _stems(text: str) -> tuple[str, ...]:
    if not text.isascii():
        text = "".join(f" {character} " if character >= _IDEOGRAPHS_START else character for character in text)
    return tuple(_ENDING.sub("", word) for word in _WORD.findall(text.casefold()))
