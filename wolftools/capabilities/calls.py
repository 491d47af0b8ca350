"""Who calls a tool, and what comes of it."""

from dataclasses import dataclass, field
from pathlib import Path

from wolftools.workspace.messages import Image, Outcome
from wolftools.workspace.scope import Scope


@dataclass(frozen=True)
class Caller:
    """What the gate and a tool may know about the turn behind a call."""

    cwd: Path
    session: str | None = None
    turn_id: str | None = None
    scope: Scope = field(default_factory=dict)
    guest: bool = False
    tainted: bool = False  # The prompt holds text from outside.
    prompt_text: str = ""  # What the model was given, less what it wrote itself.
    allow: tuple[str, ...] = ()  # Rules from `--allow` or a job's `allow:`.
    job_folder: Path | None = None
    now: str | None = None  # The time that `--now` gave the prompt.


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    output: str  # Ready for the model: keys masked, escapes spelt out, and cut to size.
    images: tuple[Image, ...] = ()
    outside: bool = False  # The output holds text from outside, and so taints the turn.
    pending: str | None = None  # The id of the approval that this call now waits for.
    loaded: tuple[str, ...] = ()  # Capabilities whose tools the model should be offered from now on.
    attempts: int = 0
    invalid: bool = False  # No such tool, or arguments that do not fit its schema.
