"""Turning queued events into runs, and clearing away what is old."""

import os
import time
from contextlib import suppress
from pathlib import Path

from wolftools.automation.flows.runlog import RunLog
from wolftools.workspace import queue
from wolftools.workspace.bindings import list_workflows
from wolftools.workspace.errors import InputError, warn
from wolftools.workspace.events import Events
from wolftools.workspace.files import check_version, read_json
from wolftools.workspace.jsontext import Json
from wolftools.workspace.paths import Workspace
from wolftools.workspace.queue import Spool, entries
from wolftools.workspace.shapes import Shape, misfit

DAY_SECONDS = 86400
KEEP_RUNS_DAYS = 30
KEEP_KEYS_DAYS = 90

_EVENT: Shape = {"event": str, "data": dict, "chain": list, "origin": str, "lane": str | None}


def accept_events(workspace: Workspace) -> list[RunLog]:
    """Empty the queue. An event leaves it only once each of its runs is on disk."""
    spool = Spool(workspace)
    paths = [spool.queue / name for name in entries(spool.queue) if name != spool.bell.name]
    waiting = read_in_order(workspace, paths, _EVENT)
    workflows = list_workflows(workspace) if waiting else []
    runs = []
    for path, event in waiting:
        if not queue.was_seen(workspace, path):
            names = [workflow.name for workflow in workflows if workflow.wants(event["event"], event["data"])]
            Events(workspace).emit("flow.event", event=event["event"], id=event.get("id"), workflows=names)
            for name in names:
                runs.append(RunLog(workspace, f"{event['serial']}-{name}"))
                runs[-1].create(name, event)
        queue.retire(workspace, path)
    return runs


def read_in_order(workspace: Workspace, paths: list[Path], shape: Shape) -> list[tuple[Path, Json]]:
    """Files of the spool, the oldest first. One that cannot be used is set aside, so that it blocks nothing."""
    found = []
    for path in paths:
        try:
            stored = read_json(path) if path.is_file() else {}
            check_version(stored, queue.VERSION, path)
            if misfit(stored, shape) or not str(stored.get("serial", "")).isalnum():
                raise InputError(f"{path}: not written by wolf-flow emit or wolf-send; use those")
            found.append((path, stored))
        except InputError as error:
            with suppress(FileNotFoundError):
                warn(f"{error} (moved to {set_aside(workspace, path)})")
    return sorted(found, key=lambda item: str(item[1]["serial"]))


def set_aside(workspace: Workspace, path: Path) -> Path:
    folder = Spool(workspace).refused
    folder.mkdir(exist_ok=True)
    return path.replace(folder / path.name)


def unfinished_runs(workspace: Workspace, *, but: set[str]) -> list[RunLog]:
    runs = []
    for run_id in sorted(set(entries(Spool(workspace).running)) - but):
        run = RunLog(workspace, run_id)
        if run.start and not run.ending:
            runs.append(run)
        else:
            run.marker.unlink()
    return runs


def clear_old(workspace: Workspace) -> None:
    """At most once a day."""
    spool = Spool(workspace)
    stamp = spool.seen / ".cleared"
    if stamp.exists() and abs(time.time() - stamp.stat().st_mtime) < DAY_SECONDS:
        return
    unfinished = set(entries(spool.running))
    logs = [path for path in workspace.runs.glob("*-*.jsonl") if path.stem not in unfinished]
    for paths, days in ((logs, KEEP_RUNS_DAYS), (list(spool.seen.glob("key-*")), KEEP_KEYS_DAYS)):
        for path in paths:
            if time.time() - os.stat(path).st_mtime > days * DAY_SECONDS:
                path.unlink()
    spool.seen.mkdir(parents=True, exist_ok=True)
    stamp.touch()
