"""Snapshots: a markdown page for each prompt, never changed, with its context record beside it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import count
from pathlib import Path
from typing import Any

from wolftools.base.errors import InputError, WolfError, from_os_error
from wolftools.base.files import read_json, write_file
from wolftools.base.jsontext import Json, to_json
from wolftools.base.text import fenced, lazy_regex, one_line, visible
from wolftools.records.messages import Block, Message, block_text, blocks
from wolftools.records.stages import ContextRecord
from wolftools.workspace.paths import Workspace, file_stamp

KEEP_COUNT = 2000
KEEP_BYTES = 500 * 1024 * 1024
LARGE_BYTES = KEEP_BYTES // KEEP_COUNT  # Only larger ones can take the folder past its size.
HEADING_BYTES = 600  # Enough for the comments that name the turn and the session.
PRUNE_EVERY = 100  # Snapshots, in a process that writes many.
ZONE_STEP_SECONDS, MAX_ZONE_SECONDS = 15 * 60, 14 * 3600

_NAME = lazy_regex(r"context-\d{8}-\d{6}-\d{3}\.md")
_written = count()


def take_snapshot(workspace: Workspace, prompt: ContextRecord) -> Path:
    path = _claim_name(workspace)
    stored = workspace.secrets.redact(prompt.record() | {"snapshot": str(path)})
    record = to_json(stored) + "\n"
    write_file(path.with_suffix(".json"), record, durable=False)
    write_file(path, render_heading(workspace, stored, path) + render_body(stored), durable=False)
    if next(_written) % PRUNE_EVERY == 0 or len(record) > LARGE_BYTES:
        prune_snapshots(workspace, workspace.now(), by_size=len(record) > LARGE_BYTES, newest=path.stem)
    return path


def matching_snapshot(workspace: Workspace, context: ContextRecord) -> Path | None:
    """The record's snapshot, if it shows exactly this prompt. Only a file's name is taken from the record."""
    name = os.path.basename(str(context.snapshot))
    if not _NAME.fullmatch(name) or not (path := workspace.snapshots / name).is_file():
        return None
    heading, _, body = path.read_bytes().decode(errors="replace").partition("\n\n")
    shown = render_body(workspace.secrets.redact(context.record()))
    return path if f"<!-- Turn ID: {context.turn_id} -->" in heading and body == shown else None


def list_snapshots(workspace: Workspace) -> list[Path]:
    """Newest first."""
    zone = workspace.timezone
    paths = [workspace.snapshots / name for name in _file_names(workspace) if _NAME.fullmatch(name)]
    return sorted(paths, key=lambda path: (taken_at(path, zone), path.name), reverse=True)


def taken_at(path: Path, zone_now: tzinfo | None) -> float:
    """A name is in local time, which goes back after a flight west. The file's own time tells which zone that was."""
    try:
        named = datetime.fromisoformat(f"{path.name[8:16]}T{path.name[17:23]}.{path.name[24:27]}")
        wall = named.replace(tzinfo=UTC).timestamp()
        ahead = wall - path.stat().st_mtime
    except (ValueError, OSError):
        return 0
    zone = round(ahead / ZONE_STEP_SECONDS) * ZONE_STEP_SECONDS
    is_as_written = abs(zone) <= MAX_ZONE_SECONDS and abs(ahead - zone) < 60  # A copy may have a new time.
    return wall - zone if is_as_written else named.replace(tzinfo=zone_now).timestamp()


def find_snapshot(workspace: Workspace, wanted: str, session: str | None = None) -> Path:
    """The newest snapshot: for "last", of all or of one `session`; else of a turn, or with a name."""
    mark = f"<!-- Session: {one_line(session or '')} -->" if wanted == "last" else f"<!-- Turn ID: {wanted} -->"
    for path in list_snapshots(workspace):
        if wanted in (path.name, path.stem) or (wanted == "last" and session is None):
            return path
        with suppress(FileNotFoundError), open(path, "rb") as file:  # Any turn may prune it.
            if mark.encode(errors="replace") in file.read(HEADING_BYTES):
                return path
    advice = "send a message first" if wanted == "last" else "wolf-session show gives turn ids; old snapshots expire"
    raise InputError(f"{workspace.snapshots}: no snapshot for {wanted!r}; {advice}", code="no_snapshot")


def snapshot_record(workspace: Workspace, path: Path) -> Json:
    """The context record beside a snapshot, pointing at where the workspace is now."""
    if not (record := read_json(path.with_suffix(".json"))):
        raise WolfError(f"{path.with_suffix('.json')}: the record is missing; read the snapshot with --text")
    return record | {"workspace": str(workspace.root), "snapshot": str(path)}


def prune_snapshots(workspace: Workspace, now: datetime, *, by_size: bool = True, newest: str = "") -> int:
    """Delete the snapshots past their age, number or size, and return how many."""
    days = workspace.config.retention.snapshot_days
    most = workspace.config.retention.snapshots
    oldest = f"context-{now - timedelta(days=min(days, 36500)):%Y%m%d-%H%M%S}"
    stems = sorted({name.rpartition(".")[0] for name in _file_names(workspace)}, reverse=True)
    stems.sort(key=lambda stem: stem != newest)
    kept, room = 0, KEEP_BYTES
    for stem in stems[:most]:
        if by_size:
            room -= sum(stamp[2] for stamp in map(file_stamp, _files_of(workspace, stem)) if stamp)
        if stem < oldest or room < 0:
            break
        kept += 1
    for stem in stems[kept:]:
        for file in _files_of(workspace, stem):
            file.unlink(missing_ok=True)
    return len(stems) - kept


def _files_of(workspace: Workspace, stem: str) -> tuple[Path, Path]:
    return workspace.snapshots / f"{stem}.md", workspace.snapshots / f"{stem}.json"


def _file_names(workspace: Workspace) -> Iterator[str]:
    """One at a time, since there may be thousands."""
    if workspace.snapshots.is_dir():
        with os.scandir(workspace.snapshots) as entries:
            yield from (entry.name for entry in entries if entry.name.startswith("context-"))


def _claim_name(workspace: Workspace) -> Path:
    workspace.snapshots.mkdir(parents=True, exist_ok=True)
    moment = workspace.now()
    while True:
        path = workspace.snapshots / f"context-{moment:%Y%m%d-%H%M%S}-{moment.microsecond // 1000:03}.md"
        try:
            path.with_suffix(".json").touch(exist_ok=False)
            return path
        except FileExistsError:
            moment += timedelta(milliseconds=1)
        except OSError as error:
            raise from_os_error(error, path) from None


def render_heading(workspace: Workspace, context: Json, path: Path) -> str:
    tokens, left_out = context["tokens"], context.get("left_out", {})
    sections = {name: size for name, size in tokens.items() if name not in ("total", "budget")}
    lines = [
        f"Debug Snapshot: {path.stem.removeprefix('context-')}",
        f"Turn ID: {context['turn_id']}",
        f"Token budget: {tokens['total']} / {tokens['budget']} used",
        f"Session: {'none, bare' if context.get('bare') else context['session']}",
        f"Sections: {_pairs(sections)}",
        *([f"Thresholds: {_pairs(context['thresholds'])}"] if context.get("thresholds") else []),
        *(f"Memory: {_fragment(workspace, item)}" for item in context["memory"]),
        *(f"Skill: {item.get('score', '-')} {item['name']}" for item in context["skills"]),
        *(f"Memory left out: {_fragment(workspace, item)}" for item in _objects(left_out.get("memory"))),
        *(f"Skill left out: {item.get('score')} {item.get('name')}" for item in _objects(left_out.get("skills"))),
        *(f"Cut: {note}" for note in context["cut"] or ["nothing"]),
        *([f"Prefix reset: {context['reset']}"] if context.get("reset") else []),
        *(["Tainted: the prompt holds text from outside"] if context["tainted"] else []),
    ]
    return "".join(f"<!-- {one_line(line)} -->\n" for line in lines) + "\n"


def render_body(context: Json) -> str:
    """Each part is fenced, so that nothing in it can pass for a heading or a comment of the page."""
    *earlier, newest = context["messages"]
    parts = []
    if context["system"]:
        parts.append(f"## system\n\n{fenced(context['system'])}")
    if context["tools"]:
        parts.append("## tools\n\n" + fenced("\n".join(to_json(tool) for tool in context["tools"]), "json"))
    if earlier:
        parts += ["<history>", *map(_message, earlier), "</history>"]
    return visible("\n\n".join([*parts, _message(newest)])) + "\n"


def _message(message: Message) -> str:
    return "\n\n".join([f"## {message['role']}", *(fenced(block_text(b), _label(b)) for b in blocks(message))])


def _label(block: Block) -> str:
    return "" if block["type"] == "text" else block["type"]


def _fragment(workspace: Workspace, item: Json) -> str:
    source = f"{workspace.relative(Path(str(item['source'])))}:{item.get('line', 1)}" if "source" in item else "added"
    return f"{item.get('score', '-')} {source}" + (f" ({item['reason']})" if item.get("reason") else "")


def _pairs(values: Json) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _objects(items: Any) -> list[Json]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
