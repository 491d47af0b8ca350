"""Taking back what a turn did to files, and keeping what anyone has done to them since."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

from wolftools.base.diffs import differences
from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import write_file
from wolftools.base.jsontext import Json
from wolftools.base.names import random_id
from wolftools.base.text import some_of
from wolftools.tools.checkpoints import git_files
from wolftools.tools.checkpoints.actions import action_records, revert_actions
from wolftools.tools.checkpoints.contents import move
from wolftools.tools.checkpoints.history import (
    LAST,
    MAX_COMPARED_BYTES,
    MAX_COMPARED_LINES,
    change_records,
    current,
    find_turn,
    undone_among,
    version_of,
)
from wolftools.tools.checkpoints.states import (
    ABSENT,
    cause_of,
    content_of,
    digest_of,
    inode_of,
    kind_of,
    size_of,
    state_at,
)
from wolftools.tools.checkpoints.store import Change, Store, TurnEntry, opened
from wolftools.tools.checkpoints.watching import Scope, finish, watches, watching
from wolftools.tools.run.background import stop_those_of
from wolftools.tools.run.open_files import has_writer, rewrite_in_place
from wolftools.workspace.events import Events
from wolftools.workspace.git import git
from wolftools.workspace.paths import Workspace

MAX_CHECKED_FOR_WRITERS = 100  # Each check looks at every process.


def undo(
    workspace: Workspace,
    turn_id: str | None,
    cwd: Path | None = None,
    *,
    force: bool = False,
    version: str | None = None,
) -> list[Json]:
    """What the undo changed, and what it had to skip. If one was cut short, the next finishes it.

    `version` is that of the checkpoint as the owner was shown it.
    """
    with current(workspace) as store:
        turn = find_turn(store, turn_id, cwd)
        if turn.undoes and not turn.finished and turn_id in (None, LAST):
            turn = find_turn(store, turn.undoes, None)
    stop_those_of(workspace, turn.id)  # They need the store to record their last changes.
    with current(workspace) as store:
        if any(watch.turn.id == turn.id for watch in watches(store)):
            raise InputError(f"the turn {turn.id} is still changing files; wait for it, or stop it", code="busy")
        turns = store.turns()
        undone = undone_among(turns)
        if version not in (None, version_of(store, turn.id, undone)):
            problem = "nothing was undone, since these changes are no longer as they were shown"
            raise InputError(problem, fix="look at them again", code="conflict")
        if turn.id in undone:
            return []
        begun = (other.id for other in turns if other.undoes == turn.id and other.id not in undone)
        own = TurnEntry(next(begun, f"undo-{random_id()}"), turn.session, turn.folder, turn.id)
        # A second merge could double lines. Anything else is safe to plan again, and may be only half done.
        restored = {
            step.path for step in store.changes(own.id) if kind_of(step.before) == kind_of(step.after) == "file"
        }
        cleared = {step.path for step in store.changes(own.id) if step.after == ABSENT}
        changes = [change for change in store.changes(turn.id) if change.path not in restored]
        changes = [change._replace(after=ABSENT) if change.path in cleared else change for change in changes]
        staying = git_files.must_stay(store, changes)
        changes = [change for change in changes if change.path not in staying]
        skipped = _beyond_reach(store, changes)
        plan = _plan(store, [change for change in changes if change not in skipped], force)
        left = revert_actions(store, turn.id, own)
        carry_out(store, own, plan)
        actions = action_records(store, own)
        records = change_records(store, own, store.changes(own.id)) + actions
        left += change_records(store, own, sorted(skipped), left=True)
    if plan or actions:
        Events(workspace).emit("files.restored", turn_id=turn.id, undo=own.id, files=len(records))
    return records + left


def _beyond_reach(store: Store, changes: list[Change]) -> set[Change]:
    """What has no copy can be moved back or away, but a change within it cannot be undone."""
    arrived = {inode_of(c.after) for c in changes if inode_of(c.after) != inode_of(c.before) and _stands(c)}
    departed = {inode_of(change.before) for change in changes}
    skipped = set()
    for change in changes:
        was, became = inode_of(change.before), inode_of(change.after)
        can_return = was and was != became and (was in arrived or _moved(store, change.before))
        is_new_repository = cause_of(change.after) == "git" and became not in departed  # It may have gained commits.
        can_leave = became and not is_new_repository
        if (cause_of(change.before) and not can_return) or (cause_of(change.after) and not can_leave):
            skipped.add(change)
    return skipped


def _stands(change: Change) -> bool:
    with suppress(OSError):
        return str(os.lstat(change.path).st_ino) == inode_of(change.after)
    return False


def _moved(store: Store, state: str) -> Path | None:
    """Where an undo has put the thing."""
    exact = store.moved / digest_of(state)
    if os.path.lexists(exact):
        return exact
    return max(store.moved.glob(f"{inode_of(state)}:*"), key=lambda path: path.lstat().st_ctime_ns, default=None)


def _plan(store: Store, changes: list[Change], force: bool) -> list[Change]:
    """Each path that must change, with its state now and the one to give it. All of them, or none."""
    now = {change.path: state_at(store, change.path, change.after) for change in changes}
    wanted, collisions = dict(now), set()
    for change in reversed(changes):
        state = _reverted(store, change, wanted[change.path])
        if state is None and not (force and _can_be_kept(now[change.path])):
            collisions.add(change.path)
        wanted[change.path] = state or change.before
    collisions |= _keep_filled_folders(now, wanted)
    plan = [Change(path, now[path], wanted[path]) for path in sorted(wanted) if wanted[path] != now[path]]
    collisions |= _unusable_folders(plan, wanted)
    if collisions:
        overwrite = "undo the later turn first, or overwrite them: wolf-project undo --force TURN"
        remedy = "move that away first" if force else overwrite
        problem = f"later changes collide in {some_of(sorted(collisions))}"
        raise InputError(f"nothing was undone, since {problem}; {remedy}", code="collision")
    contested = {change.path for change in changes if change.contested and wanted[change.path] != now[change.path]}
    if contested and not force:
        problem = f"other work overlapped this turn, and may be what changed {some_of(sorted(contested))}"
        remedy = "to take that back all the same: wolf-project undo --force TURN"
        raise InputError(f"nothing was undone, since {problem}; {remedy}", code="collision")
    return plan


def _can_be_kept(state: str) -> bool:
    return not cause_of(state) or bool(inode_of(state) and cause_of(state) != "git")


def _keep_filled_folders(now: dict[str, str], wanted: dict[str, str]) -> set[str]:
    """A folder stays if it holds more than the turn put there. Returns those whose place something else needs."""
    collisions = set()
    for path in sorted(wanted, reverse=True):  # What a folder holds comes before the folder.
        emptied = kind_of(now[path]) == "folder" != kind_of(wanted[path])
        if emptied and any(wanted.get(f"{path}/{name}") != ABSENT for name in os.listdir(path)):
            if wanted[path] != ABSENT:
                collisions.add(path)
            wanted[path] = now[path]
    return collisions


def _unusable_folders(plan: list[Change], wanted: dict[str, str]) -> set[str]:
    unusable = set()
    for folder in _parents([step.path for step in plan if step.after != ABSENT]):
        if folder in wanted:
            usable = kind_of(wanted[folder]) in ("folder", "absent") or cause_of(wanted[folder]) == "remade"
        else:
            usable = not os.path.lexists(folder) or (os.path.isdir(folder) and not os.path.islink(folder))
        if not usable:
            unusable.add(folder)
    return unusable


def _parents(paths: list[str]) -> set[str]:
    found = set()
    for path in paths:
        while (path := os.path.dirname(path)) not in found:
            found.add(path)
    return found


def _reverted(store: Store, change: Change, now: str) -> str | None:
    """`now` less the change. None if the two collide."""
    before, after = change.before, change.after
    if now in (before, after):
        return before
    if cause_of(now) == "remade" and inode_of(now) == inode_of(after):  # Tools go on writing in these.
        return before
    if cause_of(now) == "remade" and (kind_of(before) == "folder" or inode_of(now) == inode_of(before)):
        return now
    if kind_of(now) == kind_of(after) == "folder":
        return now if kind_of(before) == "folder" else before
    if git_files.is_index(change.path):
        return git_files.reverted_index(store, change, now)
    if any(kind_of(state) != "file" or size_of(store, state) > MAX_COMPARED_BYTES for state in (before, after, now)):
        return None
    merged = merge(*(content_of(store, state) for state in (after, now, before)))
    mode = (before if now.split()[1] == after.split()[1] else now).split()[1]
    return None if merged is None else f"file {mode} {store.contents.put(merged)}"


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both changes to `base`, or None unless they are to different lines. Unlike `merge_lines`, it never guesses."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    if b"\0" in base + ours + theirs or base.count(b"\n") > MAX_COMPARED_LINES:
        return None
    lines = base.splitlines(keepends=True)
    hunks = sorted({*_hunks(lines, ours), *_hunks(lines, theirs)})
    for (start, end, _), (next_start, next_end, _) in pairwise(hunks):
        if next_start < end or (start, end) == (next_start, next_end):
            return None
    for start, end, added in reversed(hunks):
        lines[start:end] = added
    return None if any(not line.endswith((b"\n", b"\r")) for line in lines[:-1]) else b"".join(lines)


def _hunks(base: list[bytes], side: bytes) -> Iterator[tuple[int, int, tuple[bytes, ...]]]:
    lines = side.splitlines(keepends=True)
    for start, end, first, last in differences(base, lines):
        yield start, end, tuple(lines[first:last])


def carry_out(store: Store, turn: TurnEntry, plan: list[Change]) -> None:
    """As changes of `turn`, so that whatever is replaced is kept."""
    before = {step.path: step.before for step in plan}
    with watching(store, Scope(turn, files=list(before)), like=before) as (watch, _):
        store.commit()
        with _opened_folders(plan):
            removed = {step.path for step in reversed(plan) if _clear(store, step)}
            for step in plan:
                if step.after != ABSENT:
                    present = step._replace(before=ABSENT) if step.path in removed else step
                    _make(store, present, minds_writers=len(plan) <= MAX_CHECKED_FOR_WRITERS)
        finish(store, watch)


@contextmanager
def _opened_folders(plan: list[Change]) -> Iterator[None]:
    """A read-only folder is writable meanwhile. At the end each has the mode that it should."""
    modes = {}
    for folder in {os.path.dirname(step.path) for step in plan}:
        with suppress(OSError):
            if stat.S_ISDIR(mode := os.lstat(folder).st_mode) and not os.access(folder, os.W_OK):
                os.chmod(folder, mode | 0o700)
                modes[folder] = stat.S_IMODE(mode)
    try:
        yield
        modes |= {step.path: int(step.after.split()[1], 8) for step in plan if kind_of(step.after) == "folder"}
    finally:
        for folder in sorted(modes, reverse=True):
            if os.path.isdir(folder) and not os.path.islink(folder):
                os.chmod(folder, modes[folder])


def _last_look(store: Store, path: str, expected: str) -> None:
    found, parent = state_at(store, path, expected), os.path.dirname(path)
    same = found == expected or kind_of(found) == kind_of(expected) == "folder"
    same = same or (cause_of(found) == "remade" and inode_of(found) == inode_of(expected))
    if not same or os.path.realpath(parent) != parent:
        raise WolfError(f"{path} changed during the undo, and was left as it is; run the undo again")


def _clear(store: Store, step: Change) -> bool:
    """Take away what stands at a path, unless it can be changed where it is."""
    kind = kind_of(step.before)
    if kind == "absent" or (kind == kind_of(step.after) and kind in ("file", "folder")):
        return False
    _last_look(store, step.path, step.before)
    if kind == "skipped":
        name = digest_of(step.before)
        while os.path.lexists(store.moved / name):
            name += "+"
        move(Path(step.path), store.moved / name)
    else:
        (os.rmdir if kind == "folder" else os.unlink)(step.path)
    return True


def _make(store: Store, step: Change, *, minds_writers: bool) -> None:
    path, (kind, mode, digest) = Path(step.path), step.after.split()
    look = partial(_last_look, store, step.path, step.before)
    look()
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "folder":
        path.mkdir(mode=0o700, exist_ok=True)
    elif kind == "link":
        path.symlink_to(os.fsdecode(content_of(store, step.after)))
    elif kind == "skipped":
        if moved := _moved(store, step.after):
            move(moved, path)
    elif kind_of(step.before) == "file" and minds_writers and _must_stay_in_place(store, step):
        rewrite_in_place(path, content_of(store, step.after), size_of(store, step.before))
        path.chmod(int(mode, 8))
    else:
        write_file(path, partial(store.contents.write_to, digest=digest), mode=int(mode, 8), last_look=look)


def _must_stay_in_place(store: Store, step: Change) -> bool:
    """A program that has it open would go on writing to the replaced file."""
    return size_of(store, step.after) <= 100 * MAX_COMPARED_BYTES and has_writer(Path(step.path))


def put_back_unstaged(workspace: Workspace, scope: Scope, repository: Path, changes: list[Change]) -> list[str]:
    """Commit hooks such as pre-commit put unstaged edits aside, and the commit may die before they are back.

    `changes` are those of the failed command. Returns the files that got their edits back.
    """
    with opened(workspace) as store:
        index = scope.files[0]
        now = state_at(store, index)
        before = next((change.before for change in changes if change.path == index), now)
        was_staged, is_staged = (git_files.index_entries(store, index, state) or {} for state in (before, now))
        plan = []
        for change in changes:
            name = os.path.relpath(change.path, repository)
            if name in is_staged and is_staged[name] == was_staged.get(name):
                with suppress(WolfError):
                    staged = git(repository, "cat-file", "blob", is_staged[name][0].split()[1])
                    plan.append(Change(change.path, change.after, _with_edits(store, change, os.fsencode(staged))))
        plan = [step for step in plan if step.before != step.after]
        if plan:
            carry_out(store, scope.turn, plan)
    return [step.path for step in plan]


def _with_edits(store: Store, change: Change, staged: bytes) -> str:
    """The file's state with the edits that were unstaged before the command, and with what a hook made of it."""
    if kind_of(change.after) != "file" or kind_of(change.before) not in ("file", "absent"):
        return change.after
    if size_of(store, change.after) == len(staged) and content_of(store, change.after) == staged:
        return change.before
    if change.before == ABSENT or max(size_of(store, change.before), size_of(store, change.after)) > MAX_COMPARED_BYTES:
        return change.after
    merged = merge(staged, content_of(store, change.after), content_of(store, change.before))
    return change.after if merged is None else f"file {change.after.split()[1]} {store.contents.put(merged)}"
