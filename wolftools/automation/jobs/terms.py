"""What a run may do and spend, and how people write those limits."""

import re
from dataclasses import dataclass, field

from wolftools.workspace.errors import InputError

DEFAULT_SECONDS = 3600
LONGEST_SECONDS = 366 * 86400

_NUMBER = r"(\d{1,12}(?:\.\d{1,6})?)"
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_PART = rf"{_NUMBER} ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?) ?"
_TOKENS_PER = {"": 1, "k": 1000, "m": 1_000_000}


@dataclass(frozen=True)
class Terms:
    model: str | None = None
    allow: list[str] = field(default_factory=list)
    budget_tokens: int | None = None
    budget_cost: float | None = None
    seconds: float = DEFAULT_SECONDS
    session: str | None = None  # A conversation to carry on, in place of one of the run's own.
    outside: bool = False  # The task came from a turn that had read outside text.


def parse_duration(written: str) -> float:
    """Seconds, from `90`, `5m`, `1h30m` or `2 days`."""
    text = " ".join(written.lower().split())
    if re.fullmatch(_NUMBER, text):
        text += "s"
    if re.fullmatch(f"(?:{_DURATION_PART}){{1,5}}", text):
        seconds = sum(float(count) * _UNIT_SECONDS[unit[0]] for count, unit in re.findall(_DURATION_PART, text))
        if 0 < seconds <= LONGEST_SECONDS:
            return seconds
    raise InputError(f"{written[:80]!r} is not a length of time up to a year; write it like 90s, 5m or 1h30m")


def parse_budget(written: str) -> tuple[int | None, float | None]:
    """Tokens and dollars, from `50000`, `50k tokens`, `$0.25` or `50k, $0.25`."""
    tokens = cost = None
    ungrouped = re.sub(r"(?<=\d)[,_](?=\d{3}(?!\d))", "", written.lower())
    for part in map(str.strip, ungrouped.split(",")):
        if (match := re.fullmatch(rf"{_NUMBER}\s*+([km]?)\s*+(?:tokens)?", part)) and tokens is None:
            if "." in match[1] and not match[2]:
                raise InputError(f"{written[:80]!r}: a budget in money needs its sign, as in $0.25")
            tokens = round(float(match[1]) * _TOKENS_PER[match[2]])
        elif (match := re.fullmatch(rf"\$\s*{_NUMBER}|{_NUMBER}\s*usd", part)) and cost is None:
            cost = float(match[1] or match[2])
        else:
            raise InputError(f"{written[:80]!r} is not a budget; write tokens, dollars or both, as in 50k, $0.25")
    return tokens, cost


def slug(text: str) -> str:
    """A name that needs no quoting in a shell."""
    return re.sub(r"[\W_]+", "-", text.lower())[:40].strip("-") or "job"
