"""Finding capabilities on disk. Each is parsed once per change, and otherwise comes from a cache."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wolftools import __version__
from wolftools.capabilities.declarations import Capability, Pattern, Tool
from wolftools.workspace.errors import WolfError, from_os_error
from wolftools.workspace.files import write_file
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.names import is_leftover
from wolftools.workspace.paths import Workspace, file_stamp

FOLDERS = ("brain/cerebellum", "skills", "tools")
CACHE_VERSION = f"1 {__version__}"

_NOT_CODE = (".md", ".txt", ".json", ".toml", ".yaml", ".yml")


@dataclass(frozen=True)
class Found:
    capabilities: list[Capability]  # In order of precedence.
    failures: list[tuple[Path, str]]
    changed: bool  # Since the last look, so that problems are logged once.


def discover(workspace: Workspace) -> Found:
    cache_file = workspace.store / "cache/capabilities.json"
    try:
        return _discover(workspace, cache_file, json.loads(cache_file.read_bytes())[CACHE_VERSION])
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # Missing, damaged or another version's.
        return _discover(workspace, cache_file, {})


def _discover(workspace: Workspace, cache_file: Path, cached: dict[str, Json]) -> Found:
    entries: dict[str, Json] = {"config": {"stamp": repr(file_stamp(workspace.config_file))}}  # It names servers.
    capabilities, failures = [], []
    for source, plugin_files in _sources(workspace):
        stamp = repr([(path, file_stamp(path)) for path in (source, *plugin_files)])
        entry = cached.get(source)
        if not entry or entry["stamp"] != stamp:
            entry = {"stamp": stamp} | _parse(workspace, source, plugin_files)
        entries[source] = entry
        if "failure" in entry:
            failures.append((Path(source), entry["failure"]))
        else:
            capabilities.append(_revive(entry["capability"], Path(source)))
    changed = entries != cached
    if changed:
        with suppress(WolfError):  # A full or read-only disk only makes the next look slower.
            write_file(cache_file, to_json({CACHE_VERSION: entries}), durable=False)
    return Found(capabilities, failures, changed)


def _sources(workspace: Workspace) -> Iterator[tuple[str, list[str]]]:
    """Each SKILL.md with the files of its plugin/, and each file that is a capability by itself."""
    for folder in FOLDERS:
        for entry in _listing(os.path.join(workspace.root, folder)):
            if os.path.isdir(entry):
                yield from _skills_under(entry.path, depth=2)
            elif folder == "tools" and _is_tool_file(entry):
                yield entry.path, []


def _skills_under(folder: str, depth: int) -> Iterator[tuple[str, list[str]]]:
    """A folder without a SKILL.md may be a collection, such as a cloned repository of skills."""
    entries = _listing(folder)
    skill = next((entry.path for entry in entries if entry.name.lower() == "skill.md"), None)
    has_plugin = any(entry.name == "plugin" for entry in entries)
    if skill or has_plugin:
        plugin = _listing(os.path.join(folder, "plugin")) if has_plugin else []
        files = [entry.path for entry in plugin if entry.is_file() and entry.name[0] != "."]
        yield skill or os.path.join(folder, "SKILL.md"), files
    elif depth and os.path.basename(folder) not in (".git", ".venv", "node_modules"):
        for entry in entries:
            if os.path.isdir(entry):
                yield from _skills_under(entry.path, depth - 1)


def _is_tool_file(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    if name[0] == "_" or is_leftover(name) or name.lower().endswith(_NOT_CODE) or not os.path.isfile(entry):
        return False
    if entry.name.endswith(".py") or os.access(entry.path, os.X_OK):
        return True
    with suppress(OSError), open(entry, "rb") as file:
        return file.read(2) == b"#!"  # Its owner forgot chmod, and should be told.
    return False


def _listing(folder: str) -> list[os.DirEntry[str]]:
    """Dot-folders come last: Wolffish keeps its own there, and ours of the same name should win."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: (entry.name[0] == ".", entry.name))
    except OSError:
        return []


def _parse(workspace: Workspace, source: str, plugin_files: list[str]) -> Json:
    from wolftools.capabilities.loader import load_source

    try:
        capability = load_source(workspace, Path(source), [Path(file) for file in plugin_files])
    except WolfError as error:
        return {"failure": str(error)}
    except OSError as error:
        return {"failure": str(from_os_error(error))}
    fields = vars(capability) | {"tools": [vars(tool) for tool in capability.tools]}
    return {"capability": {key: value for key, value in fields.items() if key != "source"}}


def _revive(fields: Json, source: Path) -> Capability:
    return Capability(
        name=fields["name"],
        description=fields["description"],
        source=source,
        triggers=tuple(fields["triggers"]),
        always=fields["always"],
        tools=tuple(Tool(**tool) for tool in fields["tools"]),
        patterns=tuple(Pattern(*pattern) for pattern in fields["patterns"]),
        secrets=tuple(fields["secrets"]),
        requires=tuple(fields["requires"]),
        problems=tuple(fields["problems"]),
    )
