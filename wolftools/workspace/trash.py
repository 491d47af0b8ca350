"""What was removed, kept in `store/` for a while so that it can be brought back. Each step is one rename."""

import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from wolftools.workspace.paths import DAY_SECONDS, Workspace


class Trash(NamedTuple):
    name: str  # Of its folder in `store/`.
    pattern: str  # Matches each item there: a file or a folder, whose own time is that of its removal.
    days: int

    def folder(self, workspace: Workspace) -> Path:
        return workspace.store / self.name

    def put(self, workspace: Workspace, path: Path, place: str) -> Path:
        return move(path, self.folder(workspace) / place)

    def items(self, workspace: Workspace) -> list[Path]:
        """None behind a link: a sandboxed command could have aimed one at the owner's files."""
        folder = self.folder(workspace)
        found = [] if folder.is_symlink() else sorted(folder.glob(self.pattern))
        return [item for item in found if not (item.is_symlink() or item.parent.is_symlink())]

    def expire(self, workspace: Workspace, now: datetime) -> int:
        count = 0
        for item in self.items(workspace):
            with suppress(FileNotFoundError):
                if item.stat().st_mtime >= now.timestamp() - self.days * DAY_SECONDS:
                    continue
                if item.is_dir():
                    shutil.rmtree(item)
                else:
                    item.unlink()
                count += 1
            with suppress(OSError):  # It still holds a later item.
                item.parent.rmdir()
        return count


REMOVED_FILES = Trash("removed-files/v1", "*", 30)  # ID/PATH
REMOVED_SKILLS = Trash("removed-skills/v1", "*", 30)  # ID/NAME
REMOVED_SESSIONS = Trash("removed-sessions", "*/*.jsonl", 30)  # NAME/ID.jsonl


def move(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return source.rename(target)
