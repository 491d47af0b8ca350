"""Changes to memory files, gathered before any is written, as line edits that can be reversed."""

from functools import partial
from pathlib import Path

from msgspec import Struct

from wolftools.base.diffs import differences, split_lines, unified
from wolftools.base.editing import rebase, update_file
from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import read_text
from wolftools.workspace.paths import Workspace

_UNDO_LATER = "undo the later change first, or edit the file"


class Edit(Struct, frozen=True):
    path: str  # Relative to the workspace.
    line: int  # From 0, in the file as it was left.
    removed: list[str]
    added: list[str]
    whole: bool = False  # A note or a task came or went, and its file with it.


class Draft:
    """Files as they will be. An empty text stands for no file."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._before: dict[Path, str] = {}
        self._after: dict[Path, str] = {}

    def text(self, path: Path) -> str:
        if path not in self._after:
            self._before[path] = self._after[path] = read_text(path)
        return self._after[path]

    def lines(self, path: Path) -> list[str]:
        return split_lines(self.text(path))

    def put(self, path: Path, lines: list[str]) -> None:
        self.text(path)
        self._after[path] = "".join(line + "\n" for line in lines)

    def changed(self) -> list[Path]:
        return [path for path, text in self._after.items() if split_lines(text) != split_lines(self._before[path])]

    def write(self) -> None:
        """Whatever a person changed in a file since it was read stays as they left it."""
        for path in self.changed():
            update_file(path, partial(rebase, self._before[path], self._after[path]))

    def edits(self) -> list[Edit]:
        edits = []
        for path in self.changed():
            before, after, name = split_lines(self._before[path]), self.lines(path), self.workspace.relative(path)
            whole = not (before and after) and path.parent in (self.workspace.notes, self.workspace.tasks)
            for start, end, new_start, new_end in differences(before, after):
                edits.append(Edit(name, new_start, before[start:end], after[new_start:new_end], whole))
        return edits

    def diff(self) -> str:
        diffs = []
        for path in self.changed():
            name = self.workspace.relative(path)
            diffs.append(unified(split_lines(self._before[path]), self.lines(path), f"a/{name}", f"b/{name}"))
        return "\n".join(diffs)

    def reverse(self, edit: Edit) -> bool:
        """Take an edit back, keeping whatever else has changed in its file since. False if some of it is not found."""
        path = self.workspace.root / edit.path
        if (
            Path(edit.path).is_absolute()
            or ".." in Path(edit.path).parts
            or path.suffix.lower() not in (".md", ".log", ".txt")
        ):
            raise InputError(f"{edit.path}: the log names a file that is no part of memory; correct the log")
        if edit.whole:
            if _said(self.lines(path)) not in ([], _said(edit.added), _said(edit.removed)):
                raise WolfError(f"{path}: it has changed since; {_UNDO_LATER}", code="conflict")
            self.put(path, edit.removed)
            return True
        lines, place, missing = self.lines(path), edit.line, 0
        for line in reversed([line for line in edit.added if line.strip()]):
            found = [number for number, present in enumerate(lines) if present.strip() == line.strip()]
            if not found:
                missing += 1
            elif not _still_needed(lines, nearest := min(found, key=lambda number: abs(number - place))):
                place = _remove_line(lines, nearest)
        if missing and edit.removed:
            raise WolfError(f"{path}: that text has changed since; {_UNDO_LATER}", code="conflict")
        lines[place:place] = edit.removed
        self.put(path, lines)
        return not missing


def _said(lines: list[str]) -> list[str]:
    return " ".join(lines).split()


def _still_needed(lines: list[str], number: int) -> bool:
    """A file's title stays, and so does a heading that later facts stand under."""
    following = next((line for line in lines[number + 1 :] if line.strip()), "#")
    return lines[number].startswith("# ") or (lines[number].startswith("##") and not following.startswith("#"))


def _remove_line(lines: list[str], number: int) -> int:
    """Leaves no doubled blank line behind. Returns where the line was."""
    del lines[number]
    if number and not lines[number - 1].strip() and not "".join(lines[number : number + 1]).strip():
        del lines[number - 1]
    return number
