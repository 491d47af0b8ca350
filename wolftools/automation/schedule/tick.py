"""A tick: claim the slots that are due and start a worker for each. It does none of the work."""

import time
from datetime import datetime, tzinfo
from math import inf

from msgspec import Struct, field

from wolftools.automation.jobs.runs import has_run
from wolftools.automation.schedule import idle
from wolftools.automation.schedule.claims import (
    Claim,
    Progress,
    SlotResult,
    close_slot,
    editing_claims,
    next_slot,
    progress_of,
    running_lock,
)
from wolftools.automation.schedule.entries import load_entries
from wolftools.automation.schedule.heartbeat import Entry
from wolftools.automation.schedule.ownership import owns_timers
from wolftools.automation.schedule.slots import instants
from wolftools.base.control import POLL_SECONDS
from wolftools.base.errors import WolfError
from wolftools.base.locks import is_held
from wolftools.base.state import State, load_cache, save_state
from wolftools.memory.formats.entries import digest
from wolftools.memory.formats.todo_file import Item, read_items
from wolftools.workspace.launch import start_detached
from wolftools.workspace.paths import Workspace, file_stamp
from wolftools.workspace.queue import tell_owner

TICK_SECONDS = 61
MAX_IDLE_SECONDS = 3600  # Bounds the harm of any change that the idle check cannot see.
INTERRUPTED = SlotResult("interrupted", "its process died, and the slot is not run again")
MORNING = "08:00"  # For an item that is due on a day, and at no time.
MAX_SHOWN = 20


class Tick(Struct):
    interrupted: list[Entry] = field(default_factory=list)
    waiting: list[Entry] = field(default_factory=list)  # In need of a worker: claimed now, or left by a crash.
    problems: list[WolfError] = field(default_factory=list)


def claim_due(workspace: Workspace, now: datetime, *, moved_clock: bool) -> Tick:
    moment, zone = now.timestamp(), workspace.timezone
    with editing_claims(workspace) as claims:
        is_owner = owns_timers(workspace)
        inputs = idle.inputs_stamp(workspace)
        entries, problems = load_entries(workspace)
        if not is_owner:  # Reminders are in store/, which is not synced.
            entries = [entry for entry in entries if entry.reminder]
        tick, first_seen = Tick(problems=problems), _first_seen(workspace, moment)
        quiet_until = moment + MAX_IDLE_SECONDS
        for problem in problems:
            tell_owner(workspace, f"A schedule cannot be read, so it is not run. {problem}", key=f"schedule {problem}")
        if is_owner and workspace.todo.exists():
            try:
                quiet_until = min(quiet_until, _remind_of_due_items(workspace, moment))
            except WolfError as error:
                tick.problems.append(error)
                notice = f"The to-do list cannot be read, so no item reminds you. {error}"
                tell_owner(workspace, notice, key=f"schedule {error}")
        for entry in entries:
            progress = progress_of(entry, claims, moment, first_seen)
            if progress.running and not is_held(running_lock(workspace, entry.id)):
                _close_interrupted(workspace, entry, progress, tick)
            slot = _due_at(entry, progress, moment, zone)
            # A slot that comes while the last one is still running waits, and so counts as missed.
            is_busy = progress.running or (progress.queued and progress.queued.run_id)
            if slot is not None and slot <= moment and not is_busy:
                progress.through, progress.slot, progress.boot = max(moment, progress.through), slot, idle.boot_id()
                progress.queued = Claim(slot, moment, moved_clock)
            if progress.queued and not progress.running:
                tick.waiting.append(entry)
            if progress.queued or progress.running:
                quiet_until = moment
            elif slot is not None:
                quiet_until = min(quiet_until, slot)
        _forget_others(workspace, claims, {entry.id for entry in entries})
    if quiet_until > moment:
        _note_idle(workspace, inputs, claims, moment, quiet_until)
    return tick


def run_workers(workspace: Workspace, entries: list[Entry]) -> list[tuple[Entry, SlotResult]]:
    """Start the workers side by side, wait for them all, and return what became of each."""
    for process in [start_detached(workspace, "wolf-cron", "work", entry.id) for entry in entries]:
        process.wait()
    while True:  # Another tick's worker may have got there first.
        with editing_claims(workspace) as claims:
            known = [(entry, claims[entry.id]) for entry in entries if entry.id in claims]
            if not any(is_held(running_lock(workspace, entry.id)) for entry, _ in known):
                return [(entry, _result(progress)) for entry, progress in known]
        time.sleep(POLL_SECONDS)


def _result(progress: Progress) -> SlotResult:
    if progress.running:
        return INTERRUPTED
    return progress.last if progress.last and not progress.queued else SlotResult("queued")


def _due_at(entry: Entry, progress: Progress, moment: float, zone: tzinfo | None) -> float | None:
    if entry.schedule.at_startup:
        return moment if progress.boot != idle.boot_id() else None
    return next_slot(entry, progress, zone)


def _first_seen(workspace: Workspace, moment: float) -> float:
    """An entry saved at 07:59:30 is in time for 08:00, although only that tick sees it."""
    saved = (file_stamp(workspace.heartbeat) or (0,))[0] / 1e9
    return saved if moment - TICK_SECONDS < saved < moment else moment


def _close_interrupted(workspace: Workspace, entry: Entry, progress: Progress, tick: Tick) -> None:
    """A run is carried on, and a reminder's message is keyed, so neither repeats anything. A command would."""
    if entry.reminder or (progress.running and has_run(workspace, progress.running.run_id)):
        progress.queued, progress.running = progress.running, None
    else:
        close_slot(workspace, entry, progress, INTERRUPTED)
        tick.interrupted.append(entry)


def _forget_others(workspace: Workspace, claims: dict[str, Progress], known: set[str]) -> None:
    for name in set(claims) - known:
        if not is_held(lock := running_lock(workspace, name)):
            del claims[name]
            lock.unlink(missing_ok=True)


def _note_idle(workspace: Workspace, inputs: str, ours: dict[str, Progress], start: float, end: float) -> None:
    with editing_claims(workspace) as saved:
        if saved == ours:  # Nobody has claimed anything since they were saved.
            idle.note_idle(workspace, inputs, start, end)


class _Reminded(State):
    ids: list[str]


def _remind_of_due_items(workspace: Workspace, moment: float) -> float:
    """Returns when the next item comes due. The caller holds the schedule's lock."""
    path = workspace.store / "todo-reminded.json"
    reminded = set((load_cache(path, _Reminded) or _Reminded([])).ids)
    times = {item: _item_due_at(workspace, item) for item in read_items(workspace) if item.due}
    due = [item for item, time in times.items() if time <= moment and item.id not in reminded]
    if due:
        ids = [item.id for item in due]
        lines = [f"Due: {item.words}" for item in due[:MAX_SHOWN]]
        if len(due) > MAX_SHOWN:
            lines.append(f"And {len(due) - MAX_SHOWN} more, which wolf-todo list shows.")
        key = f"due {digest(' '.join(ids))}"
        tell_owner(workspace, "\n".join(lines), key=key, outside=any(item.outside for item in due))
        still_open = reminded.intersection(item.id for item in times)
        save_state(path, _Reminded(sorted(still_open.union(ids))))
    return min((time for time in times.values() if time > moment), default=inf)


def _item_due_at(workspace: Workspace, item: Item) -> float:
    wall = datetime.fromisoformat(item.due if " " in item.due else f"{item.due} {MORNING}")
    return instants(wall, workspace.timezone)[0]
