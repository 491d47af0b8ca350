"""Showing a turn on a terminal while it runs. `TurnView` reads the events, and each subclass draws in its own way."""

import io
import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from shutil import get_terminal_size
from threading import Event, RLock, Thread
from typing import NamedTuple, Self, TextIO

from wolftools.agent.reports import call_summary, money, short_paths
from wolftools.base.diffs import shared_ends
from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json, to_json
from wolftools.base.text import clip, visible
from wolftools.chat.drawing import FRAME_SECONDS, MAX_PREVIEW, SPINNER, finished_length, folded, markdown_lines
from wolftools.records.messages import INTERRUPTED
from wolftools.records.plans import PLAN_TOOL, checklist
from wolftools.tools.caller import UNANSWERED, Ask, Choice, Question
from wolftools.workspace.paths import Workspace

PLAIN, DIM, RED, GREEN = "0", "2", "31", "32"
STALL_SECONDS = 1.0  # Of silence in the middle of a reply, before the spinner comes back.


class ShownCall(NamedTuple):
    """A tool call, as its events tell of it."""

    tool: str
    arguments: Json

    @property
    def heading(self) -> tuple[str, Json]:
        """A plan's steps are shown as a checklist instead."""
        return self.tool, {} if self.tool == PLAN_TOOL else self.arguments


class TurnView(ABC):
    def __init__(self) -> None:
        self._text = ""  # Of the reply, from the first block that may still change.
        self._running: dict[str | None, ShownCall] = {}  # By the call's id.
        self._output: list[str] | None = None  # The last lines of the command that runs.
        self._diff: list[str] = []
        self._steps = self._prompt_tokens = 0
        self._cost: float | None = 0

    def event(self, event: Json) -> None:
        name, data = event["event"], event["data"]
        if name == "llm.delta":
            self._add_text(data["text"])
        elif name == "llm.request":
            self.flush()
            self._prompt_tokens = data.get("tokens", 0)
            self._started(None)
        elif name == "llm.response":
            self.flush()
            cost = data.get("usage", {}).get("cost")
            self._cost = None if cost is None or self._cost is None else self._cost + cost
        elif name == "turn.step":
            self._steps += 1
        elif name == "tool.output":
            self._output = data["lines"]
            self._output_changed()
        elif name == "tool.diff":
            self._diff = data["lines"]
        elif name in ("llm.retry", "llm.fallback"):
            self._text = ""
            self._retrying(name.removeprefix("llm."), data)
        elif name == "tool.started":
            call = self._running[data.get("id")] = ShownCall(data["tool"], data.get("arguments", {}))
            self._started(call)
        elif name == "tool.completed":
            ended = self._running.pop(data.get("id"), None)
            is_plan = data["tool"] == PLAN_TOOL and data["outcome"] == "success"
            if ended and is_plan and (lines := checklist(ended.arguments.get("steps"))):
                self._planned(lines)
            else:
                was_stopped = data.get("output") in (INTERRUPTED, UNANSWERED)
                self._ended(ended, data | {"outcome": "stopped"} if was_stopped else data)
            self._output, self._diff = None, []

    @property
    def status(self) -> str:
        """How far the turn has come. A plain reply needs none."""
        if not (self._steps or self._running):
            return ""
        cost = "cost unknown" if self._cost is None else money(self._cost)
        return f"step {self._steps + 1} · {cost} · {self._prompt_tokens:,} tokens"

    def _output_changed(self) -> None:  # noqa: B027  (A view that draws frames needs no word of it.)
        pass

    def flush(self) -> None:
        self._commit(len(self._text))

    def _commit(self, length: int) -> None:
        """Print so much of the text for good."""
        finished, self._text = self._text[:length], self._text[length:]
        if finished.strip():
            self._print_text(finished)

    @abstractmethod
    def _add_text(self, piece: str) -> None: ...

    @abstractmethod
    def _print_text(self, text: str) -> None: ...

    @abstractmethod
    def _started(self, call: ShownCall | None) -> None:
        """A call has begun or, with None, a request to the model."""

    @abstractmethod
    def _ended(self, call: ShownCall | None, result: Json) -> None:
        """`call` is None for a call that never started."""

    @abstractmethod
    def _planned(self, lines: list[str]) -> None: ...

    @abstractmethod
    def _retrying(self, kind: str, data: Json) -> None: ...


class PlainView(TurnView):
    """Where rows cannot be redrawn: the text as it comes, and a `remark` for each call."""

    def __init__(self, write: Callable[[str], None], remark: Callable[[str], None], *, shows_text: bool) -> None:
        super().__init__()
        self._write, self._remark, self._shows_text = write, remark, shows_text
        self._line_open = False

    def flush(self) -> None:
        if self._line_open:
            self._print_text("\n")

    def _add_text(self, piece: str) -> None:
        if self._shows_text and piece:
            self._print_text(piece)

    def _print_text(self, text: str) -> None:
        self._line_open = not text.endswith("\n")
        self._write(visible(text))

    def _started(self, call: ShownCall | None) -> None:
        if call:
            self._note(f"{call.tool} {to_json(call.arguments)}")

    def _ended(self, call: ShownCall | None, result: Json) -> None:
        if result["outcome"] != "success":
            self._note(f"{result['tool']}: {result['outcome']}")

    def _planned(self, lines: list[str]) -> None:
        for line in lines:
            self._note(line)

    def _retrying(self, kind: str, data: Json) -> None:
        self._note(f"{kind}: {data.get('reason', '')}")

    def _note(self, text: str) -> None:
        self.flush()
        if sys.stderr.isatty():
            self._remark(clip(f"· {text}", 160))


def can_redraw() -> bool:
    """Not from the background, where the rows belong to someone else."""
    with suppress(OSError):
        if os.tcgetpgrp(sys.stdout.fileno()) != os.getpgrp():
            return False
    return os.environ.get("TERM") != "dumb"


class LiveView(TurnView):
    """What is finished scrolls away, and the last few rows are redrawn in place.

    The cursor rests at the start of the row below all that is shown, so an echoed ^C disturbs nothing.
    """

    def __init__(self, workspace: Workspace, write: Callable[[str], None], *, shows_text: bool) -> None:
        super().__init__()
        self._workspace, self._write, self._shows_text = workspace, write, shows_text
        self._shows_progress = sys.stderr.isatty()
        self._lock, self._over = RLock(), Event()
        self._shown: list[str] = []  # The rows that may still change.
        self._preview: tuple[object, list[str]] = (None, [])
        self._last = ""  # What was last printed for good: "text", "call" or nothing.
        self._since = self._heard = time.monotonic()
        self._paused = False  # Someone else has the cursor.

    def __enter__(self) -> Self:
        self._stderr = sys.stderr
        if self._shows_progress:
            sys.stderr = _Interleaved(sys.stderr, self._make_way)
        Thread(target=self._animate, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        with self._lock:
            try:
                self.flush()
                self._show([], [])
            finally:
                sys.stderr = self._stderr

    def event(self, event: Json) -> None:
        with self._lock:
            if event["event"].startswith("llm."):
                self._paused = False  # A download's bar may vanish without ending its line.
            super().event(event)

    def pausing(self, ask: Ask) -> Ask:
        def paused_ask(question: Question) -> Choice:
            self._make_way(lambda: True)
            try:
                return ask(question)
            finally:
                self._paused = False

        return paused_ask

    def _make_way(self, other: Callable[[], bool]) -> None:
        """Let `other` write. It says whether it keeps the cursor, as a progress bar or a question does."""
        with self._lock:
            self._show([], [])
            self._paused = other()

    def _add_text(self, piece: str) -> None:
        if self._shows_text:
            self._text, self._heard = self._text + piece, time.monotonic()

    def _started(self, call: ShownCall | None) -> None:
        self._since = time.monotonic()

    def _ended(self, call: ShownCall | None, result: Json) -> None:
        summary = _summary(call) if call else result["tool"]
        if result["outcome"] == "success":
            self._note(f"✓ {summary}", DIM)
        else:
            self._note(f"✗ {summary}", RED, f": {result['outcome']}")
            if not self._output and result["outcome"] != "stopped":  # Then this is the only word of why.
                self._output = short_paths(result.get("output", "")).strip().splitlines()[:1]
        if self._shows_progress:
            changes = [_detail(line, {"+": GREEN, "-": RED}.get(line[0], DIM)) for line in self._diff]
            self._show([*self._output_rows(), *changes], [])

    def _output_rows(self) -> list[str]:
        return [_detail(line, DIM) for line in self._output or []]

    def _planned(self, lines: list[str]) -> None:
        for line in lines:
            self._note(line, DIM if line.startswith("[x]") else PLAIN)

    def _retrying(self, kind: str, data: Json) -> None:
        self._note(f"· {kind}: {data.get('reason', '')}", DIM)

    def _note(self, text: str, style: str, ending: str = "") -> None:
        if self._shows_progress:
            self._show([*([""] if self._last == "text" else []), _row(text, style, ending)], [])
            self._last = "call"

    def _print_text(self, text: str) -> None:
        self._show(self._rows(text), [])
        self._last = "text"

    def _rows(self, text: str) -> list[str]:
        return [*([""] if self._last else []), *markdown_lines(self._workspace, text.lstrip("\n"))]

    def _animate(self) -> None:
        with suppress(WolfError, OSError):  # The terminal has gone, which the turn will notice too.
            while not self._over.wait(FRAME_SECONDS):
                with self._lock:
                    if not (self._paused or self._over.is_set()):
                        self._frame()

    def _frame(self) -> None:
        size = get_terminal_size()
        if self._preview[0] != (self._text, size, self._last):
            self._commit(finished_length(self._text))
            if len(self._text) > MAX_PREVIEW:
                lines = visible(self._text[-MAX_PREVIEW:]).split("\n")
                rows = [row for line in lines for row in folded(line, size.columns)]
            else:
                rows = self._rows(self._text) if self._text.strip() else []
            self._preview = (self._text, size, self._last), rows
        rows, now = self._preview[1], time.monotonic()
        if self._shows_progress and (not rows or now - self._heard > STALL_SECONDS):
            spinner, seconds = SPINNER[int(now / FRAME_SECONDS) % len(SPINNER)], now - self._since
            doing = next(map(_summary, self._running.values()), "thinking")
            rows = [*rows, _row(f"{spinner} {doing}", DIM, f" {seconds:.0f}s" if seconds >= 2 else "")]
            rows += self._output_rows()
            if self.status:
                rows.append(_row(self.status, DIM, ""))
        self._show([], rows[-max(size.lines - 2, 1) :])

    def _show(self, final: list[str], changing: list[str]) -> None:
        """Write only from the first row that differs."""
        rows = final + changing
        same, _ = shared_ends(self._shown, rows)
        back = len(self._shown) - same
        self._shown = changing
        if back or rows[same:]:
            self._write((f"\r\x1b[{back}A\x1b[J" if back else "") + "".join(f"{row}\n" for row in rows[same:]))


class _Interleaved(io.TextIOBase):
    """Standard error while rows are redrawn: warnings, and the bars of downloads."""

    encoding = "utf-8"

    def __init__(self, stream: TextIO, make_way: Callable[[Callable[[], bool]], None]) -> None:
        self._stream, self._make_way = stream, make_way

    def isatty(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, text: str) -> int:
        def pass_on() -> bool:
            self._stream.write(text)
            self._stream.flush()
            return not text.endswith("\n")

        if text:
            self._make_way(pass_on)
        return len(text)


def _summary(call: ShownCall) -> str:
    tool, arguments = call.heading
    return f"{tool} {call_summary(arguments)}".strip()


def _detail(line: str, style: str) -> str:
    """The margin keeps a line of a file or a command from posing as ours."""
    return _fitted(f"  │ {line.expandtabs(4)}", style, "")


def _row(text: str, style: str, ending: str) -> str:
    return _fitted(" ".join(text.split()), style, ending)


def _fitted(text: str, style: str, ending: str) -> str:
    first, *more = folded(visible(text), get_terminal_size().columns - len(ending) - 2)
    row = first + ("…" if more else "") + ending
    return row if os.environ.get("NO_COLOR") else f"\x1b[{style}m{row}\x1b[0m"
