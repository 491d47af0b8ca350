"""What is asked of memory, and the words and days ("yesterday", "last March") that a message is about."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from wolftools.base.text import lazy_regex
from wolftools.memory.index.words import foreign_words, is_english, stems_of, terms
from wolftools.records.scope import Scope

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # Northern.

_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.?)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_UNIT = r"(?P<unit>day|week|month|year)"
_COUNT = rf"(?P<count>\d{{1,3}}|an?|(?:a )?few|(?:a )?couple(?: of)?|{'|'.join(NUMBERS)})"
READ_CHARS = 2000  # Of each end of a long message.
FOLLOW_UP_TERMS = 4
BORROWED_TERMS = 12  # From each earlier message.
DATE_WORD_WEIGHT = 0.3
# Beside other words these may mean something. Alone, they only acknowledge a reply.
_PLEASANTRIES = "great good fine nice cool perfect excellent awesome lovely cheers thx sounds looks works right alright"
PLEASANTRIES = frozenset(_PLEASANTRIES.split())

_REFERS_BACK = lazy_regex(
    r"^\W*(?:and|but|so|also)\b|\b(?:what|how) about\b"
    r"|\b(?:it|its|that|they|them|their|those|he|him|his|she|her|more)\b",
    re.IGNORECASE,
)
_LOOKS_BACK = lazy_regex(r"\b(?:did|was|were|had|said|told|earlier|done|so far|\w{3,}ed)\b", re.IGNORECASE)
_ASKS_FOR_PLANS = lazy_regex(r"\b(?:plans?|agenda|schedule|due|appointments?|briefing)\b", re.IGNORECASE)
_ASKS_WHAT_WAS_DONE = lazy_regex(
    r"\b(?:(?:did|didn.t|have|haven.t|had) you"
    r"|you(?:.ve| have)? (?:just )?(?:did|done|ran|made|wrote|sent|found|\w{2,}ed)"
    r"|(?:what|which|how) (?:\w+ ){0,2}(?:did|have) we (?:do|done|run|use|fix|try)|(?:was|were|been|got) (?:done|run)"
    r"|what happened|last time|task logs?|(?:what|which) (?:was the )?(?:commands?|output|error))\b",
    re.IGNORECASE,
)
_OF_ONESELF = lazy_regex(r"\b(?:I|my|mine|we|our|help me)\b", re.IGNORECASE)
_PROPER_NAME = lazy_regex(r"\w,? [A-Z][a-z]+\b")
_ASKS_FOR_ADVICE = lazy_regex(
    r"\b(?:recommend\w*|suggest\w*|advi[cs]e|tips|ideas|best|should (?:I|we)|(?:a|some) good|what are some)\b",
    re.IGNORECASE,
)


class Period(NamedTuple):
    first: date
    last: date


Fields = dict[str, str]


def _months(year: int, month: int, count: int = 1) -> Period:
    """`month` may lie outside 1 to 12."""
    first, after = (date(year + (m - 1) // 12, (m - 1) % 12 + 1, 1) for m in (month, month + count))
    return Period(first, after - timedelta(1))


def _calendar(fields: Fields, today: date) -> Period:
    """A day or a month. Without a year, it is the latest one that has begun."""
    name = fields["month"]
    month = int(name) if name.isdigit() else [month[:3] for month in MONTHS].index(name[:3]) + 1
    day = int(fields.get("day", 1))
    to_come = (month, day) > (today.month, today.day) or (fields.get("which") == "last" and month == today.month)
    year = int(fields.get("year", today.year - to_come))
    return Period(date(year, month, day), date(year, month, day)) if "day" in fields else _months(year, month)


def _back(unit: str, count: int, today: date) -> Period:
    """The calendar day, week, month or year that lies `count` of them back."""
    if unit == "day":
        return Period(today - timedelta(count), today - timedelta(count))
    if unit == "week":
        monday = today - timedelta(today.weekday() + 7 * count)
        return Period(monday, monday + timedelta(6))
    return _months(today.year, today.month - count) if unit == "month" else _months(today.year - count, 1, 12)


def _counts(word: str) -> tuple[int, int]:
    if "few" in word or "couple" in word:
        return 2, 4
    count = int(word) if word.isdigit() else NUMBERS.index(word) + 1 if word in NUMBERS else 1
    return count, count


def _ago(fields: Fields, today: date) -> Period:
    least, most = _counts(fields["count"])
    return Period(_back(fields["unit"], most, today).first, _back(fields["unit"], least, today).last)


def _recent(fields: Fields, today: date) -> Period:
    days = {"day": 1, "week": 7, "month": 31, "year": 366}[fields["unit"]] * _counts(fields.get("count", "1"))[1]
    return Period(today - timedelta(days), today)


def _weekday(fields: Fields, today: date) -> Period:
    return _back("day", (today.weekday() - WEEKDAYS.index(fields["weekday"]) - 1) % 7 + 1, today)


def _weekend(_: Fields, today: date) -> Period:
    sunday = today - timedelta(today.weekday() + 1)
    return Period(sunday - timedelta(1), sunday)


def _season(fields: Fields, today: date) -> Period:
    month = SEASONS[fields["season"]]
    if "year" in fields:
        return _months(int(fields["year"]), month, 3)
    periods = (_months(today.year - back, month, 3) for back in range(3))
    return next(period for period in periods if (period.last if fields["which"] == "last" else period.first) < today)


# Earlier rules take their words out of the message, so the most exact come first.
_RULES: list[tuple[str, Callable[[Fields, date], Period]]] = [
    (rf"{_YEAR}-(?P<month>0[1-9]|1[0-2])(?:-(?P<day>\d\d))?", _calendar),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH} (?:the )?{_DAY}(?:(?:, ?| ){_YEAR})?", _calendar),
    (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
    (rf"(?P<which>last|this|in|during|since|early|late|mid|from|of)[ -]{_MONTH}", _calendar),
    (rf"(?P<season>{'|'.join(SEASONS)}) (?:of )?{_YEAR}", _season),
    (rf"(?P<which>last|this) (?P<season>{'|'.join(SEASONS)})", _season),
    (rf"(?:in|during|of|since|from|early|late) {_YEAR}", lambda fields, _: _months(int(fields["year"]), 1, 12)),
    (r"day before yesterday", lambda _, today: _back("day", 2, today)),
    (r"yesterday|last night", lambda _, today: _back("day", 1, today)),
    (r"today|tonight|this (?:morning|afternoon|evening)", lambda _, today: _back("day", 0, today)),
    (rf"{_COUNT} {_UNIT}s? (?:ago|back)", _ago),
    (rf"(?:last|past) {_COUNT} {_UNIT}s", _recent),
    (rf"past {_UNIT}", _recent),
    (r"(?:last|over the|at the) weekend", _weekend),
    (rf"(?P<which>last|this) {_UNIT}", lambda fields, today: _back(fields["unit"], fields["which"] == "last", today)),
    (rf"(?:last|on) (?P<weekday>{'|'.join(WEEKDAYS)})", _weekday),
]
# Compiling the rules takes milliseconds, so it waits for a message that may need them.
_HINT = lazy_regex(rf"\d|day|night|week|month|year|last |this |\b{_MONTH}\b", re.ASCII)


def find_periods(message: str, today: date) -> tuple[list[Period], str]:
    """The periods that a message names, and the message without the words that name them."""
    periods: list[Period] = []
    if not _HINT.search(message.lower()):
        return periods, message
    for pattern, rule in _RULES:

        def take(match: re.Match[str], rule: Callable[[Fields, date], Period] = rule) -> str:
            try:
                periods.append(rule({name: text.lower() for name, text in match.groupdict().items() if text}, today))
            except (ValueError, OverflowError):
                return match[0]
            return " "

        message = re.sub(rf"\b(?:{pattern})\b", take, message, flags=re.IGNORECASE | re.ASCII)
    return periods, message


class Query(Struct, frozen=True):
    message: str
    now: datetime
    scope: Scope = {}
    guest: bool = False
    budget: int = 2000  # Tokens.
    threshold: float = 0.4
    earlier: tuple[str, ...] = ()  # The conversation's last messages, newest last.
    held_turns: frozenset[str] = frozenset()  # Turns that the history already holds.
    held_text: str = ""  # Text that is already in the prompt.
    explain: bool = False  # Give each signal's share, and every candidate that was left.
    searching: bool = False  # Asked for on purpose, so outside text is not held back, and nothing is volunteered.
    kinds: tuple[str, ...] = ()  # Only these of `sources.KINDS`.
    within: Period | None = None  # Only these days.


class Subject(NamedTuple):
    own: list[str]
    hints: dict[str, float]  # Words that count for less, and cost nothing when absent.
    borrowed: list[str]  # The hints that come from earlier messages.
    periods: list[Period]
    coming: list[date]  # The days whose plans are asked for.
    foreign: dict[str, tuple[str, ...]]  # The stems of the words that may not be English.
    personal: bool  # It speaks of the one who asks, so memory is likely to matter.
    advice: bool  # It asks for a choice, so preferences do.
    general: bool  # It names no one and nothing, so it may well need no memory.


def asks_what_was_done(message: str) -> bool:
    return bool(_ASKS_WHAT_WAS_DONE.search(message[:READ_CHARS]))


def subject_of(query: Query) -> Subject:
    message = query.message
    if len(message) > 2 * READ_CHARS:
        message = f"{message[:READ_CHARS]} {message[-READ_CHARS:]}"
    today = query.now.date()
    periods, undated = find_periods(message, today)
    own = terms(undated)
    if not query.searching and "?" not in message and PLEASANTRIES.issuperset(own):
        own = []
    coming = [today] if Period(today, today) in periods else []
    if "tomorrow" in own:
        coming.append(today + timedelta(1))
    if set(own) - {"tomorrow"} and not (_LOOKS_BACK.search(message) or _ASKS_FOR_PLANS.search(message)):
        coming = []
    if coming:
        own = [word for word in own if word != "tomorrow"]  # In an older entry it meant another day.
    if own and not _LOOKS_BACK.search(message):
        # "The weather today" asks nothing about what was said today.
        periods = [period for period in periods if period.last < today]
    if query.within and not own:
        periods = [query.within]
    # "On 3 May" may be when a thing was said, or the very words in which it was.
    hints = {word: DATE_WORD_WEIGHT for word in terms(message) if word[0].isdigit() or word in MONTHS + WEEKDAYS}
    borrowed: dict[str, float] = {}
    if (len(own) <= FOLLOW_UP_TERMS and _REFERS_BACK.search(message)) or (len(own) <= 1 and "?" in message):
        for earlier, weight in zip(reversed(query.earlier), (0.6, 0.6, 0.3, 0.3), strict=False):
            found = terms(earlier[:READ_CHARS])[:BORROWED_TERMS]
            # A wordy reply must not drown the question.
            borrowed = dict.fromkeys(found, weight * min(1, FOLLOW_UP_TERMS / max(len(found), 1))) | borrowed
    hints = {word: weight for word, weight in (hints | borrowed).items() if word not in own}
    foreign = {term: stems_of(word) for word in foreign_words(message) for term in terms(word)[:1] if term in own}
    advice = not query.searching and bool(_ASKS_FOR_ADVICE.search(message))
    personal = advice or bool(_OF_ONESELF.search(message) or _LOOKS_BACK.search(message))
    # Only in English can the signs of a personal message be told, and so their absence.
    general = not (personal or periods or coming or _PROPER_NAME.search(message)) and is_english(message)
    followed = [word for word in borrowed if word in hints]
    return Subject(own, hints, followed, periods, coming, foreign, personal, advice, general)
