"""`store/heartbeat.json`: how far each schedule has got, and which slots are claimed.

A tick moves a slot to `queued`, and a worker moves it on to `running`, both under one lock and on
disk before any work starts. So a slot runs at most once, whoever is killed or run twice.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import tzinfo
from pathlib import Path

from wolftools.automation.heartbeat.entries import Entry
from wolftools.automation.heartbeat.idle import state_file
from wolftools.automation.heartbeat.tail import Position
from wolftools.workspace.files import check_version, read_json, write_json
from wolftools.workspace.locks import locked
from wolftools.workspace.paths import Workspace
from wolftools.workspace.shapes import restore

VERSION = 1
WRONG_CLOCK_SECONDS = 30 * 86400


@dataclass(frozen=True)
class Claim:
    slot: float
    time: float  # When it was claimed.
    moved_clock: bool = False  # `time` came from --now.


@dataclass(frozen=True)
class Outcome:
    status: str  # A run's status, or "skipped".
    text: str = ""  # The result, or else the reason.
    run_id: str | None = None


@dataclass
class Progress:
    schedule: str
    through: float  # Every slot up to here is claimed, or came before the entry did.
    slot: float | None = None  # The last one claimed.
    boot: str | None = None  # The launch in which a Startup entry last ran.
    queued: Claim | None = None
    running: Claim | None = None
    last_run: float | None = None
    last: Outcome | None = None
    failures: int = 0  # In a row.
    prompt_failing: bool = False  # The last failure was in a run, not in a command.
    owner_told: bool = False
    tail: Position | None = None  # How much of the entry's log has been dealt with.


def read_claims(workspace: Workspace) -> dict[str, Progress]:
    path = state_file(workspace)
    stored = read_json(path)
    check_version(stored, VERSION, path)
    return restore(dict[str, Progress], stored.get("jobs", {}), path)


@contextmanager
def editing_claims(workspace: Workspace) -> Iterator[dict[str, Progress]]:
    """The claims, under their lock. They are saved if the block changes them and does not raise."""
    with locked(workspace.lock_file("heartbeat")):
        claims = read_claims(workspace)
        before = {name: asdict(progress) for name, progress in claims.items()}
        yield claims
        if (after := {name: asdict(progress) for name, progress in claims.items()}) != before:
            write_json(state_file(workspace), {"version": VERSION, "jobs": after})


def running_lock(workspace: Workspace, entry_id: str) -> Path:
    """Held by the entry's worker. Taken, probed or deleted only inside `editing_claims`."""
    return workspace.lock_file(f"heartbeat-{entry_id}")


def progress_of(entry: Entry, claims: dict[str, Progress], now: float, first_seen: float) -> Progress:
    """The entry's progress, started afresh if it is new or its schedule has changed."""
    start = entry.reminder.set_at if entry.reminder else first_seen
    progress = claims.setdefault(entry.id, Progress(entry.schedule.meaning, start))
    if progress.schedule != entry.schedule.meaning:
        progress.schedule, progress.through, progress.slot = entry.schedule.meaning, start, None
    if progress.through > now + WRONG_CLOCK_SECONDS:
        progress.through = now  # A clock that was once far ahead must not silence the entry until then.
    return progress


def next_slot(entry: Entry, progress: Progress, zone: tzinfo | None) -> float | None:
    """The first unclaimed slot, which may have passed."""
    slot = entry.schedule.next_after(progress.through, zone)
    return entry.schedule.next_after(slot, zone) if slot and slot == progress.slot else slot


def begin_launch(workspace: Workspace) -> None:
    """Make Startup entries due, as a boot does."""
    with editing_claims(workspace) as claims:
        for progress in claims.values():
            progress.boot = None
