"""What the gate finds in a call, before the owner's rules are weighed against it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

from wolftools.capabilities.rules import Rule


class Weight(IntEnum):
    """What it takes to go ahead."""

    ANY_RULE = 1  # Approval, or any rule of the owner's that matches.
    EXACT_RULE = 2  # Approval, or a rule without wildcards that names this very thing.
    APPROVAL = 3  # Approval, every time.
    BLOCK = 4  # Nothing will do.


@dataclass(frozen=True)
class Concern:
    weight: Weight
    rule: str  # Its name, as `wolf-tool check` reports it.
    reason: str


@dataclass
class Findings:
    subject: str  # What the call acts on, which is what a narrowed rule is matched with.
    rule: str  # With `reason`, why the call may run if there is no concern.
    reason: str
    concerns: list[Concern] = field(default_factory=list)
    portable: str = ""  # The subject as a rule should store it, if that differs.
    outside: bool = False  # Its output will hold text from outside.
    sandboxed: bool = False
    # Picks the rule that covers the call, where matching the subject is not enough.
    covering: Callable[[list[Rule]], Rule | None] | None = None
    spellings: list[str] = field(default_factory=list)  # Other forms of a command, for patterns to match.

    def add(self, weight: Weight, rule: str, reason: str) -> None:
        self.concerns.append(Concern(weight, rule, reason))
