"""Where jobs keep their copies of projects, and whose copy each is. A copy is trusted for as long as its original."""

import os
from collections.abc import Mapping
from pathlib import Path

from wolftools.base.paths import holds, real
from wolftools.base.state import State, load_state
from wolftools.workspace.paths import Workspace

ORIGINAL_LINK = ".original"  # Beside a copy. It grants nothing, and only has more of the copy guarded.
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")


class JobCopy(State):
    """Kept in `store/`, so that nothing which a job writes can make a folder trusted."""

    root: Path
    original: Path
    start: str  # The commit that the job's branch starts from; empty if the original has nothing to commit.
    tree: str  # The copy's files before the job began.
    made: int  # When, in nanoseconds.
    python_path: list[str] = []  # noqa: RUF012  (What an environment outside the project imports from it.)


def copies_folder(workspace: Workspace) -> Path:
    return real(f"{workspace.jobs}/copies")


def record_file(workspace: Workspace, run_id: str) -> Path:
    return workspace.store / "job-copies" / f"{run_id}.json"


def copy_holding(workspace: Workspace, path: Path) -> JobCopy | None:
    """`path` has had its links followed."""
    copies = copies_folder(workspace)
    if path == copies or not holds(copies, path):
        return None
    copy = load_state(record_file(workspace, path.relative_to(copies).parts[0]), JobCopy)
    return copy if copy and path.is_relative_to(copy.root) else None


def originals_of(workspace: Workspace, folder: Path) -> list[Path]:
    """What the folder's project is a copy of, and so on up to the owner's own. Empty outside a job's copy."""
    copy = copy_holding(workspace, Path(os.path.realpath(folder)))
    return [copy.original, *originals_of(workspace, copy.original)] if copy else []


def redirected(workspace: Workspace, folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """The variables to change for a command in a job's copy, so that an activated environment is the copy's."""
    copy = copy_holding(workspace, Path(os.path.realpath(folder)))
    if not copy:
        return {}
    originals = originals_of(workspace, folder)

    def moved(entry: str) -> str:
        place = Path(os.path.realpath(entry))
        original = next(filter(place.is_relative_to, originals), None)
        return str(copy.root / place.relative_to(original)) if original else entry

    changed = {}
    for name in _SEARCH_PATHS:
        entries = list(filter(os.path.isabs, environment.get(name, "").split(os.pathsep)))
        wanted = [moved(entry) for entry in entries + (copy.python_path if name == "PYTHONPATH" else [])]
        if wanted != entries:
            changed[name] = os.pathsep.join(wanted)
    return changed
