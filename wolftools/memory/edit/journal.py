"""`hippocampus/journal.jsonl`: every change to memory, who made it, and how to take it back.

What `forget` took waits a week in the trash, `store/forgotten/`, in case it took too much. Nothing recalls it.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from msgspec import field
from msgspec.structs import asdict, replace

from wolftools.base.errors import InputError, WolfError, warn
from wolftools.base.files import write_file
from wolftools.base.jsonl import append_json, read_lines
from wolftools.base.jsontext import Json, to_json
from wolftools.base.locks import locked
from wolftools.base.names import encode_name, random_id
from wolftools.base.state import State, checked, plain
from wolftools.base.text import one_line
from wolftools.memory.edit.draft import Draft, Edit
from wolftools.memory.formats.entries import add_tombstones
from wolftools.workspace.paths import Workspace

SUMMARY_CHARS = 200
TRASH_DAYS = 7


class Change(State):
    id: str
    time: str
    action: str  # add, edit, forget, consolidate, learn or undo.
    source: str  # A turn's id, a job, "consolidation" or "owner".
    summary: str
    edits: list[Edit]
    undoes: str = ""
    left: list[str] = field(default_factory=list)  # The files where an undo left text that was edited since.


def journal_file(workspace: Workspace) -> Path:
    return workspace.episodes.parent / "journal.jsonl"


def memory_lock(workspace: Workspace) -> AbstractContextManager[None]:
    return locked(workspace.lock_file("memory"))


@contextmanager
def drafting(workspace: Workspace) -> Iterator[Draft]:
    """A draft, with other writers kept out until the block ends. Nothing is written without `commit`."""
    with memory_lock(workspace):
        yield Draft(workspace)


def new_change(workspace: Workspace, action: str, source: str, summary: str) -> Change:
    time = workspace.now().isoformat(timespec="seconds")
    return Change(random_id()[:8], time, action, one_line(source, SUMMARY_CHARS), one_line(summary, SUMMARY_CHARS), [])


def commit(draft: Draft, change: Change) -> Change | None:
    """Log a draft and then write it, so that a kill leaves no change unlogged. None if it changes nothing."""
    change = replace(change, edits=draft.edits())
    if not change.edits:
        return None
    append_json(journal_file(draft.workspace), change)
    draft.write()
    return change


def changes(workspace: Workspace) -> list[Change]:
    """Oldest first. A change logged again, by a run that finished it after a kill, counts once."""
    found: dict[str, Change] = {}
    for change in read_lines(journal_file(workspace), Change):
        found.setdefault(change.id, change)
    return list(found.values())


def change_fields(workspace: Workspace, change: Change, *, undone: bool) -> Json:
    edits = [{"path": str(workspace.root / e.path), "removed": e.removed, "added": e.added} for e in change.edits]
    left = [str(workspace.root / name) for name in change.left]
    return asdict(change) | {"edits": edits, "left": left, "undone": undone}


def rewrite(workspace: Workspace, kept: list[Change]) -> None:
    write_file(journal_file(workspace), "".join(to_json(plain(c)) + "\n" for c in kept))


def chains(history: list[Change]) -> list[list[Change]]:
    """Each original change, followed by the undos and redos of it. Oldest first."""
    found: list[list[Change]] = []
    chain_of: dict[str, list[Change]] = {}
    for change in history:
        if change.undoes in chain_of:
            chain = chain_of[change.undoes]
        else:
            found.append(chain := [])
        chain.append(change)
        chain_of[change.id] = chain
    return found


def undone_ids(history: list[Change]) -> set[str]:
    """The last of a chain stands, and so does each one that had the same effect."""
    undone: set[str] = set()
    for chain in chains(history):
        applies: dict[str, bool] = {}
        for change in chain:
            applies[change.id] = not applies.get(change.undoes, False)
        undone.update(change.id for change in chain if applies[change.id] != applies[chain[-1].id])
    return undone


def undo(
    workspace: Workspace, change_id: str | None = None, *, source: str = "owner", leaving: list[str] | None = None
) -> Change:
    """Take back a change; by default the latest that still stands. The undoing is a change too.

    `leaving` is the `left` of the preview that the owner agreed to.
    """
    with drafting(workspace) as draft:
        change, edits = _draft_undo(draft, change_id, source)
        if leaving is not None and change.left != leaving:
            raise InputError("that text has been edited meanwhile, so nothing was undone; look again", code="changed")
        append_json(journal_file(workspace), change)
        draft.write()
        if any(edit.added for edit in edits):
            add_tombstones(workspace, [change.id])  # So that prompts drop what they recalled of it.
        _trash_file(workspace, change.undoes).unlink(missing_ok=True)
    for name in change.left:
        warn(f"{workspace.root / name}: some of that change's text was changed or removed since, and is left as it is")
    return change


def preview_undo(workspace: Workspace, change_id: str | None) -> Change:
    """What `undo` would log. Nothing is written."""
    with drafting(workspace) as draft:
        return _draft_undo(draft, change_id, "owner")[0]


def _draft_undo(draft: Draft, change_id: str | None, source: str) -> tuple[Change, list[Edit]]:
    """The undoing, and the edits that it reverses."""
    workspace = draft.workspace
    target = _undoable(changes(workspace), change_id)
    edits = _from_trash(workspace, target.id) if target.action == "forget" else target.edits
    if not edits:
        raise WolfError(f"the text of change {target.id} was forgotten, so it cannot be undone", code="conflict")
    names = {edit.path for edit in edits if target.action == "forget"}
    untouched = {name for name in names if _never_made(draft, edits, name)}
    left = set()
    for edit in reversed(edits):
        if edit.path not in untouched and not draft.reverse(edit):
            left.add(edit.path)
    change = new_change(workspace, "undo", source, f"{target.action}: {target.summary}")
    return replace(change, undoes=target.id, edits=draft.edits(), left=sorted(left)), edits


def can_undo(workspace: Workspace, change: Change) -> bool:
    """False once the text that it would take is gone."""
    return _trash_file(workspace, change.id).exists() if change.action == "forget" else bool(change.edits)


def _undoable(history: list[Change], change_id: str | None) -> Change:
    undone = undone_ids(history)
    if change_id is None:
        standing = [
            change
            for change in history
            if change.id not in undone and not change.undoes and (change.edits or change.action == "forget")
        ]
        if not standing:
            raise WolfError("there is nothing to undo", code="conflict")
        return standing[-1]
    target = next((change for change in history if change.id == change_id), None)
    if not target:
        raise InputError(f"there is no change {change_id[:40]!r}; wolf-memory log lists them", code="not_found")
    if target.id in undone:
        raise WolfError(f"change {target.id} is already undone", code="conflict")
    return target


class _Trashed(State):
    edits: list[Edit]


def _trash_file(workspace: Workspace, change_id: str) -> Path:
    return workspace.store / "forgotten" / f"{encode_name(change_id)}.z"


def keep_in_trash(workspace: Workspace, change_id: str, edits: list[Edit]) -> Path:
    """Compressed, so that no search through the workspace's files brings the text back."""
    stored = to_json(plain(_Trashed(edits)))
    write_file(path := _trash_file(workspace, change_id), zlib.compress(stored.encode()), mode=0o600)
    return path


def _from_trash(workspace: Workspace, change_id: str) -> list[Edit]:
    path = _trash_file(workspace, change_id)
    try:
        stored = json.loads(zlib.decompress(path.read_bytes()))
    except (FileNotFoundError, zlib.error):
        problem = f"what change {change_id} forgot is gone for good, so it cannot be undone"
        raise WolfError(problem, code="conflict") from None
    return checked(stored, _Trashed, path).edits


def trashed(workspace: Workspace) -> Iterator[tuple[Path, list[Edit]]]:
    for path in sorted((workspace.store / "forgotten").glob("*.z")):
        with suppress(WolfError):
            yield path, _from_trash(workspace, path.stem)


def _never_made(draft: Draft, edits: list[Edit], name: str) -> bool:
    """Whether a file still holds all that a killed `forget` meant to take, which undoing would then double."""
    present, own = set(draft.lines(draft.workspace.root / name)), [edit for edit in edits if edit.path == name]
    removed = {line for edit in own for line in edit.removed if line.strip()}
    return bool(removed) and removed <= present


def expired_trash(workspace: Workspace, now: datetime) -> list[Path]:
    oldest = now.timestamp() - TRASH_DAYS * 86400
    return [path for path in (workspace.store / "forgotten").glob("*.z") if path.stat().st_mtime < oldest]
