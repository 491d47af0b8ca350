"""The checkpoints as records: which turns changed files, and how."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from wolftools.base.diffs import patch_lines, unified
from wolftools.base.errors import InputError
from wolftools.base.files import encoding_of
from wolftools.base.jsontext import Json
from wolftools.base.limits import FILE_BYTES, MEGABYTE
from wolftools.base.remade import BYTECODE
from wolftools.base.text import some_of
from wolftools.records.pipe import new_record
from wolftools.tools.checkpoints import git_files
from wolftools.tools.checkpoints.actions import action_records, descriptions
from wolftools.tools.checkpoints.states import ABSENT, content_of, kind_of, size_of, why_skipped
from wolftools.tools.checkpoints.store import KEPT_DAYS, Change, Store, TurnEntry, database_file, opened
from wolftools.tools.checkpoints.watching import catch_up, look_at_background
from wolftools.tools.gate.protected import SecretFiles
from wolftools.workspace.masks import Masks
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import project_of

LAST = "last"
MAX_COMPARED_BYTES = 10 * MEGABYTE
MAX_COMPARED_LINES = 50_000


@contextmanager
def current(workspace: Workspace) -> Iterator[Store]:
    with opened(workspace) as store:
        catch_up(store)
        look_at_background(store)
        yield store


def list_checkpoints(workspace: Workspace, session: str | None = None) -> list[Json]:
    """Newest first."""
    if not database_file(workspace).exists():
        return []
    with current(workspace) as store:
        turns = store.turns()
        undone = undone_among(turns)
        return [
            new_record(
                "checkpoint",
                turn_id=turn.id,
                session=turn.session,
                time=datetime.fromtimestamp(turn.time).astimezone(workspace.timezone).isoformat(timespec="seconds"),
                folder=turn.folder,
                paths=list(dict.fromkeys(change.path for change in worth_showing(store.changes(turn.id)))),
                actions=descriptions(store, turn.id),
                undoes=turn.undoes,
                undone=turn.id in undone,
                version=version_of(store, turn.id, undone),
            )
            for turn in turns
            if session in (None, turn.session)
        ]


def version_of(store: Store, turn_id: str, undone: set[str]) -> str:
    """It differs whenever an undo of the turn would take back something else."""
    held = store.changes(turn_id), descriptions(store, turn_id), turn_id in undone
    return sha256(ascii(held).encode()).hexdigest()[:12]


def diff(workspace: Workspace, turn_id: str | None, cwd: Path | None = None) -> list[Json]:
    with current(workspace) as store:
        turn = find_turn(store, turn_id, cwd)
        return change_records(store, turn, store.changes(turn.id)) + action_records(store, turn)


def kept_texts(workspace: Workspace) -> Generator[str, None, None]:
    """Each kept version of any file, the latest first."""
    if database_file(workspace).exists():
        with opened(workspace) as store:
            for digest in store.contents.digests():
                is_large = (store.contents.folder / digest).exists() and store.contents.size(digest) > FILE_BYTES
                if not is_large and "\0" not in (text := _text(store.contents.get(digest))):
                    yield text


def expire_checkpoints(workspace: Workspace) -> int:
    """Using them does this too, but nobody may use them again. Returns how many turns went."""
    if not database_file(workspace).exists():
        return 0
    with opened(workspace) as store:
        before = len(store.turns())
        catch_up(store)
        return max(before - len(store.turns()), 0)


def find_turn(store: Store, turn_id: str | None, cwd: Path | None) -> TurnEntry:
    """By the start of its id; or else the last, and in a trusted project the last that touched that project."""
    turns = store.turns()
    if turn_id and turn_id != LAST:
        found = [turn for turn in turns if turn.id == turn_id] or [t for t in turns if t.id.startswith(turn_id)]
        if len(found) == 1:
            return found[0]
        problem = "several turns begin with" if found else f"no changes of the last {KEPT_DAYS} days belong to the turn"
        raise InputError(f"{problem} {turn_id[:80]!r}; see: wolf-project checkpoints", code="not_found")
    project = project_of(store.workspace, cwd) if cwd else None
    for turn in turns:
        if not project or any(Path(change.path).is_relative_to(project) for change in store.changes(turn.id)):
            return turn
        if Path(turn.folder) == project and descriptions(store, turn.id):
            return turn
    where = f" in {project}" if project else ""
    raise InputError(f"no turn has changed a file{where} in the last {KEPT_DAYS} days", code="not_found")


def undone_among(newest_first: list[TurnEntry]) -> set[str]:
    undone: set[str] = set()
    for turn in newest_first:
        if turn.undoes and turn.finished and turn.id not in undone:
            undone.add(turn.undoes)
    return undone


def worth_showing(changes: list[Change]) -> list[Change]:
    """Bytecode goes without saying, and so does a folder that came or went with something in it that is listed."""
    changes = [c for c in changes if os.path.basename(c.path) != BYTECODE or not why_skipped(c.before, c.after)]
    parents = {os.path.dirname(change.path) for change in changes}
    return [
        c for c in changes if c.path not in parents or {kind_of(c.before), kind_of(c.after)} != {"folder", "absent"}
    ]


def change_records(store: Store, turn: TurnEntry, changes: list[Change], *, left: bool = False) -> list[Json]:
    """`left` marks the changes that an undo could not take back."""
    records, masks = [], Masks(store.workspace, Path(turn.folder))
    secrets = SecretFiles(store.workspace, Path(turn.folder))
    for change in worth_showing(changes):
        name = change.path.removeprefix(f"{turn.folder}/")
        status = "added" if change.before == ABSENT else "deleted" if change.after == ABSENT else "modified"
        reason = why_skipped(change.before, change.after)
        if reason and (left or not turn.undoes):
            status, text = "skipped", ""
        elif reason or (not git_files.is_index(change.path) and secrets.why(Path(change.path))):
            text, reason = f"{name}: {status}; not shown, since {reason or 'it may hold secrets'}\n", None
        else:
            text = _unified(store, name, change, masks)
        fields = {"path": change.path, "name": name, "status": status, "reason": reason}
        records.append(new_record("file_change", turn_id=turn.id, undoes=turn.undoes, **fields, diff=text))
    return records


def _unified(store: Store, name: str, change: Change, masks: Masks) -> str:
    """As `patch -p1` takes it, after a line for what that cannot say."""
    states = (change.before, change.after)
    old_label = "/dev/null" if change.before == ABSENT else os.path.join("a", name)
    new_label = "/dev/null" if change.after == ABSENT else os.path.join("b", name)
    differ = f"Files {old_label} and {new_label} differ\n"
    if any(size_of(store, state) > MAX_COMPARED_BYTES for state in states):
        return differ
    if git_files.is_index(change.path):
        before, after = (git_files.index_entries(store, change.path, state) or {} for state in states)
        names = [path for path in before | after if before.get(path) != after.get(path)]
        return f"{name}: what is staged changed for {some_of(names, 20)}\n"
    old, new = (_text(content_of(store, state)) for state in states)
    was, now = (" ".join(state.split()[:2]).removesuffix(" -") for state in states)
    plain = old != new and (was == now or {kind_of(was), kind_of(now)} == {"file", "absent"})
    lines = [] if plain else [f"{name}: {was} -> {now}\n"]
    if "\0" in old + new or (old + new).count("\n") > MAX_COMPARED_LINES:
        return "".join(lines) + (differ if old != new else "")
    if hunks := unified(patch_lines(masks.hide(old)), patch_lines(masks.hide(new)), old_label, new_label):
        lines.append(f"{hunks}\n")
    elif old != new:  # Only a secret changed.
        lines.append(differ)
    return "".join(lines)


def _text(data: bytes) -> str:
    return data.decode(encoding_of(data), "backslashreplace")
