"""Files that come with the package and are then the user's: capabilities, workflows and the like.

A ledger remembers what was last installed. An upgrade replaces a file only while it still matches,
so edits and deletions stand.
"""

import os
from pathlib import Path
from zlib import crc32

from wolftools.workspace.errors import InputError
from wolftools.workspace.files import check_version, read_json, write_file, write_json
from wolftools.workspace.paths import Workspace

DEFAULTS = Path(__file__).with_name("defaults")
UPGRADED_FOLDERS = ("brain/cerebellum", "integrations", "prompts", "themes", "workflows")
LEDGER_VERSION = 1


def default_files(*folders: str) -> dict[str, bytes]:
    """The packaged files under `folders`, by their path in a workspace."""
    found = {}
    for folder in folders:
        for parent, children, names in os.walk(DEFAULTS / folder):
            children[:] = [child for child in children if child != "__pycache__"]
            for name in names:
                path = os.path.join(parent, name)
                with open(path, "rb") as file:
                    found[path[len(str(DEFAULTS)) + 1 :]] = file.read()
    return found


def sync_shipped(workspace: Workspace) -> None:
    ledger_file = workspace.brain / ".shipped.json"
    ledger = read_json(ledger_file)
    check_version(ledger, LEDGER_VERSION, ledger_file)
    installed = ledger.get("files", {})
    if not isinstance(installed, dict):
        raise InputError(f'{ledger_file}: "files" must be an object; correct it or delete the file')
    shipped = default_files(*UPGRADED_FOLDERS)
    changed = {name: content for name, content in shipped.items() if installed.get(name) != crc32(content)}
    if not changed:
        return
    deleted = {_unit(name) for name in installed if not (workspace.root / _unit(name)).exists()}
    for name, content in changed.items():
        path = workspace.root / name
        if name in installed:
            wanted = path.is_file() and crc32(path.read_bytes()) == installed[name]
        else:
            wanted = not path.exists() and _unit(name) not in deleted
        if wanted:
            write_file(path, content, durable=False)
        installed[name] = crc32(content)
    write_json(ledger_file, {"version": LEDGER_VERSION, "files": dict(sorted(installed.items()))})


def restore_shipped(workspace: Workspace, name: str) -> list[Path]:
    """Bring back the missing files of one shipped capability, workflow or the like."""
    shipped = default_files(*UPGRADED_FOLDERS)
    names = {path: Path(_unit(path)).stem for path in shipped}
    if name not in names.values():
        raise InputError(f"nothing called {name!r} is shipped; choose from {', '.join(sorted(set(names.values())))}")
    missing = [path for path in shipped if names[path] == name and not (workspace.root / path).exists()]
    for path in missing:
        write_file(workspace.root / path, shipped[path])
    return [workspace.root / path for path in missing]


def _unit(name: str) -> str:
    """What a user deletes as one: a capability's folder, or a single file."""
    return "/".join(name.split("/")[:3]) if name.startswith("brain/cerebellum/") else name
