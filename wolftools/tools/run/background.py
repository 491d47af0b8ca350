"""Commands that outlive their call. Each has a keeper, which holds it to its limits; see keeper.py.

The keeper holds the lock of the command's folder in `store/background/`, and stops when a file there asks it to. So
no process number is ever trusted.
"""

import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from wolftools.base.child import PYTHON
from wolftools.base.control import POLL_SECONDS
from wolftools.base.errors import InputError, LimitError, WolfError, warn
from wolftools.base.jsontext import Json
from wolftools.base.limits import MEGABYTE
from wolftools.base.locks import is_held, locked, take
from wolftools.base.state import State, load_cache, save_state
from wolftools.records.pipe import new_record
from wolftools.sessions.awaited import Awaited, await_command
from wolftools.tools.run.call import Call
from wolftools.workspace.masks import Masks
from wolftools.workspace.paths import Workspace

MAX_RUNNING = 8
MAX_SECONDS = 24 * 3600
MAX_LOG_BYTES = 4 * MEGABYTE
KEPT_SECONDS = 7 * 24 * 3600
STOP_SECONDS = 15
SHOWN_CHARACTERS = 4000


class Command(State):
    command: str
    cwd: str
    started: str
    seconds: float
    status: str = "running"
    reason: str = ""
    turn_id: str | None = None
    outside: bool = False  # Its output may hold text from outside.


def start(
    workspace: Workspace, argv: list[str], cwd: Path, environment: dict[str, str], seconds: float, call: Call
) -> str:
    """`argv` ends with the command. Returns what to tell the model."""
    from wolftools.tools.gate.shell_reach import may_use_network  # Listing needs none of the gate.

    outside = call.tainted or (call.approved and may_use_network(argv[-1]))
    id, seconds = os.urandom(4).hex(), min(seconds or MAX_SECONDS, MAX_SECONDS)
    folder, log = _folder(workspace, id), _log(workspace, id)
    with locked(workspace.lock_file("background")):
        expire_background(workspace, workspace.now())
        if sum(record["status"] == "running" for record in list_background(workspace)) >= MAX_RUNNING:
            raise LimitError(f"{MAX_RUNNING} background commands are running; end one with background_stop")
        folder.mkdir(parents=True)
        log.parent.mkdir(exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
        try:
            take(lock)
            noted = Command(argv[-1], str(cwd), workspace.now().isoformat(timespec="seconds"), seconds)
            noted.turn_id, noted.outside = call.turn_id, outside
            save_state(folder / "command.json", noted, mode=0o600)
            # A job has no later turn, but a scheduled task that runs in a conversation has.
            is_job = call.job_folder and ("job" in call.scope or call.session == f"job:{call.job_folder.name}")
            if call.session and call.turn_id and not (call.guest or is_job):
                group = Awaited(call.session, call.turn_id, call.cwd, call.scope, call.allow, outside, command=id)
                await_command(workspace, group)
            with open(log, "xb") as file:
                streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
                keeper = [*PYTHON, "wolftools.tools.run.keeper", str(folder), *argv]
                process = subprocess.Popen(
                    keeper, cwd=cwd, env=environment, start_new_session=True, pass_fds=[lock], **streams
                )
        finally:
            os.close(lock)
    return (
        f"started as process group {process.pid}; its output goes to {log}\n"
        f"It is ended after {seconds:g} seconds or {MAX_LOG_BYTES // MEGABYTE} MB of output. "
        f'Through call_tool, background_wait waits for it and background_stop ends it; each takes {{"id": "{id}"}}'
    )


def list_background(workspace: Workspace) -> list[Json]:
    """`background` records, oldest first."""
    records = (
        find_background(workspace, path.parent.name) for path in workspace.store.glob("background/*/command.json")
    )
    return sorted(filter(None, records), key=lambda record: record["started"])


def describe(record: Json) -> str:
    ending = f"{record['status']} ({record['reason']})" if record["reason"] else record["status"]
    started = record["started"][:16].replace("T", " ")
    return f"{record['id']}  {started}  {ending}  {record['command'][:200]!r}\n  {record['log']}"


def with_output(workspace: Workspace, record: Json) -> str:
    """Its description, and the end of its log."""
    log, output = Path(record["log"]), ""
    # Commands can write in scratch/, so the log may have become a link or a pipe.
    with suppress(OSError), open(os.open(log, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        output = (file.read(2 * MAX_LOG_BYTES) or b"").decode(errors="replace")
    output = Masks(workspace, Path(record["cwd"])).hide(output)
    return f"{describe(record)}\n{output[-SHOWN_CHARACTERS:]}".rstrip()


def existing(workspace: Workspace, id: str) -> Json:
    if not re.fullmatch(r"[0-9a-f]{8}", id) or not (record := find_background(workspace, id)):
        raise InputError(f"there is no background command {id[:40]!r}; see: wolf-tool background")
    return record


def stop(workspace: Workspace, id: str) -> Json:
    """End a command and all that it started. One that has ended is only reported."""
    record = existing(workspace, id)
    folder, deadline = _folder(workspace, id), time.monotonic() + STOP_SECONDS
    (folder / "stop").touch()
    while is_held(folder):
        if time.monotonic() > deadline:
            raise WolfError(f"{id} has been asked to stop, and has not yet; see: wolf-tool background")
        time.sleep(POLL_SECONDS)
    return find_background(workspace, id) or record


def stop_those_of(workspace: Workspace, turn_id: str) -> None:
    for record in list_background(workspace):
        if record["turn_id"] == turn_id and record["status"] == "running":
            stop(workspace, record["id"])
            warn(f"stopped the turn's background command {record['command'][:200]!r}")


def stop_those_of_run(workspace: Workspace, run_id: str) -> None:
    for record in list_background(workspace):
        if (record["turn_id"] or "").startswith(f"turn-{run_id}-") and record["status"] == "running":
            stop(workspace, record["id"])


def expire_background(workspace: Workspace, now: datetime) -> int:
    """Remove the records and logs of commands that ended long ago, and count the logs."""
    oldest, removed = now.timestamp() - KEPT_SECONDS, 0
    ids = {path.name for path in workspace.store.glob("background/*")}
    for id in ids | {path.stem.removeprefix("background-") for path in workspace.scratch.glob("background-*.log")}:
        folder, log = _folder(workspace, id), _log(workspace, id)
        with suppress(OSError):
            if (folder if folder.exists() else log).lstat().st_mtime < oldest and not is_held(folder):
                shutil.rmtree(folder, ignore_errors=True)
                log.unlink()
                removed += 1
    return removed


def find_background(workspace: Workspace, id: str) -> Json | None:
    alive = is_held(_folder(workspace, id))  # First, since a keeper notes the ending before it lets go.
    if not (noted := load_cache(_folder(workspace, id) / "command.json", Command)):
        return None
    if noted.status == "running" and not alive:
        noted.status, noted.reason = "interrupted", "it was killed, or the machine restarted"
    fields = {name: getattr(noted, name) for name in noted.__struct_fields__}
    return workspace.secrets.redact(new_record("background", id=id, **fields, log=str(_log(workspace, id))))


def _folder(workspace: Workspace, id: str) -> Path:
    return workspace.store / "background" / id


def _log(workspace: Workspace, id: str) -> Path:
    return workspace.scratch / f"background-{id}.log"
