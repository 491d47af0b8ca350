"""Clearing everything that piles up in a workspace. The table in wolf-workspace(5) states each retention."""

import math
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from wolftools.automation.jobs.expiry import expire_runs
from wolftools.automation.outbox import FILES
from wolftools.base.errors import WolfError, warn
from wolftools.base.files import read_json, read_text
from wolftools.base.locks import Busy, give_up, locked
from wolftools.context.snapshots import prune_snapshots
from wolftools.memory.edit.journal import expired_trash
from wolftools.memory.formats.entries import day_in
from wolftools.tools import hooks
from wolftools.tools.checkpoints.history import expire_checkpoints
from wolftools.tools.run.background import expire_background
from wolftools.tools.run.results import KEPT_SECONDS
from wolftools.workspace import queue
from wolftools.workspace.addons import installed_addons
from wolftools.workspace.events import Events
from wolftools.workspace.paths import BATCH_DAYS, DAY_SECONDS, Spool, Workspace, entries, is_a_day_old
from wolftools.workspace.trash import REMOVED_FILES, REMOVED_SESSIONS, REMOVED_SKILLS

WORKFLOW_RUN_DAYS = 30
KEY_DAYS = 90
DRAFT_DAYS = 30
_TEMPORARY = re.compile(r"\.[0-9a-f]{12}\.tmp")  # What `write_file` leaves when it is killed.


def clear_daily(workspace: Workspace) -> None:
    """By the real clock: trying a schedule with --now must not drop messages that wait."""
    now = workspace.now()
    if is_a_day_old(Spool(workspace).cleared, now.timestamp()):
        clear_old(workspace, now)


def clear_old(workspace: Workspace, now: datetime) -> dict[str, int]:
    """How many of each kind went. Trouble with one kind does not keep the others."""
    cleared = {}
    with suppress(Busy), locked(workspace.lock_file("retention"), give_up):
        stamp = Spool(workspace).cleared
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.touch()
        for kind, clear in _KINDS.items():
            try:
                cleared[kind] = clear(workspace, now)
            except (WolfError, OSError) as error:
                warn(f"old {kind.replace('_', ' ')} were not cleared: {error}")
    return cleared


def _event_logs(workspace: Workspace, now: datetime) -> int:
    days = min(workspace.config.retention.event_days, now.toordinal() - 1)
    oldest = (now.date() - timedelta(days)).isoformat()
    return _delete(path for path in workspace.corpus.glob("*.log.md") if (day_in(path.name) or oldest) < oldest)


def _scratch_files(workspace: Workspace, now: datetime) -> int:
    """Only the folders that wolftools fills. What the agent or the owner wrote elsewhere in scratch/ is theirs."""
    received = set(entries(workspace.scratch)) & set(workspace.config.integrations)
    received |= {"attachments", *(name for addon in installed_addons().values() for name in addon.scratch)}
    days = dict.fromkeys(received, float(workspace.config.retention.scratch_days))
    days |= dict.fromkeys(("output", "outside"), KEPT_SECONDS / DAY_SECONDS)
    return sum(_delete(_older(_files_under(workspace.scratch / name), now, kept)) for name, kept in days.items())


def _unsent_messages(workspace: Workspace, now: datetime) -> int:
    spool, days = Spool(workspace), workspace.config.retention.message_days
    with suppress(Busy), locked(workspace.lock_file("outbox"), give_up):
        held = [folder / name for folder in (spool.outbox, spool.refused) for name in entries(folder)]
        oldest = now.timestamp() - days * DAY_SECONDS
        old = {*_older(held, now, days), *(path for path in held if _queued_at(path) < oldest)}
        for path in old:
            queue.retire(workspace, path)
        if old:
            Events(workspace).emit("message.expired", count=len(old), days=days)
            warn(f"{len(old)} message(s) could not be sent in {days} days, and were dropped")
        _delete(_older(spool.read.glob("*.json"), now, days))
        held += spool.read.glob("*.json")
        if copies := list(_older((workspace.root / FILES).glob("*"), now, 1)):
            waiting = "".join(read_text(path, lenient=True) for path in held if path.is_file())
            for folder in copies:
                if f"{FILES}/{folder.name}/" not in waiting:
                    shutil.rmtree(folder, ignore_errors=True)
        return len(old)
    return 0


def _queued_at(path: Path) -> float:
    """Each try to send a message renews its file, so the file's own time may never grow old."""
    try:
        return datetime.fromisoformat(read_json(path)["time"]).timestamp()
    except (WolfError, KeyError, TypeError, ValueError):
        return math.inf


def _workflow_runs(workspace: Workspace, now: datetime) -> int:
    spool = Spool(workspace)
    _delete(_older(spool.seen.glob("key-*"), now, KEY_DAYS))
    unfinished = set(entries(spool.running))
    logs = (path for path in workspace.runs.glob("*-*.jsonl") if path.stem not in unfinished)
    return _delete(_older(logs, now, WORKFLOW_RUN_DAYS))


def _leftovers(workspace: Workspace, now: datetime) -> int:
    files = [*workspace.root.iterdir(), *_files_under(workspace.brain), *_files_under(workspace.store)]
    temporary = (path for path in files if _TEMPORARY.fullmatch(path.name))
    draft = _older([workspace.store / "config-draft.json"], now, DRAFT_DAYS)
    replies = _older(_files_under(workspace.batches), now, BATCH_DAYS)
    # By the real clock, since a moved one would take a file that is being written.
    for copy in _older((workspace.store / hooks.COPIES).glob("*"), workspace.now(), 1):
        shutil.rmtree(copy, ignore_errors=True)
    return _delete([*_older(temporary, workspace.now(), 1), *expired_trash(workspace, now), *draft, *replies])


def _files_under(folder: Path) -> Iterator[Path]:
    """No link is followed: a sandboxed command could have aimed one at the owner's files."""
    if not folder.is_symlink():
        for parent, _, names in os.walk(folder):
            yield from (Path(parent, name) for name in names)


def _older(paths: Iterable[Path], now: datetime, days: float) -> Iterator[Path]:
    for path in paths:
        with suppress(FileNotFoundError):
            if os.lstat(path).st_mtime < now.timestamp() - days * DAY_SECONDS:
                yield path


def _delete(paths: Iterable[Path]) -> int:
    doomed = list(paths)
    for path in doomed:
        path.unlink(missing_ok=True)
    return len(doomed)


_KINDS: dict[str, Callable[[Workspace, datetime], int]] = {
    "event_logs": _event_logs,
    "snapshots": prune_snapshots,
    "job_runs": lambda workspace, now: len(expire_runs(workspace, now)),
    "workflow_runs": _workflow_runs,
    "scratch_files": _scratch_files,
    "background_logs": expire_background,
    "unsent_messages": _unsent_messages,
    "removed_sessions": REMOVED_SESSIONS.expire,
    "removed_files": REMOVED_FILES.expire,
    "removed_skills": REMOVED_SKILLS.expire,
    "checkpoints": lambda workspace, _: expire_checkpoints(workspace),
    "leftovers": _leftovers,
}
