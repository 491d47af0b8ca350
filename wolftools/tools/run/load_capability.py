"""The built-in tool that loads a capability: its instructions, and its other files on demand."""

import os
from itertools import islice
from pathlib import Path

from wolftools.base.conflicts import agreed
from wolftools.base.errors import InputError
from wolftools.base.files import read_text
from wolftools.tools.gate.protected import why_unreadable
from wolftools.tools.registry.declarations import INSTALL_RECORD, Capability
from wolftools.workspace.paths import Workspace

MAX_FILES_LISTED = 50


def introduction(capability: Capability) -> str:
    parts = [capability.instructions() or capability.description]
    if usable := [tool.name for tool in capability.tools if tool.available]:
        parts.append(f"Tools now offered: {', '.join(usable)}")
    parts += [f"{tool.name} is unavailable: {tool.problem}" for tool in capability.tools if not tool.available]
    if capability.folder and (files := _other_files(capability.folder)):
        parts.append(f"Its files, in {capability.folder}: {', '.join(files)}")
    return "\n\n".join(parts)


def read_reference(workspace: Workspace, capability: Capability, name: str) -> str:
    if capability.folder:
        folder = capability.folder.resolve()
        path = Path(os.path.realpath(folder / name))
        if path.is_relative_to(folder) and path.is_file() and not why_unreadable(workspace, path):
            text = agreed(read_text(path), path)
            return capability.with_folder(text) if path.suffix.lower() == ".md" else text
    raise InputError(f"{capability.name} has no file {name!r}; load it without `file` to see its files")


def _other_files(folder: Path) -> list[str]:
    found = []
    for parent, children, names in islice(os.walk(folder), MAX_FILES_LISTED):
        children[:] = sorted(c for c in children if c[0] != "." and c not in ("plugin", "node_modules", "__pycache__"))
        shown = [name for name in sorted(names) if name[0] != "." and name.lower() not in ("skill.md", INSTALL_RECORD)]
        found += [os.path.relpath(os.path.join(parent, name), folder) for name in shown]
    return found[:MAX_FILES_LISTED]
