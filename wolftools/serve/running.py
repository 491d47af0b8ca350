"""The daemon's turns. Each runs in a thread to its end, whoever listens, and keeps its events for latecomers."""

import asyncio
import gc
import threading
import traceback
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from weakref import WeakValueDictionary

from wolftools.agent.local import LocalAgent
from wolftools.agent.settling import carry_out
from wolftools.base.errors import InputError, WolfError, from_os_error
from wolftools.base.jsontext import Json
from wolftools.records.pipe import error_record, new_record, passed_through
from wolftools.tools.approvals import Claim, close_dead_claims
from wolftools.turn.options import TurnOptions
from wolftools.workspace.paths import Workspace

COMMAND = "wolf-serve"
MAX_AT_ONCE = 64  # More wait for a thread.
FINISHED_KEPT = 100
COLLECT_EVERY = 50  # Turns. Only a full collection empties Python's lists of free objects, and it seldom makes one.
KEEP_ALIVE_SECONDS = 15


class LiveTurn:
    """`records` holds a `turn` record, the events so far and, once it is done, the reply or an error."""

    def __init__(self, id: str, request: Json, work: Callable[[TurnOptions], Json], *, waits: bool = True) -> None:
        self.id, self.work = id, work
        self.session: str | None = request.get("session") if waits else None  # Whose queue it joins.
        self.records = [new_record("turn", id=id, session=request.get("session"), message=request.get("message"))]
        self.warnings: list[str] = []
        self.cause = passed_through(request)
        self.stop = threading.Event()
        self.done = asyncio.Event()
        self._grown = asyncio.Event()

    def add(self, record: Json) -> None:
        self.records.append(record)
        if record.get("event") == "warning":
            self.warnings.append(record["data"]["message"])
        self._grown.set()
        self._grown = asyncio.Event()

    def finish(self, outcome: Json) -> None:
        del self.work  # It holds the attachments.
        self.done.set()
        self.add(outcome | {"warnings": self.warnings} if self.warnings else outcome)

    async def follow(self, number: int) -> AsyncIterator[tuple[int, Json] | None]:
        """The numbered records from `number` on, with None whenever there has been none for a while."""
        while number < len(self.records) or not self.done.is_set():
            if number < len(self.records):
                yield number, self.records[number]
                number += 1
                continue
            try:
                async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                    await self._grown.wait()
            except TimeoutError:
                yield None


class Turns:
    """`start`, `find` and `close` belong to the event loop; the rest may be called from any thread."""

    def __init__(self) -> None:
        self._under_way: dict[LiveTurn, asyncio.Task[None]] = {}
        self._finished: deque[LiveTurn] = deque(maxlen=FINISHED_KEPT)
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._threads = ThreadPoolExecutor(MAX_AT_ONCE, "turn")
        self._closing = False
        self._ended = count(1)

    def check_open(self) -> None:
        if self._closing:
            raise WolfError(f"{COMMAND} is shutting down; send it again once it is back", code="closing")

    def start(self, turn: LiveTurn) -> None:
        self.check_open()
        self._under_way[turn] = asyncio.create_task(self._run(turn))

    def under_way(self) -> list[LiveTurn]:
        return list(self._under_way)

    def warnings(self, session: str) -> dict[str, list[str]]:
        """By the id of the turn, oldest first."""
        turns = [*self._finished.copy(), *self.under_way()]
        return {turn.id: list(turn.warnings) for turn in turns if turn.session == session and turn.warnings}

    def find(self, id: str) -> LiveTurn:
        for turn in (*self._under_way, *reversed(self._finished)):
            if turn.id == id:
                return turn
        kept = f"the daemon keeps the events of its last {FINISHED_KEPT} turns, and the session has the rest"
        raise InputError(f"no turn {id[:80]!r}; {kept}", code="not_found")

    def stop(self, session: str) -> bool:
        """Stop the session's running turn, and those that wait behind it."""
        stopped = [turn for turn in self.under_way() if turn.session == session]
        for turn in stopped:
            turn.stop.set()
        return bool(stopped)

    async def close(self) -> None:
        self._closing = True
        for turn in self._under_way:
            turn.stop.set()
        await asyncio.gather(*self._under_way.values())

    async def _run(self, turn: LiveTurn) -> None:
        loop = asyncio.get_running_loop()

        def listener(event: Json) -> None:
            with suppress(RuntimeError):  # A second Ctrl-C has closed the loop.
                loop.call_soon_threadsafe(turn.add, event)

        # The session's own lock would keep them apart too, but not in the order they came.
        async with self._queues.setdefault(turn.session or turn.id, asyncio.Lock()):
            turn.finish(await loop.run_in_executor(self._threads, _perform, turn, listener))
        del self._under_way[turn]
        self._finished.append(turn)
        if next(self._ended) % COLLECT_EVERY == 0:
            gc.collect()


class DaemonAgent(LocalAgent):
    def __init__(self, workspace: Workspace, turns: Turns) -> None:
        super().__init__(workspace)
        self._turns = turns

    def stop(self, session: str) -> bool:
        in_any_process = super().stop(session)
        return self._turns.stop(session) or in_any_process

    def carry_out(self, claim: Claim, options: TurnOptions) -> Json:
        """An answer counts when it is given, and is carried out when its session is free."""
        if options.stop_requested():
            with claim:
                pass  # Left as it is, it is closed as one that never ran.
            close_dead_claims(self._workspace)
            raise not_begun()
        with self._warnings_as_events(None, options):
            return carry_out(self._workspace, claim, options)


def not_begun() -> WolfError:
    return WolfError("the turn was stopped before it began", code="stopped")


def public_error(failure: Exception) -> WolfError:
    """What a client is told. The text of a bug of ours may hold anything, so it goes to the daemon's log alone."""
    if isinstance(failure, WolfError):
        return failure
    if isinstance(failure, OSError):
        return from_os_error(failure)
    return WolfError(f"{type(failure).__name__} inside {COMMAND}; its standard error has the details", code="internal")


def _perform(turn: LiveTurn, listener: Callable[[Json], None]) -> Json:
    try:
        return turn.work(TurnOptions(listener=listener, attended=True, stop_requested=turn.stop.is_set))
    except Exception as failure:  # Whoever waits for the turn must be told, even of a bug.
        if not isinstance(failure, WolfError | OSError):
            traceback.print_exc()
        return error_record(COMMAND, public_error(failure), turn.cause)
