"""Looking before and after each call that may change files, so that what you edit between calls stays yours."""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

from wolftools.base.control import Control
from wolftools.base.errors import LimitError, WolfError, warn
from wolftools.base.locks import is_held, locked
from wolftools.base.names import timed_id
from wolftools.base.paths import is_under
from wolftools.base.remade import BYTECODE
from wolftools.base.text import clip, some_of
from wolftools.tools.caller import NotKept
from wolftools.tools.checkpoints import git_files
from wolftools.tools.checkpoints.scan import Scan
from wolftools.tools.checkpoints.states import ABSENT, LATE, TEMPORARY, cause_of, kind_of, state_at, why_skipped
from wolftools.tools.checkpoints.store import Change, Store, TurnEntry, opened
from wolftools.workspace.paths import Workspace, file_stamp

PULSE_SECONDS = 0.1
DYING_SECONDS = 1  # What changes later than this after a killed call's last pulse is not its work.
UNDISTURBED_SECONDS = 60  # Beside an unconfined background command that runs longer, the owner has gone on working.


class Scope(NamedTuple):
    """What a call may change."""

    turn: TurnEntry
    roots: Sequence[str] = ()  # Folders that are looked at whole.
    files: Sequence[str] = ()
    area: Sequence[str] | None = None  # The parts of the roots that it can write, if not all.
    background: bool = False


class Watch(NamedTuple):
    """A call under way."""

    id: str
    turn: TurnEntry
    roots: Sequence[str]
    files: dict[str, str]  # Their states before it.
    began: float
    area: Sequence[str] | None = None
    background: bool = False

    def covers(self, path: str) -> bool:
        return is_under(path, self.roots) and (self.area is None or is_under(path, self.area))


@dataclass
class Kept:
    """What the caller should know about a checkpoint."""

    unkept: list[str] = field(default_factory=list)  # A confined command must not be able to change these.
    unlinked: dict[str, set[int]] = field(default_factory=dict)  # As `Scan` has just found them.
    changes: list[Change] = field(default_factory=list)  # Once the call has ended.
    notes: list[str] = field(default_factory=list)


@contextmanager
def checkpoint(workspace: Workspace, scope: Scope, control: Control, *, required: bool) -> Iterator[Kept]:
    """Keep what the body changes. An approved body runs regardless: it may be the very command that frees space."""
    kept, watch = Kept(), None
    with ExitStack() as stack:
        try:
            with opened(workspace, control.check) as store:
                catch_up(store)
                begun, scans = stack.enter_context(watching(store, scope, control.check))
                skipped = {path: state for scan in scans for path, state in scan.skipped.items()}
                if required and (obstacle := _obstacle(begun, skipped)):
                    store.sql("DELETE FROM calls WHERE id = ?", [begun.id])
                    store.commit()
                    raise NotKept(obstacle)
                store.commit()
                watch = begun
                kept.unkept = [path for path, state in skipped.items() if cause_of(state) not in ("remade", "git")]
                kept.unlinked = {folder: inodes for scan in scans for folder, inodes in scan.unlinked.items()}
        except LimitError:
            raise
        except WolfError as error:
            if required:
                raise NotKept(f"no checkpoint can be written: {error}") from None
            _note_failure(kept, error)
        try:
            yield kept
        finally:
            if watch:
                _close(workspace, watch, kept)


def _obstacle(watch: Watch, skipped: dict[str, str]) -> str | None:
    for path, state in skipped.items():
        if cause_of(state) == "deep":
            return f"no checkpoint can hold {clip(path, 200)}, since its path is too long"
    for path, state in watch.files.items():
        if reason := why_skipped(state):
            return f"no checkpoint can hold {path}, since {reason}"
        if kind_of(state) == "file" and os.lstat(path).st_nlink > 1:
            return f"no checkpoint can hold the other names of {path}, which is a hard link"
    return None


def _close(workspace: Workspace, watch: Watch, kept: Kept) -> None:
    try:
        with opened(workspace) as store:
            kept.changes = finish(store, watch)
    except WolfError as error:  # The earlier state is stored, and the next look finishes the work.
        _note_failure(kept, error)
    lost = [
        f"{change.path} ({why_skipped(change.before)})"
        for change in kept.changes
        if cause_of(change.before) not in (None, "remade")
    ]
    if lost:
        kept.notes.append(f"undo has no copy of {some_of(lost)}")


def _note_failure(kept: Kept, error: WolfError) -> None:
    kept.notes.append(f"this may not be undoable, since the checkpoint failed: {error}")
    warn(kept.notes[-1])


@contextmanager
def watching(
    store: Store, scope: Scope, check: Callable[[], object] = lambda: None, like: dict[str, str] | None = None
) -> Iterator[tuple[Watch, list[Scan]]]:
    """While this lasts the call is alive. Unless `finish` comes first, the next `catch_up` finds it dead.

    It gives the watch, and the look at each of its roots. `like` has known states of its files.
    """
    scans = []
    for root in {*scope.roots, *_watched_roots(store, scope.files)}:
        scan = _look(store, root, check)
        if root in scope.roots:
            scans.append(scan)
    files = {path: state_at(store, path, (like or {}).get(path, ABSENT)) for path in scope.files}
    watch = Watch(timed_id(), scope.turn, scope.roots, files, time.time(), scope.area, scope.background)
    store.sql("INSERT INTO calls VALUES (?, ?)", [watch.id, json.dumps(watch)])
    marker, over = _marker(store, watch), Event()

    def pulse() -> None:
        with suppress(OSError):
            while not over.wait(PULSE_SECONDS):
                os.utime(marker)

    with locked(marker):
        thread = Thread(target=pulse, daemon=True)
        thread.start()
        try:
            yield watch, scans
        finally:
            over.set()
            thread.join()


def finish(store: Store, watch: Watch) -> list[Change]:
    """Returns what was found at this last look."""
    changes = []
    for root in {*watch.roots, *_watched_roots(store, list(watch.files))}:
        changes += [change for change in _look(store, root).changes if watch.covers(change.path)]
    named = [Change(path, old, state_at(store, path, old)) for path, old in watch.files.items()]
    named = [
        change for change in named if change.before != change.after and not git_files.only_refreshed(store, change)
    ]
    # The tool's own process may have been killed, though the turn lives.
    died = _time_of_death(store, watch)
    unwritten = watch.files if died else watch.files.keys() - {change.path for change in named}
    for folder in {Path(path).parent for path in unwritten}:
        _remove_half_written(folder, watch.began - DYING_SECONDS, (died or time.time()) + DYING_SECONDS)
    if named or watch.turn.undoes:
        _credit(store, watch, named)
    store.sql("DELETE FROM calls WHERE id = ?", [watch.id])
    store.commit()
    _marker(store, watch).unlink(missing_ok=True)
    return changes + named


def catch_up(store: Store) -> None:
    """Close the calls that were killed, and let old checkpoints go."""
    for watch in watches(store):
        if _time_of_death(store, watch):
            try:
                finish(store, watch)
            except OSError:  # One project's trouble must not stop the checkpoints of the others.
                store.rollback()
    for marker in set(store.folder.glob("*.call")) - {_marker(store, watch) for watch in watches(store)}:
        marker.unlink(missing_ok=True)
    running = watches(store)
    store.expire([root for watch in running for root in watch.roots], [s for w in running for s in w.files.values()])


def look_at_background(store: Store) -> None:
    """Record what the commands that run in the background have done so far."""
    for root in {root for watch in watches(store) if watch.background for root in watch.roots}:
        _look(store, root)


def watches(store: Store) -> list[Watch]:
    rows = (json.loads(row[0]) for row in store.sql("SELECT watch FROM calls ORDER BY rowid").fetchall())
    return [Watch(id, TurnEntry(*turn), *rest) for id, turn, *rest in rows]


def _watched_roots(store: Store, paths: Sequence[str]) -> set[str]:
    """Those in which a running command could change one of these paths too."""
    covering = (watch for watch in watches(store) if any(map(watch.covers, paths)))
    return {root for watch in covering for root in watch.roots if any(is_under(path, [root]) for path in paths)}


def _look(store: Store, root: str, check: Callable[[], object] = lambda: None) -> Scan:
    """Give each change to the calls that could have made it. If they are of several turns, it is contested."""
    running = watches(store)
    commands = [watch for watch in running if root in watch.roots]
    scan = Scan(store, root, check, retry=not commands).run()
    named = {path for watch in running for path in watch.files}  # A file tool records these itself.
    credited: dict[str, list[Change]] = {watch.id: [] for watch in commands}
    for change in scan.changes if commands else ():
        suspects = [] if change.path in named else [watch for watch in commands if watch.covers(change.path)]
        contested = len({watch.turn.id for watch in suspects}) > 1
        for watch in {watch.turn.id: watch for watch in suspects}.values():
            credited[watch.id].append(change._replace(contested=contested or _runs_beside_the_owner(watch)))
    for watch in commands:
        changes = credited[watch.id]
        # Running a Python program is no change worth a turn of its own.
        if any(os.path.basename(change.path) != BYTECODE for change in changes) or (
            changes and store.has(watch.turn.id)
        ):
            _credit(store, watch, changes)
    return scan


def _runs_beside_the_owner(watch: Watch) -> bool:
    return watch.background and watch.area is None and time.time() > watch.began + UNDISTURBED_SECONDS


def _credit(store: Store, watch: Watch, changes: list[Change]) -> None:
    turn = watch.turn
    if died := _time_of_death(store, watch):
        changes = [_unless_later(change, died + DYING_SECONDS) for change in changes]
        turn = turn._replace(finished=False)
    store.record(turn, changes, as_latest=not watch.background)


def _time_of_death(store: Store, watch: Watch) -> float | None:
    if is_held(marker := _marker(store, watch)):
        return None
    stamp = file_stamp(marker)
    return stamp[0] / 1e9 if stamp else watch.began


def _unless_later(change: Change, moment: float) -> Change:
    if change.after != ABSENT and kind_of(change.after) != "folder":
        with suppress(OSError):
            if os.lstat(change.path).st_ctime > moment:
                return change._replace(after=LATE)
    return change


def _remove_half_written(folder: Path, start: float, end: float) -> None:
    with suppress(OSError):
        for name in filter(TEMPORARY.fullmatch, os.listdir(folder)):
            if start <= (written := (folder / name).lstat().st_mtime) <= end:
                time.sleep(max(written + DYING_SECONDS - time.time(), 0))  # A live writer has renamed it by then.
                (folder / name).unlink(missing_ok=True)


def _marker(store: Store, watch: Watch) -> Path:
    return store.folder / f"{watch.id}.call"
