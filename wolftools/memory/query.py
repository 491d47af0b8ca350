"""What is asked of memory, and what a message is taken to be about."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from wolftools.memory.dates import MONTHS, WEEKDAYS, Period, find_periods
from wolftools.memory.words import terms
from wolftools.workspace.scope import Scope

READ_CHARS = 2000  # Of each end of a long message.
FOLLOW_UP_TERMS = 4
BORROWED_TERMS = 12  # From each earlier message.
DATE_WORD_WEIGHT = 0.3

_REFERS_BACK = re.compile(
    r"^\W*(?:and|but|so|also)\b|\b(?:what|how) about\b"
    r"|\b(?:it|its|that|they|them|their|those|he|him|his|she|her|more)\b",
    re.IGNORECASE,
)
_LOOKS_BACK = re.compile(r"\b(?:did|was|were|had|said|told|earlier|done|so far|\w{3,}ed)\b", re.IGNORECASE)
_ASKS_FOR_PLANS = re.compile(r"\b(?:plans?|agenda|schedule|due|appointments?|briefing)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Query:
    message: str
    now: datetime
    scope: Scope = field(default_factory=dict)
    guest: bool = False
    budget: int = 2000  # Tokens.
    threshold: float = 0.4
    earlier: tuple[str, ...] = ()  # The conversation's last messages, newest last.
    held_turns: frozenset[str] = frozenset()  # Turns that the history already holds.
    held_text: str = ""  # Text that is already in the prompt.
    explain: bool = False  # Give each signal's share, and every candidate that was left.
    kinds: tuple[str, ...] = ()  # Only these of `sources.KINDS`.
    within: Period | None = None  # Only these days.


class Subject(NamedTuple):
    own: list[str]
    hints: dict[str, float]  # Words that count for less, and cost nothing when absent.
    borrowed: list[str]  # The hints that come from earlier messages.
    periods: list[Period]
    coming: list[date]  # The days whose plans are asked for.


def subject_of(query: Query) -> Subject:
    message = query.message
    if len(message) > 2 * READ_CHARS:
        message = f"{message[:READ_CHARS]} {message[-READ_CHARS:]}"
    today = query.now.date()
    periods, undated = find_periods(message, today)
    own = terms(undated)
    coming = [today] * (Period(today, today) in periods) + [today + timedelta(1)] * ("tomorrow" in own)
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
    return Subject(own, hints, [word for word in borrowed if word in hints], periods, coming)
