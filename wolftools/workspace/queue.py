"""Durable events and outgoing messages, one file each. Any layer may add; `wolf-flow dispatch` drains."""

import json
import os
import re
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, TypeVar, cast

from wolftools.base import limits
from wolftools.base.errors import InputError, warn
from wolftools.base.files import read_json, write_file
from wolftools.base.jsontext import Json, to_json
from wolftools.base.settings import check_version
from wolftools.base.state import checked
from wolftools.base.text import byte_length
from wolftools.records.pipe import new_record
from wolftools.workspace.bindings import enabled_integrations, list_workflows
from wolftools.workspace.paths import Spool, Workspace

VERSION = 1
CAUSE_VARIABLE = "WOLF_FLOW_CAUSE"


class Queued(TypedDict):
    """A file of the spool. It may hold further fields, which are kept."""

    serial: str


Q = TypeVar("Q", bound=Queued)


class Cause(NamedTuple):
    """The workflows that led to this process. It travels in the environment, so children inherit it."""

    origin: str | None = None  # The serial of the event that started it all.
    chain: tuple[str, ...] = ()
    outside: bool = False

    def encode(self) -> str:
        return json.dumps([self.origin, self.chain, self.outside])


def current_cause() -> Cause:
    with suppress(KeyError, ValueError, TypeError):
        origin, chain, outside = json.loads(os.environ[CAUSE_VARIABLE])
        return Cause(str(origin), tuple(map(str, chain)), bool(outside))
    return Cause()


def emit(
    workspace: Workspace,
    event: str,
    data: Json,
    *,
    key: str | None = None,
    outside: bool = False,
    lane: str | None = None,
) -> Json | None:
    """Queue an event and return its record, or None if this type of event has had this key before.

    `outside` taints the turns that the event causes. A workflow takes the events of one `lane` in order.
    """
    if not re.fullmatch(r"\w[\w.:-]{0,99}", event):
        raise InputError(f"{event[:80]!r} cannot name an event; use dotted words, as in backup.failed")
    limits.check_size("the event", byte_length(to_json(data)), limits.ATTACHMENT_BYTES, "pass a file's path instead")
    cause, stamp = current_cause(), _stamp(workspace)
    record = new_record("event", event=event, id=key or stamp["serial"], **stamp, data=workspace.secrets.redact(data))
    record |= {"outside": outside or cause.outside, "lane": lane}
    record |= {"origin": cause.origin or stamp["serial"], "chain": list(cause.chain)}
    return (
        record if _put(workspace, Spool(workspace).queue, record, key and _keyed_name(f"event {event} {key}")) else None
    )


def announce(workspace: Workspace, event: str, data: Json, *, key: str | None = None) -> None:
    """Queue an event of a turn's lifecycle, if any workflow wants it."""
    if any(workflow.wants(event, data) for workflow in list_workflows(workspace)):
        emit(workspace, event, data, key=key, outside=bool(data.get("outside") or data.get("guest")))


def post(workspace: Workspace, text: str, *, key: str | None, outside: bool, **fields: Any) -> Json | None:
    """Put a message in the outbox and return its record, or None if the key has been used before."""
    stamp = _stamp(workspace)
    record = new_record("message", id=stamp["serial"], **stamp, text=workspace.secrets.redact(text), **fields)
    cause = current_cause()
    record["outside"] = outside or cause.outside
    record["task"] = workspace.secrets.redact(fields.get("task") or (cause.chain[-1] if cause.chain else None))
    spool = Spool(workspace)
    if not _put(workspace, spool.outbox, record, key and message_name(key)):
        return None
    if enabled_integrations(workspace):
        spool.queue.mkdir(exist_ok=True)
        spool.bell.touch()
    return record


def tell_owner(workspace: Workspace, text: str, *, key: str, outside: bool = False, **fields: Any) -> None:
    """Leave a message for the owner, once per key. Nothing is sent from here."""
    post(workspace, text, key=key, outside=outside, **fields)


def read_queued(path: Path, kind: type[Q]) -> Q:
    stored = read_json(path) if path.is_file() else {}
    check_version(stored, VERSION, path)
    remedy = "not written by wolf-flow emit or wolf-send; use those"
    if not checked(stored, kind, path, remedy)["serial"].isalnum():
        raise InputError(f"{path}: {remedy}")
    return cast(Q, stored)


def read_in_order(workspace: Workspace, paths: list[Path], kind: type[Q]) -> list[tuple[Path, Q]]:
    """Files of the spool, the oldest first. One that cannot be used is set aside, so that it blocks nothing."""
    found = []
    for path in paths:
        try:
            found.append((path, read_queued(path, kind)))
        except InputError as error:
            with suppress(FileNotFoundError):
                warn(f"{error} (moved to {set_aside(workspace, path)})")
    return sorted(found, key=lambda item: item[1]["serial"])


def set_aside(workspace: Workspace, path: Path) -> Path:
    folder = Spool(workspace).refused
    folder.mkdir(exist_ok=True)
    return path.replace(folder / path.name)


def was_seen(workspace: Workspace, path: Path) -> bool:
    return (Spool(workspace).seen / path.stem).exists()


def retire(workspace: Workspace, path: Path, *, keep_in: Path | None = None) -> None:
    """Remove an event or a message that has been dealt with, and remember its key."""
    if path.name.startswith("key-"):
        write_file(Spool(workspace).seen / path.stem, "")
    if keep_in:
        keep_in.mkdir(exist_ok=True)
        path.replace(keep_in / path.name)
    path.unlink(missing_ok=True)


def _stamp(workspace: Workspace) -> Json:
    serial = f"{time.time_ns() // 1000:x}{os.urandom(2).hex()}"  # Sorts by age.
    return {"time": workspace.now().isoformat(timespec="milliseconds"), "serial": serial, "version": VERSION}


def message_name(key: str) -> str:
    """What the file of a message with this key is called."""
    return _keyed_name(f"message {key}")


def is_taken(workspace: Workspace, folder: Path, name: str) -> bool:
    """Whether an event or a message of this name waits in `folder`, was refused, or has been dealt with."""
    path = folder / f"{name}.json"
    return path.exists() or (Spool(workspace).refused / path.name).exists() or was_seen(workspace, path)


def _keyed_name(key: str) -> str:
    return "key-" + sha256(key.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def _put(workspace: Workspace, folder: Path, record: Json, name: str | None) -> bool:
    """A key names the file, so a repeat that races past this check is still dropped by the reader."""
    if name and is_taken(workspace, folder, name):
        return False
    write_file(folder / f"{name or record['serial']}.json", to_json(record) + "\n")
    return True
