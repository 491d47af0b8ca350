"""Who calls a tool, how they are asked for approval, and what comes of the call."""

import os
import termios
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec import Struct

from wolftools.base.jsontext import Json
from wolftools.base.text import visible
from wolftools.records.messages import Image, Outcome
from wolftools.records.scope import Scope, runs_unattended

Choice = Literal["once", "session", "always", "trust", "deny"]

TERMINAL = "/dev/tty"
WAITING = "Waiting, not denied: "  # Opens the output of a call that nobody has answered yet.
UNANSWERED = "It never ran: the owner was asked, and did not answer. That is not a refusal."
ANSWER_COLUMNS = 4  # Kept free after a prompt.


@dataclass(frozen=True)
class Caller:
    """What the gate and a tool may know about the turn behind a call."""

    cwd: Path
    session: str | None = None
    turn_id: str | None = None
    scope: Scope = field(default_factory=dict)
    guest: bool = False
    tainted: bool = False  # The prompt holds text from outside.
    taint_source: str = ""  # Where that came from, if it is known.
    prompt_text: str = ""  # What the model was given, less what it wrote itself.
    allow: tuple[str, ...] = ()  # Rules from `--allow` or a job's `allow:`.
    job_folder: Path | None = None
    now: str | None = None  # The time that `--now` gave the prompt.
    read_only: bool = False  # The turn may only propose.
    unattended: bool = field(default_factory=runs_unattended)  # A job, a schedule or a workflow started the turn.


class Result(Struct, frozen=True):
    outcome: Outcome
    output: str  # Ready for the model: keys masked, escapes spelt out, and cut to size.
    images: tuple[Image, ...] = ()
    outside: bool = False  # The output holds text from outside, and so taints the turn.
    pending: str | None = None  # The id of the approval that this call now waits for.
    loaded: tuple[str, ...] = ()  # Capabilities whose tools the model should be offered from now on.
    attempts: int = 0
    invalid: bool = False  # No such tool, or arguments that do not fit its schema.
    may_have_changed: bool = False  # It ran, and did more than read.


class Question(Struct, frozen=True):
    tool: str
    arguments: Json
    reason: str
    preview: str  # The exact call, or the diff that it would make.
    subject: str  # What it acts on, with links followed: a command, a path or a URL.
    rule: str | None  # What "session" and "always" would allow; None where only "once" is safe.
    session: str | None
    preconditions: Json | None = None  # What must stay as it was when shown. Older approvals have none.
    trustable: str | None = None  # The repository that the answer "trust" would make a trusted project.
    pinned: Json | None = None  # Arguments as the preview showed them, such as the time that "in 2h" meant.
    hosts: tuple[str, ...] = ()  # What "always" would let the project's confined commands reach.

    @property
    def choices(self) -> tuple[Choice, ...]:
        if not self.rule:
            return ("once", "always", "deny") if self.hosts else ("once", "deny")
        return ("once", "session", "always", "deny") if self.session else ("once", "always", "deny")

    @property
    def at_terminal(self) -> tuple[Choice, ...]:
        """Trust is offered only to an owner who sits in the repository."""
        return (*self.choices[:-1], "trust", "deny") if self.trustable else self.choices

    @property
    def consequences(self) -> list[str]:
        lines = [f"A lasting answer adds the rule {' '.join(self.rule.split())}"] if self.rule else []
        lines += [f'"Always" lets this project reach {", ".join(self.hosts)}'] if self.hosts else []
        return lines + ([f"Trust lets the agent change {self.trustable} without asking"] if self.trustable else [])


class AlreadyWaiting(Exception):
    """Raised by an `Ask` that will put no new question while the approval `id` is open."""

    def __init__(self, id: str) -> None:
        self.id = id


class NotKept(Exception):
    """A call could not be undone, so it must not run unasked."""


class Unanswered(KeyboardInterrupt):
    """A stop or Ctrl-C came while the owner was being asked, so the call never began."""


# With no answer it raises: Stopped or KeyboardInterrupt to end the turn, EOFError to go on without the call.
Ask = Callable[[Question], Choice]

LABELS: dict[Choice, str] = {
    "once": "[y] once",
    "session": "[s] this session",
    "always": "[a] always",
    "trust": "[t] trust this project",
    "deny": "[n] no",
}
ANSWERS: dict[str, Choice] = {
    **dict.fromkeys(("y", "yes", "o", "once"), "once"),
    **dict.fromkeys(("s", "session"), "session"),
    **dict.fromkeys(("a", "always"), "always"),
    **dict.fromkeys(("t", "trust"), "trust"),
    **dict.fromkeys(("", "n", "no", "d", "deny"), "deny"),
}


def terminal_ask() -> Ask | None:
    """Ask on the controlling terminal, wherever the standard streams lead. None if nobody is there."""
    try:
        with open(TERMINAL, "rb", buffering=0) as terminal:
            in_foreground = os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return None
    return _ask_on_terminal if in_foreground else None


def describe(question: Question) -> str:
    """The question as text that is safe to show. The call is indented, so it cannot pose as our words."""
    preview = "\n".join(f"    {line}" for line in question.preview.split("\n"))
    return visible(f"{question.tool} needs your approval: {' '.join(question.reason.split())}\n{preview}")


def prompt_rows(question: Question, columns: int) -> list[str]:
    """The choices, each whole on one row."""
    labels = [LABELS[choice].replace(" ", "\N{NO-BREAK SPACE}") for choice in question.at_terminal]
    rows = textwrap.wrap(f"Allow? {'  '.join(labels)}:", max(columns - ANSWER_COLUMNS, 1), break_long_words=False)
    return [row.replace("\N{NO-BREAK SPACE}", " ") for row in rows]


def _ask_on_terminal(question: Question) -> Choice:
    lasting = "".join(f"{line}\n" for line in question.consequences)
    with open(TERMINAL, "rb", buffering=0) as keys, open(TERMINAL, "w", encoding="utf-8") as screen:
        prompt = "\n".join(prompt_rows(question, os.get_terminal_size(screen.fileno()).columns or 80))
        termios.tcflush(keys, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
        screen.write(f"\n{describe(question)}\n{visible(lasting)}")
        while True:
            print(prompt, end=" ", file=screen, flush=True)
            if not (line := keys.readline()):
                raise EOFError
            choice = ANSWERS.get(line.decode(errors="replace").strip().lower())
            if choice and choice in question.at_terminal:
                return choice
