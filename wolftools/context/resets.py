"""When a history is no longer sent as it was: after a pause, a change of the prefix, or a correction to memory."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any
from zlib import crc32

from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json, to_json
from wolftools.context.budget import is_long_after_pause
from wolftools.records.messages import Message, ToolDefinition, blocks
from wolftools.records.stages import Fragment
from wolftools.sessions.history import History
from wolftools.workspace.paths import Workspace, file_stamp

LONG_ENOUGH = timedelta(hours=4)  # By then the provider's cache is cold, and the owner has most likely moved on.
CHECKED_BYTES = 1_000_000  # A larger file goes by its time of change.
CORRECTED = "something that was recalled has changed"
_REASONS = {
    "forget": "something was forgotten",
    "system": "the system prompt changed",
    "tools": "the tools changed",
    "messages": "the history was compacted, cut or edited",
}


def cleared_by_pause(workspace: Workspace, history: History, now: str | None, *, guest: bool) -> History | None:
    """None if there was no pause, or if it leaves nothing to clear."""
    moment = workspace.now(now)
    with suppress(InputError):  # An imported or edited log may have no times.
        if moment - workspace.now(history.last_active) >= LONG_ENOUGH:
            cleared = history.after_pause(guest=guest)
            if cleared.messages != history.after_reset().messages or is_long_after_pause(cleared.messages):
                return cleared
    return None


def fingerprint(forget_epoch: str, system: str, tools: list[ToolDefinition], messages: list[Message]) -> Json:
    content = [[message["role"], blocks(message)] for message in messages if blocks(message)]
    return {
        "forget": forget_epoch,
        "system": _digest(system),
        "tools": _digest(tools),
        "messages": _digest(content),
        "length": len(content),
    }


def reset_reason(sent: Json, now: Json) -> str | None:
    return next((reason for key, reason in _REASONS.items() if key in sent and sent[key] != now[key]), None)


def _digest(value: Any) -> str:
    return f"{crc32(to_json(value).encode()):08x}"


def source_marks(workspace: Workspace, fragments: list[Fragment]) -> dict[str, str]:
    names = {workspace.relative(Path(str(fragment["source"]))) for fragment in fragments if fragment.get("source")}
    return {name: _mark(workspace.root / name) + _standing(workspace, name) for name in sorted(names)}


def outdated(workspace: Workspace, history: list[Message]) -> str | None:
    """A reason to drop the memory that earlier turns carry, if there is one."""
    marks: set[tuple[str, str]] = set()
    for block in (block for message in history for block in blocks(message)):
        if block["type"] == "text" and block.get("part") == "context" and "<memory>" in block["text"]:
            if "sources" not in block:
                return "earlier turns do not say where their memory came from"
            marks.update(block["sources"].items())
    changed = (_mark(workspace.root / name, mark) + _standing(workspace, name) != mark for name, mark in marks)
    return CORRECTED if any(changed) else None


def _standing(workspace: Workspace, name: str) -> str:
    """For a file of the owner's `sources`: changes when it may no longer be recalled, or not as the owner's words."""
    if not workspace.config.sources or name.startswith("brain/"):
        return ""
    from wolftools.memory.index.folders import IGNORE_FILES, folders_of

    path = workspace.root / name
    holders = [(folder.root, folder.outside) for folder in folders_of(workspace) if path.is_relative_to(folder.root)]
    parents = [parent for parent in path.parents if any(parent.is_relative_to(root) for root, _ in holders)]
    rules = [file_stamp(parent / file) for parent in parents for file in IGNORE_FILES]
    return f":{crc32(ascii((holders, rules)).encode()):08x}" if holders else ""


def _mark(path: Path, earlier: str = "") -> str:
    """A length and a checksum. With an `earlier` mark, of that much only: a day's episodes grow with every turn."""
    with suppress(OSError, ValueError):
        if path.is_file():
            status = path.stat()
            size = int(earlier.partition(":")[0] or status.st_size)
            if size > CHECKED_BYTES:
                return f"{status.st_size}:{status.st_mtime_ns}"
            with open(path, "rb") as file:
                grows = path.parent.name == "episodes"
                return f"{size if grows else status.st_size}:{crc32(file.read(size)):08x}"
    return ""
