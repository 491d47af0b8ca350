"""Git's own files in a checkpoint.

Git rewrites the index whenever it looks, so that is compared by its entries. Undoing HEAD and new branches must lose no
commit, and leave HEAD on a branch.
"""

import os
import re
from pathlib import Path

from wolftools.base.errors import WolfError
from wolftools.base.files import text_if_readable
from wolftools.tools.checkpoints.states import ABSENT, content_of, kind_of
from wolftools.tools.checkpoints.store import Change, Store
from wolftools.workspace.git import git

Entries = dict[str, list[str]]  # For each path, `MODE OBJECT STAGE` of each stage.

_HEAD = re.compile(r"(.*/\.git)(?:/worktrees/[^/]+)?/HEAD")
_BRANCH = re.compile(r"(.*/\.git)/(refs/heads/.+)")


def is_index(path: str) -> bool:
    folder, name = os.path.split(path)
    return name == "index" and ".git" in folder and os.path.isfile(f"{folder}/HEAD")


def only_refreshed(store: Store, change: Change) -> bool:
    if not is_index(change.path):
        return False
    before = index_entries(store, change.path, change.before)
    return before is not None and before == index_entries(store, change.path, change.after)


def index_entries(store: Store, path: str, state: str) -> Entries | None:
    """None if git cannot read it."""
    try:
        listed = git(Path(path).parent, "ls-files", "--stage", "-z", index=_copy(store, state))
    except WolfError:
        return None
    found: Entries = {}
    for line in listed.split("\0")[:-1]:
        entry, _, name = line.partition("\t")
        found.setdefault(name, []).append(entry)
    return found


def reverted_index(store: Store, change: Change, now: str) -> str | None:
    """The index as it is `now`, less a change to it. None if the same path has been staged anew since."""
    before, after, present = (index_entries(store, change.path, state) for state in (change.before, change.after, now))
    if before is None or after is None or present is None or kind_of(now) != "file":
        return None
    if present == after:
        return change.before
    lines = []
    for name in before | after:
        if before.get(name) == after.get(name) or before.get(name) == present.get(name):
            continue
        if present.get(name) != after.get(name):
            return None
        no_object = "0" * len((before.get(name) or after[name])[0].split()[1])
        lines += [f"{entry}\t{name}\0" for entry in (f"0 {no_object} 0", *before.get(name, ()))]
    copy = _copy(store, now)
    git(Path(change.path).parent, "update-index", "-z", "--index-info", index=copy, stdin="".join(lines))
    return f"file {now.split()[1]} {store.contents.put(copy.read_bytes())}"


def _copy(store: Store, state: str) -> Path:
    """One name will do, since the store has one holder at a time."""
    copy = store.folder / "index"
    for leftover in (copy, copy.with_suffix(".lock")):
        leftover.unlink(missing_ok=True)
    if state != ABSENT:
        copy.write_bytes(content_of(store, state))
    return copy


def must_stay(store: Store, changes: list[Change]) -> set[str]:
    """The paths among these that an undo leaves as they are."""
    earliest = {change.path: change.before for change in reversed(changes)}
    staying, heads = set(), {}
    for path, state in earliest.items():
        if head := _HEAD.fullmatch(path):
            folder, before, now = Path(head[1]), _ref_in(os.fsdecode(content_of(store, state))), _ref_at(Path(path))
            is_returning = earliest.get(f"{folder}/{before}", ABSENT) != ABSENT  # As when an undo is undone.
            if not (is_returning or _exists(folder, before)) and _exists(folder, now):  # It was renamed or deleted.
                staying.add(path)
            else:
                heads[path] = before
    going: set[str] = set()
    for path, state in earliest.items():
        branch = _BRANCH.fullmatch(path)
        if branch and state == ABSENT and _is_needed(Path(branch[1]), branch[2], heads, going):
            staying.add(path)
        elif branch and state == ABSENT:
            going.add(branch[2])
    return staying


def _is_needed(folder: Path, ref: str, heads: dict[str, str], going: set[str]) -> bool:
    """It is checked out, or has a commit that no branch which stays has. `heads` are where the undo puts each HEAD."""
    files = (folder / "HEAD", *folder.glob("worktrees/*/HEAD"))
    if any(heads.get(str(file), _ref_at(file)) == ref for file in files):
        return True
    try:
        holding = git(folder, "for-each-ref", "--format=%(refname)", "--contains", ref, "refs/heads").split()
    except WolfError:
        return os.path.lexists(folder / ref)
    return set(holding) - going == {ref}


def _ref_at(head: Path) -> str:
    return _ref_in(text_if_readable(head))


def _ref_in(text: str) -> str:
    return text.removeprefix("ref:").strip()


def _exists(folder: Path, ref: str) -> bool:
    try:
        return bool(git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", ref))
    except WolfError:
        return False
