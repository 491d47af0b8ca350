"""--lines -j N: many turns at once, printed in the input's order. An unfinished batch can be taken up again."""

import gc
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from wolftools.agent.core import Agent
from wolftools.base.errors import WolfError, warn
from wolftools.base.jsontext import Json, to_json
from wolftools.base.names import timed_id
from wolftools.base.state import State, load_cache, save_state
from wolftools.cli.common import as_wolf_error, complain
from wolftools.cli.halting import Halt
from wolftools.cli.printing import ReplyPrinter
from wolftools.cli.stages import STOPPED, Flags, Item, at_line, fail, hold_place, numbered_records, placed
from wolftools.models.calls import is_lasting
from wolftools.records.pipe import exit_status
from wolftools.records.stages import Reply, Request, Usage
from wolftools.sessions import keeping
from wolftools.sessions.session import Session
from wolftools.turn.options import TurnOptions
from wolftools.workspace.paths import BATCH_DAYS, DAY_SECONDS, Workspace

LINES_AHEAD = 8  # For each job: how far the others may run past a slow line.
_OF_NO_EFFECT = ("jobs", "new", "extract")  # On a reply.


class _Kept(State):
    reply: Json


class _Answered(NamedTuple):
    reply: Reply
    file: Path | None  # Where it is kept, if it is.
    is_reused: bool = False
    halts: bool = False


class _Line(NamedTuple):
    item: Item
    answer: Future[_Answered]


class _PassedOver(Exception):
    """The line was not asked, as the batch had halted."""


class Batch:
    def __init__(self, workspace: Workspace, flags: Flags, turn: TurnOptions, printer: ReplyPrinter) -> None:
        self._workspace, self._flags, self._printer = workspace, flags, printer
        self._stop = threading.Event()
        # Questions cannot share one terminal, so a call that needs approval waits in the inbox.
        self._turn = replace(turn, ask=None, attended=False, stop_requested=self._stop.is_set)
        settings = {name: value for name, value in flags.items() if name not in _OF_NO_EFFECT}
        self._settings = to_json([settings, turn.schema, turn.model or workspace.config.model, str(Path.cwd())])
        self._name = f"batch-{timed_id()}"
        self._pool = ThreadPoolExecutor(flags["jobs"])
        self._progress = _Progress()
        self._halt = Halt()
        self._halt_is_told = False
        self._reused = 0
        self._is_whole = True  # Every line so far has its reply, though a call may wait for approval.

    def run(self) -> int:
        """The exit status of the first line that did not end well."""
        gc.freeze()
        gc.set_threshold(2000)  # Commands put off collecting garbage, which would grow with a long input.
        status = 0
        with TemporaryFile("w+", encoding="utf-8") as names:  # On disk, so that memory does not grow with the input.
            try:
                for line in self._in_order():
                    result = self._print(line, names)
                    status = status or result
            except KeyboardInterrupt:
                status, self._is_whole = 1, False
            finally:
                self._stop.set()
                self._pool.shutdown(cancel_futures=True)
                self._progress.clear()
            if self._reused:
                complain(f"{self._reused} of the replies were kept from an earlier run; --new asks again")
            if self._halt.cause:
                complain(f"{STOPPED}; mend that and run it again, and only the lines that are missing are asked")
                return status
            if not self._is_whole:
                complain("the batch is not whole; run it again, and only the lines that are missing are asked")
                return status
            names.seek(0)
            for name in names:
                (self._workspace.batches / name.strip()).unlink(missing_ok=True)
        return status

    def _in_order(self) -> Iterator[_Line]:
        """The input is read in a thread, so that a reply is printed even while the next line has not come."""
        items = numbered_records(self._flags, reads_records=False)
        lines = (_Line(item, self._pool.submit(self._answer, item)) for item in items)
        return self._halt.arriving(lines, self._flags["jobs"] * LINES_AHEAD)

    def _answer(self, item: Item) -> _Answered:
        if isinstance(item.given, WolfError):
            raise item.given
        asked = to_json([self._settings, item.line, item.given | {"new": None}])
        file = self._workspace.batches / f"{sha256(asked.encode(errors='backslashreplace')).hexdigest()[:32]}.json"
        if not self._flags["new"] and (kept := _kept_reply(file)):
            return _Answered(kept, file, is_reused=True)
        if self._halt.cause:
            raise _PassedOver
        try:
            return self._ask(item.given, item.line, file)
        except WolfError as error:
            self._halt.note_failure(error)  # Now, as this line may not be printed for some time.
            raise

    def _ask(self, given: Json, line: int | None, file: Path) -> _Answered:
        request = Request.read(placed(given, self._workspace))
        request.cwd = Path.cwd()
        agent = Agent(self._workspace)
        if self._flags["no_record"]:
            reply = agent.replay(request, self._turn)
        elif self._flags["bare"]:
            reply = agent.answer(request, self._turn)
        else:
            request.session = f"{self._name}-{line}"  # One conversation has one turn at a time.
            try:
                reply = agent.answer(request, self._turn)
            finally:
                _remove_if_empty(Session(self._workspace, request.session))
        halts = self._halt.note_reply(request, reply)
        if reply.status not in ("ok", "pending"):  # Asking again would make a second call wait for approval.
            return _Answered(reply, None, halts=halts)
        try:
            save_state(file, _Kept(reply.record()), mode=0o600, durable=False)
        except WolfError as error:
            warn(f"replies are not being kept for a second run: {error.code}")
        return _Answered(reply, file)

    def _print(self, line: _Line, kept_names: IO[str]) -> int:
        failure = line.answer.exception()  # Waits, with the count still showing.
        self._progress.clear()
        at_line(line.item.line)
        cause = line.item.given if isinstance(line.item.given, dict) else {}
        halts = self._has_halted(line)
        if self._halt.cause and (isinstance(failure, _PassedOver) or (halts and self._halt_is_told)):
            status = hold_place(self._halt.cause, cause)
        elif isinstance(failure, WolfError | OSError):
            status = fail(as_wolf_error(failure), cause)
            self._is_whole = False
        else:
            reply, file, is_reused, _ = line.answer.result()
            self._printer.reply(reply)
            if is_reused:
                self._reused += 1
            if file:
                kept_names.write(f"{file.name}\n")
            else:
                self._is_whole = False
            status = exit_status(reply.status)
        self._halt_is_told = self._halt_is_told or halts
        self._progress.advance(failed=bool(status))
        return status

    def _has_halted(self, line: _Line) -> bool:
        """Several lines that were under way at once may each have met the cause."""
        if failure := line.answer.exception():
            return isinstance(failure, WolfError) and is_lasting(failure)
        return line.answer.result().halts


def _remove_if_empty(session: Session) -> None:
    """A turn that got no answer takes its message back, and a second run has sessions of its own."""
    with suppress(OSError, WolfError):  # The line's own failure is the one to report.
        if session.leaf() is None:
            keeping.remove(session.workspace, session.name)


def _kept_reply(file: Path) -> Reply | None:
    with suppress(OSError, WolfError):
        is_fresh = time.time() - file.stat().st_mtime < BATCH_DAYS * DAY_SECONDS
        if is_fresh and (kept := load_cache(file, _Kept)):
            reply = Reply.read(kept.reply)
            reply.usage = Usage()  # It was counted when it was paid for.
            return reply
    return None


class _Progress:
    """One line on a terminal, written over itself."""

    def __init__(self) -> None:
        self._done = self._failed = self._width = 0
        self._show()

    def advance(self, *, failed: bool) -> None:
        self._done += 1
        if failed:
            self._failed += 1
        self._show()

    def clear(self) -> None:
        if self._width:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)
            self._width = 0

    def _show(self) -> None:
        if sys.stderr.isatty():
            text = f"{self._done:,} done, {self._failed:,} failed"
            print(text, end="\r", file=sys.stderr, flush=True)
            self._width = len(text)
