"""The words that the index holds, their stems, and the terms that a message is searched by.

SQLite stems English itself. A short note does not tell its language, so any other word is stemmed by Snowball in each
language of its script. Two words are forms of one another if they share a stem.
"""

import re
import threading
import unicodedata
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from wolftools.base.text import lazy_regex

MAX_TERMS = 40

# Scripts written without spaces, and Hangul, whose particles stick to the word. Slow to compile, so left to `re`.
_UNSPACED = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002ffff]+"
_ACCENTS = lazy_regex("[\u0300-\u036f]")
_WIDE_PUNCTUATION = lazy_regex(r"[^\x00-\x7f\w]")
_SYMBOLIC_NAME = lazy_regex(r"(?<=\b[A-Za-z])(\+\+|#)(?!\w)")
_ROLE = lazy_regex(r"(?:^|(?<= \| ))(?:User|Automatic|Tools|Reply|Task): ")
_WORD = lazy_regex(r"[^\W_]+")
_CONTRACTION = lazy_regex(r"\b\w+n['’]t\b|['’](?:s|d|m|re|ve|ll)\b|\btalk(?:ed|ing)? about\b", re.IGNORECASE)

SHORTEST_STEM = 3
LONGEST_WORD = 40
CHARS_PER_ENGLISH_WORD = 150  # Fewer of them than this are a quotation in some other language.

_LATIN = """basque catalan czech danish dutch dutch_porter esperanto estonian finnish french german hungarian indonesian
irish italian lithuanian norwegian polish portuguese romanian serbian sesotho spanish swedish turkish"""
_LANGUAGES = {
    "LATIN": _LATIN,
    "CYRILLIC": "russian serbian",
    "GREEK": "greek",
    "ARABIC": "arabic persian",
    "ARMENIAN": "armenian",
    "DEVANAGARI": "hindi nepali",
    "HEBREW": "yiddish",
    "TAMIL": "tamil",
}
# Common in English, and no common word elsewhere.
_ENGLISH = lazy_regex(
    r"\b(?:[Tt]h(?:e|at|is|ey|ere|anks?)|and|[Yy]our?|with|[Ww]h(?:at|en|ere|ich|o|y)|[Hh]ow|it|from|about|does|did"
    r"|[Pp]lease|would|should|not|[Hh]ello|[Mm]y|(?<=[a-z] )I|I['’](?:m|ve|ll|d))\b"
)
_ANY_SCRIPTS_WORD = r"(?:[^\W\d_]|[\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0b82-\u0bcd])+"  # With vowel signs.
_STEMMING = threading.Lock()  # A stemmer written in Python keeps its word in itself.


def _word_lines(name: str) -> list[list[str]]:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").split("\n")
    return [line.split() for line in lines if not line.startswith("#")]


STOP_WORDS = frozenset(word for line in _word_lines("stop_words.txt") for word in line)
_FORMS = {word: tuple(line) for line in _word_lines("word_forms.txt") for word in line}


def searchable(text: str) -> str:
    """Text as the index sees it. SQLite then only splits at ASCII punctuation and stems, in either engine."""
    if text.startswith(("User: ", "Automatic: ", "Reply: ", "Task: ")):
        text = _ROLE.sub("", text)
    if "++" in text or "#" in text:
        text = _SYMBOLIC_NAME.sub(lambda match: "sharp" if match[0] == "#" else "plusplus", text)
    if not text.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
        text = re.sub(_UNSPACED, _bigrams, _WIDE_PUNCTUATION.sub(_keep_marks, unicodedata.normalize("NFC", bare)))
    return text.replace("_", " ").replace("\0", " ")


def _keep_marks(match: re.Match[str]) -> str:
    """Vowel signs, as in Devanagari, become letters of their word; other symbols part words."""
    return f"m{ord(match[0]):x}" if unicodedata.category(match[0])[0] == "M" else " "


def _bigrams(match: re.Match[str]) -> str:
    """Each pair of neighbours, and each ideograph, since many are words alone."""
    run = match[0]
    pairs = [run[start : start + 2] for start in range(len(run) - 1)]
    ideographs = [letter for letter in run if unicodedata.name(letter, "").startswith("CJK")]
    return f" {' '.join(pairs + ideographs or [run])} "


def words(text: str) -> list[str]:
    return _WORD.findall(searchable(text).lower())


def content_words(text: str) -> list[str]:
    """The words that say what a text is about, each once, in order."""
    return list(dict.fromkeys(word for word in words(_CONTRACTION.sub(" ", text)) if word not in STOP_WORDS))


def terms(message: str) -> list[str]:
    """What to search for. Of a long message, the start and the end say most about what is asked."""
    found = content_words(message)
    return found if len(found) <= MAX_TERMS else found[: MAX_TERMS // 2] + found[-MAX_TERMS // 2 :]


def expression(term: str) -> str:
    """A term as a full-text query, with the irregular forms that stemming misses. Quoting disarms operators."""
    return " OR ".join(f'"{form}"' for form in _FORMS.get(term, (term,)))


def is_english(text: str) -> bool:
    if text.isascii():
        return bool(_ENGLISH.search(text))
    return len(_ENGLISH.findall(text)) * CHARS_PER_ENGLISH_WORD >= len(text)


def foreign_words(text: str) -> list[str]:
    """The words that may not be English, each once."""
    english = is_english(text)
    if english and text.isascii():
        return []
    found = re.findall(_ANY_SCRIPTS_WORD, unicodedata.normalize("NFC", text.replace("İ", "i").lower()))
    return [word for word in dict.fromkeys(found) if not (english and word.isascii())]


def stems_in(text: str) -> str:
    """What the index holds for a text besides its words."""
    return " ".join(dict.fromkeys(stem for word in foreign_words(text) for stem in stems_of(word)))


@lru_cache(maxsize=50_000)
def stems_of(word: str) -> tuple[str, ...]:
    """As tokens that are no word, and that SQLite leaves as they are."""
    if not SHORTEST_STEM <= len(word) <= LONGEST_WORD:
        return ()
    script = unicodedata.name(word[0], "").partition(" ")[0]
    with _STEMMING:
        stems = {stemmer.stemWord(word) for stemmer in _stemmers(script)} if script in _LANGUAGES else set()
    # Three Latin letters are shared by too many words, unless they are most of this one.
    least = SHORTEST_STEM + 1 if script == "LATIN" and len(word) > 5 else SHORTEST_STEM
    bare = {re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", stem)) for stem in stems if len(stem) >= least}
    return tuple(sorted(f"{stem}0q" for stem in bare))


@cache
def _stemmers(script: str) -> list[Any]:
    try:
        from Stemmer import Stemmer, algorithms

        make = partial(Stemmer, maxCacheSize=0)
    except ImportError:  # Where PyStemmer has no wheel: the same algorithms in Python.
        from snowballstemmer import algorithms, stemmer

        make = partial(stemmer)

    return [make(name) for name in _LANGUAGES[script].split() if name in algorithms()]
