"""`store/heartbeat.json`: how far each schedule has got, which slots are claimed, and how they ended.

A tick moves a slot to `queued`, and a worker moves it on to `running`, both under one lock and on
disk before any work starts. So a slot runs at most once, whoever is killed or run twice.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from wolftools.automation.schedule.heartbeat import Entry
from wolftools.automation.schedule.idle import state_file
from wolftools.automation.schedule.tail import Position
from wolftools.base.locks import locked
from wolftools.base.state import State, load_state, plain, save_state
from wolftools.base.text import clip, one_line
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace
from wolftools.workspace.queue import tell_owner

WRONG_CLOCK_SECONDS = 2 * 86400
FAILURES = ("failed", "interrupted")
SOON_SECONDS = 3600
KEPT_CHARACTERS = 2000
GIST_START, GIST_END = 60, 200


class Claim(Struct, frozen=True):
    slot: float
    time: float  # When it was claimed.
    moved_clock: bool = False  # `time` came from --now.
    run_id: str | None = None  # Chosen as work begins, so that a run which a kill cut short is found again.
    tail: Position | None = None  # How much of the entry's log that run was given.


class SlotResult(Struct, frozen=True):
    status: str  # A run's status, or "skipped".
    text: str = ""  # The result, or else the reason.
    run_id: str | None = None


class Progress(Struct):
    schedule: str
    through: float  # Every slot up to here is claimed, or came before the entry did.
    slot: float | None = None  # The last one claimed.
    boot: str | None = None  # The launch in which a Startup entry last ran.
    queued: Claim | None = None
    running: Claim | None = None
    last_run: float | None = None
    last: SlotResult | None = None
    failures: int = 0  # In a row.
    prompt_failing: bool = False  # The last failure was in a run, not in a command.
    owner_told: bool = False
    tail: Position | None = None  # How much of the entry's log has been dealt with.


class _Claims(State):
    jobs: dict[str, Progress] = field(default_factory=dict)


def read_claims(workspace: Workspace) -> dict[str, Progress]:
    return (load_state(state_file(workspace), _Claims) or _Claims()).jobs


@contextmanager
def editing_claims(workspace: Workspace) -> Iterator[dict[str, Progress]]:
    """The claims, under their lock. They are saved if the block changes them and does not raise."""
    with locked(workspace.lock_file("heartbeat")):
        claims = read_claims(workspace)
        before = plain(claims)
        yield claims
        if plain(claims) != before:
            save_state(state_file(workspace), _Claims(claims))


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
        # A clock that was once far ahead must not silence the entry until then. This minute's slot still counts.
        progress.through, progress.slot = now - 60, None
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


def gist(text: str) -> str:
    """A result's text on one line. Its end is kept, as that is where a command says why it failed."""
    line = one_line(text)
    return line if len(line) <= GIST_START + GIST_END else f"{line[:GIST_START]}…{line[-GIST_END:]}"


def close_slot(workspace: Workspace, entry: Entry, progress: Progress, result: SlotResult) -> None:
    """Close the running slot. The caller is editing the claims."""
    claim, progress.running = progress.running, None
    if claim is None:
        return
    result = replace(result, text=clip(workspace.secrets.redact(result.text), KEPT_CHARACTERS))
    progress.last_run, progress.last = claim.time, result
    failed = result.status in FAILURES
    if result.status != "skipped":
        details = {"reason": result.text} if failed or result.status == "limit" else {}
        Events(workspace).emit(f"brainstem.{result.status}", job=entry.id, run=result.run_id, **details)
    if result.status == "limit" and entry.schedule.once and not entry.reminder:  # No later slot makes up for it.
        tell_owner(
            workspace,
            f'The scheduled job "{entry.name}" was stopped by a spending cap, and has no next slot. '
            f"Run it with: wolf-cron run {entry.id}",
            key=f"capped {entry.id} {claim.time}",
        )
    if not failed:
        # A skip shows that a broken condition is mended, and says nothing of the prompt behind it.
        if result.status == "succeeded" or (result.status == "skipped" and not progress.prompt_failing):
            progress.failures, progress.owner_told, progress.prompt_failing = 0, False, False
        return
    progress.failures += 1
    progress.prompt_failing = result.run_id is not None
    retry = entry.schedule.next_after(claim.time, workspace.timezone)
    # One failure is let pass if the next try is near. Work that was left half done is not.
    if result.status == "interrupted" and progress.failures == 1:
        tell_owner(
            workspace,
            f'The scheduled job "{entry.name}" was interrupted: {result.text}\n\n'
            f"Run it again with: wolf-cron run {entry.id}",
            key=f"failing {entry.id} {claim.time}",
        )
    elif not progress.owner_told and (progress.failures > 1 or retry is None or retry > claim.time + SOON_SECONDS):
        times = f" {progress.failures} times in a row" if progress.failures > 1 else ""
        tell_owner(
            workspace,
            f'The scheduled job "{entry.name}" failed{times}: {result.text}\n\n'
            f"You will not be told again until it has worked. Try it with: wolf-cron run {entry.id}",
            key=f"failing {entry.id} {claim.time}",
            task=entry.name,
            verbatim=True,  # It quotes what the command printed.
        )
        progress.owner_told = True
