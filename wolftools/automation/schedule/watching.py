"""Watchers: looking at a path, a page or a command's output, with no model, and telling what has changed."""

import os
import re
from hashlib import sha256
from pathlib import Path

from wolftools.automation.schedule.reminders import Reminder, seen_file
from wolftools.base.control import Control
from wolftools.base.diffs import unified
from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import decode, read_bytes
from wolftools.base.jsontext import Json
from wolftools.base.paths import walk
from wolftools.base.state import State, load_cache, save_state
from wolftools.base.text import head_and_tail
from wolftools.tools.caller import Caller
from wolftools.tools.gate.file_access import named_path
from wolftools.tools.gate.protected import why_unreadable
from wolftools.tools.registry.catalog import load_catalog
from wolftools.tools.registry.declarations import SHELL_TOOL
from wolftools.tools.toolbox import Toolbox
from wolftools.workspace.events import Events
from wolftools.workspace.masks import Masks
from wolftools.workspace.paths import Workspace

KEPT_CHARACTERS = 1_000_000
CHANGE_CHARACTERS = 8000
MAX_COMPARED_LINES = 2000
MAX_FILES = 20_000

_URL = re.compile(r"https?://\S+", re.IGNORECASE)
_COMMAND = "$ "  # Opens a stored command, so that a file which appears later cannot change what a watch means.


class _Seen(State):
    text: str
    offered: str | None = None  # What the model has been told of, and has not yet dealt with.


def resolve_watch(written: str, cwd: Path) -> str:
    """As a watcher stores it: a URL, a whole path, or `$ COMMAND`."""
    watch = written.strip()
    if not watch or "\0" in watch or len(watch) > 2000:
        raise InputError("watch must be a path, a URL or a command, of at most 2000 characters")
    if _URL.fullmatch(watch) or watch.startswith(_COMMAND):
        return watch
    path = named_path(watch, cwd)
    names_a_file = re.fullmatch(r"[^\s|;&<>$]*[/.][^\s|;&<>$]*", watch)  # It may not be there yet.
    return str(path) if names_a_file or os.path.exists(path) else _COMMAND + watch


def check_watch(workspace: Workspace, watcher: Reminder) -> None:
    """Nobody will be there to ask, so a look must need no approval. Nothing is looked at."""
    if watcher.guest:
        raise InputError("only the owner can set a watcher")
    if watcher.schedule().once:
        raise InputError("a watcher needs a schedule that repeats; give one like Every (30m)")
    if watcher.watch.startswith(_COMMAND):
        _toolbox(workspace).check_unaided(SHELL_TOOL, *_command_call(workspace, watcher))
    elif not _URL.fullmatch(watcher.watch) and (reason := why_unreadable(workspace, Path(watcher.watch))):
        raise InputError(f"it cannot be watched: {reason}")


def look(workspace: Workspace, watcher: Reminder) -> str:
    check_watch(workspace, watcher)  # A link, or the sandbox, may have changed since.
    if watcher.watch.startswith(_COMMAND):
        text = _toolbox(workspace).whole_output(SHELL_TOOL, *_command_call(workspace, watcher))
    elif _URL.fullmatch(watcher.watch):
        text = _page(watcher)
    else:
        text = _path(Path(watcher.watch))
    text = Masks(workspace).hide(text)
    if len(text) > KEPT_CHARACTERS:
        return f"{text[:KEPT_CHARACTERS]}\n(and more, {_checksum(text.encode(errors='replace'))})"
    return text


def offer_change(workspace: Workspace, watcher: Reminder, text: str) -> Json | None:
    """The difference, as an attachment. If the last look is lost, all of it counts as new."""
    seen = load_cache(seen_file(workspace, watcher.id), _Seen) or _Seen("")
    if seen.text == text:
        return None
    save_state(seen_file(workspace, watcher.id), _Seen(seen.text, text), mode=0o600)
    diff = unified(seen.text.split("\n"), text.split("\n"), "before", "now", max_lines=MAX_COMPARED_LINES)
    shown = head_and_tail(diff, CHANGE_CHARACTERS, "look at it yourself for the rest")
    return {"name": f"what changed in {watcher.watch}", "text": shown, "outside": True}


def remember_look(workspace: Workspace, watcher: Reminder, text: str) -> None:
    save_state(seen_file(workspace, watcher.id), _Seen(text), mode=0o600)


def settle_change(workspace: Workspace, watcher: Reminder) -> None:
    """Until then, each look offers the change again."""
    seen = load_cache(seen_file(workspace, watcher.id), _Seen)
    if seen and seen.offered is not None:
        remember_look(workspace, watcher, seen.offered)


def _toolbox(workspace: Workspace) -> Toolbox:
    return Toolbox(workspace, load_catalog(workspace), Events(workspace), Control(), None)


def _command_call(workspace: Workspace, watcher: Reminder) -> tuple[Json, Caller]:
    """As a tainted turn's call from `scratch/`, so it has neither the network nor a project's trust."""
    caller = Caller(cwd=workspace.scratch, tainted=True, unattended=True)
    return {"command": watcher.watch.removeprefix(_COMMAND), "cwd": watcher.folder}, caller


def _page(watcher: Reminder) -> str:
    """An error goes to the owner unmarked, so it quotes nothing that the server chose."""
    from wolftools.tools.pages import fetch_page  # httpx is slow to load.

    try:
        page = fetch_page(watcher.watch, approved=not watcher.unasked)
    except WolfError:
        raise WolfError(f"{watcher.watch} could not be fetched; try it with web_fetch to see why") from None
    if re.match(r"HTTP (?:5|408|429)", page.failure):  # An outage is no news of the page.
        raise WolfError(f"{watcher.watch} answered {page.failure[:8]}")
    return page.failure or page.text() or f"(binary, {_checksum(page.body)})"


def _path(path: Path) -> str:
    if path.is_dir():
        return _listing(path)
    if not path.exists():
        return "(it does not exist)"
    if not path.is_file():
        raise InputError(f"{path} is neither a file nor a folder, so it cannot be watched")
    content = read_bytes(path)
    text = decode(content, path, lenient=True)
    return f"(binary, {_checksum(content)})" if "\0" in text else text


def _listing(folder: Path) -> str:
    lines: list[str] = []
    for entry in walk(folder, lambda below: below.name != ".git"):
        if len(lines) >= MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES} files; watch a smaller folder")
        if not entry.is_dir(follow_symlinks=False):
            try:
                status = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            name = os.fsencode(os.path.relpath(entry.path, folder)).decode(errors="replace")
            lines.append(f"{name} ({status.st_size} bytes, modified {status.st_mtime:.3f})")
    return "\n".join(sorted(lines))


def _checksum(content: bytes) -> str:
    return f"checksum {sha256(content).hexdigest()[:16]}"
