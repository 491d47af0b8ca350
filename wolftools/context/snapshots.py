"""Snapshots: a file for each prompt, never changed, with its context record beside it."""

import os
import re
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

from wolftools.context.snapshot_text import render_body, render_heading
from wolftools.workspace.errors import InputError, WolfError, from_os_error
from wolftools.workspace.files import read_json, write_file
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import one_line

KEEP_DAYS = 14
KEEP_COUNT = 2000
KEEP_BYTES = 500 * 1024 * 1024
LARGE_BYTES = KEEP_BYTES // KEEP_COUNT  # Only larger ones can take the folder past its size.
HEADING_BYTES = 600  # Enough for the comments that name the turn and the session.
PRUNE_EVERY = 100  # Snapshots, in a process that writes many.

_NAME = re.compile(r"context-\d{8}-\d{6}-\d{3}\.md")
_written = count()


def take_snapshot(workspace: Workspace, context: Json) -> Json:
    """Write a snapshot, and return the record with its path."""
    path = _claim_name(workspace)
    context = context | {"snapshot": str(path)}
    stored = workspace.secrets.redact(context)
    record = to_json(stored) + "\n"
    write_file(path.with_suffix(".json"), record, durable=False)
    write_file(path, render_heading(workspace, stored, path) + render_body(stored), durable=False)
    if next(_written) % PRUNE_EVERY == 0 or len(record) > LARGE_BYTES:
        prune_snapshots(workspace, workspace.now(), by_size=len(record) > LARGE_BYTES)
    return context


def matching_snapshot(workspace: Workspace, context: Json) -> Path | None:
    """The record's snapshot, if it shows exactly this prompt. Only a file's name is taken from the record."""
    name = os.path.basename(str(context.get("snapshot")))
    if not _NAME.fullmatch(name) or not (path := workspace.snapshots / name).is_file():
        return None
    heading, _, body = path.read_bytes().decode(errors="replace").partition("\n\n")
    same = f"<!-- Turn ID: {context['turn_id']} -->" in heading and body == render_body(
        workspace.secrets.redact(context)
    )
    return path if same else None


def list_snapshots(workspace: Workspace) -> list[Path]:
    """Newest first."""
    return [workspace.snapshots / name for name in reversed(_file_names(workspace)) if _NAME.fullmatch(name)]


def find_snapshot(workspace: Workspace, wanted: str, session: str | None = None) -> Path:
    """The newest snapshot: for "last", of all or of one `session`; else of a turn, or with a name."""
    mark = f"<!-- Session: {one_line(session or '')} -->" if wanted == "last" else f"<!-- Turn ID: {wanted} -->"
    for path in list_snapshots(workspace):
        if wanted in (path.name, path.stem) or (wanted == "last" and session is None):
            return path
        with open(path, "rb") as file:
            if mark.encode(errors="replace") in file.read(HEADING_BYTES):
                return path
    advice = "send a message first" if wanted == "last" else "wolf-session show gives turn ids; old snapshots expire"
    raise InputError(f"{workspace.snapshots}: no snapshot for {wanted!r}; {advice}", code="no_snapshot")


def snapshot_record(workspace: Workspace, path: Path) -> Json:
    """The context record beside a snapshot, pointing at where the workspace is now."""
    if not (record := read_json(path.with_suffix(".json"))):
        raise WolfError(f"{path.with_suffix('.json')}: the record is missing; read the snapshot with --text")
    return record | {"workspace": str(workspace.root), "snapshot": str(path)}


def prune_snapshots(workspace: Workspace, now: datetime, *, by_size: bool = True) -> int:
    """Delete the snapshots past their age, number or size, and return how many."""
    days = workspace.config.integer("retention.snapshot_days", KEEP_DAYS, least=1)
    most = workspace.config.integer("retention.snapshots", KEEP_COUNT, least=1)
    oldest = f"context-{now - timedelta(days=min(days, 36500)):%Y%m%d-%H%M%S}"
    stems = list(dict.fromkeys(name.rpartition(".")[0] for name in reversed(_file_names(workspace))))
    kept, room = 0, KEEP_BYTES
    for stem in stems[:most]:
        if by_size:
            room -= sum(file.stat().st_size for file in _files_of(workspace, stem) if file.exists())
        if stem < oldest or room < 0:
            break
        kept += 1
    for stem in stems[kept:]:
        for file in _files_of(workspace, stem):
            file.unlink(missing_ok=True)
    return len(stems) - kept


def _files_of(workspace: Workspace, stem: str) -> tuple[Path, Path]:
    return workspace.snapshots / f"{stem}.md", workspace.snapshots / f"{stem}.json"


def _file_names(workspace: Workspace) -> list[str]:
    names = os.listdir(workspace.snapshots) if workspace.snapshots.is_dir() else []
    return sorted(name for name in names if name.startswith("context-"))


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
