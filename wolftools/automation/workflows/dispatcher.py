"""The dispatcher: it takes events from the queue, gives each run a worker, and keeps the outbox moving.

It does no slow work itself, so a long turn or a channel that is down holds up nothing else.
"""

import os
import select
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NotRequired

from wolftools.automation.delivery import flush
from wolftools.automation.retention import clear_daily
from wolftools.automation.workflows import attempt
from wolftools.automation.workflows.runlog import RunLog
from wolftools.base.child import Worker
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json
from wolftools.base.locks import Busy, locked
from wolftools.workspace import queue
from wolftools.workspace.bindings import enabled_integrations, list_workflows
from wolftools.workspace.events import Events
from wolftools.workspace.launch import environment
from wolftools.workspace.paths import Spool, Workspace, entries

POLL_SECONDS = 0.05
RESEND_SECONDS = 15
MAX_LANES = 16  # Named lanes at work together. Each workflow's own lane is never held back.
MAX_CRASHES = 3

Lane = tuple[str, str | None]  # A workflow, and the lane that the event named.

MAX_LAPS = 8  # How often one workflow may run in one chain of causes.
MAX_BRANCHED_LAPS = 50  # A loop that branches doubles at each lap, so its laps are also counted all together.


def dispatch(
    workspace: Workspace,
    invoke: attempt.Invoke,
    on_ended: Callable[[Json], None],
    *,
    when_due: bool = False,
    now: float | None = None,
) -> None:
    """Work until nothing is left to do, or until another dispatcher has taken the queue. The options are `flush`'s."""
    spool = Spool(workspace)
    spool.queue.mkdir(parents=True, exist_ok=True)

    def leave_if_taken() -> None:
        if not entries(spool.queue):
            raise Busy

    with suppress(Busy), locked(workspace.lock_file("dispatch"), leave_if_taken):
        os.environ.update(environment(workspace))
        clear_daily(workspace)
        Dispatcher(workspace, invoke, on_ended, when_due, now).drain()


@dataclass(frozen=True, slots=True)
class _Active:
    run: RunLog
    worker: Worker
    seconds: float


class Dispatcher:
    def __init__(
        self,
        workspace: Workspace,
        invoke: attempt.Invoke,
        on_ended: Callable[[Json], None],
        when_due: bool,
        now: float | None,
    ) -> None:
        self._workspace = workspace
        self._when_due, self._clock_shift = when_due, now - time.time() if now else 0.0
        self._spool = Spool(workspace)
        self._invoke = invoke
        self._on_ended = on_ended
        self._waiting: dict[Lane, deque[RunLog]] = {}
        self._active: dict[Lane, _Active] = {}
        self._known: set[str] = set()
        self._crashes: dict[str, int] = {}
        self._guard = LoopGuard()
        self._sender: Worker | None = None
        self._send_wanted = True
        self._last_send = 0.0

    def drain(self) -> None:
        self._add(unfinished_runs(self._workspace, but=self._known))
        while True:
            self._take_work()
            self._start_runs()
            self._keep_sending()
            workers = [active.worker for active in self._active.values()] + ([self._sender] if self._sender else [])
            if not workers and not self._waiting and not entries(self._spool.queue):
                return
            ending = select.select([worker.done_signal for worker in workers], [], [], POLL_SECONDS)[0]
            self._collect(ending)

    def _take_work(self) -> None:
        if not entries(self._spool.queue):
            return
        runs = []
        with suppress(FileNotFoundError):
            self._spool.bell.unlink()
            self._send_wanted = True
            runs += unfinished_runs(self._workspace, but=self._known)
        self._add(runs + accept_events(self._workspace))

    def _add(self, runs: list[RunLog]) -> None:
        for run in runs:
            if run.run_id not in self._known:
                self._known.add(run.run_id)
                self._waiting.setdefault((run.workflow, run.event.get("lane")), deque()).append(run)

    def _start_runs(self) -> None:
        for lane, runs in list(self._waiting.items()):
            crowded = lane[1] is not None and sum(name is not None for _, name in self._active) >= MAX_LANES
            while runs and lane not in self._active and not crowded:
                self._start(lane, runs.popleft())
            if not runs:
                del self._waiting[lane]

    def _start(self, lane: Lane, run: RunLog) -> None:
        workflow = next((found for found in list_workflows(self._workspace) if found.name == run.workflow), None)
        if not workflow:
            run.end("stopped", error="its file has been deleted")
        elif objection := self._guard.objection(run.workflow, run.event):
            run.end("stopped", error=objection)
            self._tell_owner(run, f"In your workspace, {objection}.")
        else:
            try:
                seconds = attempt.time_limit(workflow)
            except InputError as error:
                run.end("failed", error=str(error))
            else:
                self._active[lane] = _Active(run, Worker(lambda: attempt.attempt(run, workflow, self._invoke)), seconds)
                return
        self._close(run)

    def _collect(self, ending: list[int]) -> None:
        if self._sender and self._sender.poll(block=self._sender.done_signal in ending) is not None:
            self._sender = None
        for lane, active in list(self._active.items()):
            run, worker = active.run, active.worker
            status = worker.poll(block=worker.done_signal in ending)
            late = status is None and worker.age > active.seconds
            if late:
                worker.kill()
            elif status is None:
                continue
            del self._active[lane]
            run.refresh()
            if run.ending:
                self._close(run)
            elif late:
                self._fail(run, f"it reached its limit of {active.seconds:g} seconds; raise it with '# timeout: 2h'")
            else:
                self._resume(lane, run)

    def _resume(self, lane: Lane, run: RunLog) -> None:
        self._crashes[run.run_id] = self._crashes.get(run.run_id, 0) + 1
        if self._crashes[run.run_id] < MAX_CRASHES:
            self._waiting.setdefault(lane, deque()).appendleft(run)
        else:
            self._fail(run, f"its process was cut short {MAX_CRASHES} times in a row")

    def _fail(self, run: RunLog, reason: str) -> None:
        run.end("failed", error=reason)
        self._close(run)

    def _close(self, run: RunLog) -> None:
        summary = run.summary()
        Events(self._workspace).emit("flow.ended", run=run.run_id, status=summary["status"], error=summary["error"])
        if summary["status"] == "failed":
            self._tell_owner(run, f"The workflow {run.workflow} failed: {summary['error']}")
        run.marker.unlink(missing_ok=True)
        self._known.discard(run.run_id)
        self._on_ended(summary)

    def _tell_owner(self, run: RunLog, text: str) -> None:
        """Once a day for each workflow."""
        key = f"workflow {run.workflow} {self._workspace.now():%F}"
        text += f"\nSee: `wolf-flow show {run.run_id}`"
        queue.tell_owner(self._workspace, text, key=key, outside=bool(run.event.get("outside")), task=run.workflow)

    def _keep_sending(self) -> None:
        if self._sender or not (self._send_wanted or time.monotonic() - self._last_send > RESEND_SECONDS):
            return
        self._send_wanted, self._last_send = False, time.monotonic()
        if entries(self._spool.outbox) and enabled_integrations(self._workspace):
            now = time.time() + self._clock_shift if self._clock_shift else None
            self._sender = Worker(lambda: flush(self._workspace, when_due=self._when_due, now=now))
            self._when_due = True  # Whoever asked has had their try.


class QueuedEvent(queue.Queued):
    event: str
    data: Json
    origin: str
    chain: list[str]
    lane: NotRequired[str | None]


def accept_events(workspace: Workspace) -> list[RunLog]:
    """Empty the queue. An event leaves it only once each of its runs is on disk."""
    spool = Spool(workspace)
    paths = [spool.queue / name for name in entries(spool.queue) if name != spool.bell.name]
    waiting = queue.read_in_order(workspace, paths, QueuedEvent)
    workflows = list_workflows(workspace) if waiting else []
    runs = []
    for path, event in waiting:
        if not queue.was_seen(workspace, path):
            names = [workflow.name for workflow in workflows if workflow.wants(event["event"], event["data"])]
            Events(workspace).emit("flow.event", event=event["event"], id=event.get("id"), workflows=names)
            for name in names:
                runs.append(RunLog(workspace, f"{event['serial']}-{name}"))
                runs[-1].create(name, dict(event))
        queue.retire(workspace, path)
    return runs


def unfinished_runs(workspace: Workspace, *, but: set[str]) -> list[RunLog]:
    runs = []
    for run_id in sorted(set(entries(Spool(workspace).running)) - but):
        run = RunLog(workspace, run_id)
        if run.start and not run.ending:
            runs.append(run)
        else:
            run.marker.unlink()
    return runs


class LoopGuard:
    def __init__(self) -> None:
        self._laps_by_origin: Counter[str] = Counter()

    def objection(self, workflow: str, event: Json) -> str | None:
        """Why the workflow must not run on this event, if it must not."""
        chain: list[str] = event.get("chain", [])
        laps = chain.count(workflow)
        if laps < 2:  # Handing work to itself once is no loop.
            return None
        self._laps_by_origin[event["origin"]] += 1
        if laps < MAX_LAPS and self._laps_by_origin[event["origin"]] <= MAX_BRANCHED_LAPS:
            return None
        last_lap = chain[len(chain) - 1 - chain[::-1].index(workflow) :]
        return f"a loop of workflows was stopped: {' → '.join([*last_lap, workflow])}; make one of them end it"
