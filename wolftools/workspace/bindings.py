"""Which workflows and integrations a workspace has, read from their opening comments without running them."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from wolftools.base.errors import warn
from wolftools.base.files import decode
from wolftools.base.jsontext import Json
from wolftools.base.names import is_leftover
from wolftools.base.spelling import misspelt
from wolftools.workspace.paths import Spool, Workspace, entries

HEAD_BYTES = 8192

_WORDS = ("on", "if", "timeout", "setup")
_SETTING = re.compile(r"^[ \t]*(?:#|//|--)[ \t]*(on|if|timeout|setup)[ \t]*:(.*)$", re.IGNORECASE | re.MULTILINE)
_LABEL = re.compile(r"^(?:#|//|--)[ \t]*([\w-]{2,9}):[ \t]*\S+[ \t]*$", re.MULTILINE)
_IGNORED = re.compile(r"^_|\.(?:md|txt|disabled)$", re.IGNORECASE)


class Workflow(NamedTuple):
    """A file in `workflows/`, and what it is bound to."""

    path: Path
    events: tuple[str, ...]  # Names, or patterns such as backup.*
    required: tuple[str, ...]  # Dotted paths that must be set in an event's data.
    timeout: str | None

    @property
    def name(self) -> str:
        return self.path.stem

    def wants(self, event: str, data: Json) -> bool:
        bound = any(fnmatchcase(event.lower(), pattern) for pattern in self.events)
        return bound and all(_value_at(data, path) for path in self.required)


def parse_settings(text: str) -> dict[str, list[str]]:
    """The values of comments such as `# on: backup.done`, by their word."""
    settings: dict[str, list[str]] = {}
    for word, value in _SETTING.findall(text.replace("\xa0", " ")):  # Some keyboards put a no-break space after #.
        settings.setdefault(word.lower(), []).append(value.strip())
    return settings


def list_workflows(workspace: Workspace) -> list[Workflow]:
    found: dict[str, Workflow] = {}
    for path in _files(workspace.root / "workflows"):
        settings = _settings_of(path)
        events = " ".join(line.partition("#")[0] for line in settings.get("on", [])).lower().replace(",", " ").split()
        if path.stem in found and found[path.stem].events:
            if events:
                warn(f"{path}: {found[path.stem].path.name} already has this name; rename one of them")
            continue
        timeout = settings.get("timeout", [""])[0] or None
        found[path.stem] = Workflow(path, tuple(events), tuple(filter(None, settings.get("if", []))), timeout)
    return list(found.values())


def integration_files(workspace: Workspace) -> dict[str, Path]:
    return {path.stem: path for path in _files(workspace.root / "integrations") if path.suffix == ".py"}


def setup_hint(path: Path) -> str | None:
    """What an integration's `# setup:` line tells the user to do."""
    return " ".join(_settings_of(path).get("setup", [])) or None


def enabled_integrations(workspace: Workspace) -> list[str]:
    """An integration is on once its file is there. One with a `# setup:` line also needs a config entry."""
    entries = workspace.config.integrations
    return [
        name
        for name, path in integration_files(workspace).items()
        if (entries[name].enabled if name in entries else not setup_hint(path))
    ]


def has_work(workspace: Workspace) -> bool:
    """Whether `wolf-flow dispatch` could do anything now."""
    spool = Spool(workspace)
    if entries(spool.queue) or entries(spool.running):
        return True
    return bool(entries(spool.outbox) and enabled_integrations(workspace))


def _files(folder: Path) -> list[Path]:
    try:
        paths = sorted(folder / name for name in os.listdir(folder) if not (is_leftover(name) or _IGNORED.search(name)))
    except (FileNotFoundError, NotADirectoryError):
        return []
    for path in paths:
        if os.path.islink(path) and not os.path.exists(path):
            warn(f"{path}: the link leads nowhere; point it at a file, or delete it")
    return list(filter(os.path.isfile, paths))


def _settings_of(path: Path) -> dict[str, list[str]]:
    try:
        with open(path, "rb") as file:
            head = decode(file.read(HEAD_BYTES), path, lenient=True)
    except OSError as error:
        warn(f"{path}: {error.strerror}; it is passed over until it can be read")
        return {}
    if unknown := {word.lower() for word in _LABEL.findall(head)}.difference(_WORDS):
        for problem in misspelt(unknown, _WORDS, path):
            warn(problem)
    return parse_settings(head)


def _value_at(data: Any, path: str) -> Any:
    for part in path.split("."):
        data = data.get(part) if isinstance(data, dict) else None
    return data
