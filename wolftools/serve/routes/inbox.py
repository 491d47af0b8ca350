"""What waits for the owner, and the pulse by which an open page learns that something has changed."""

from zlib import crc32

from msgspec import Struct

from wolftools.agent import inbox
from wolftools.base.jsontext import Json
from wolftools.records.pipe import new_record
from wolftools.serve.exchange import ApiRequest
from wolftools.serve.routes.conversations import marks
from wolftools.sessions.incoming import SteeringQueue
from wolftools.sessions.session import Session
from wolftools.workspace.paths import entries, file_stamp
from wolftools.workspace.waiting import count_waiting


class Reading(Struct):
    ids: list[str]


def waiting(call: ApiRequest) -> list[Json]:
    return inbox.waiting(call.workspace)


def already_read(call: ApiRequest) -> list[Json]:
    return inbox.already_read(call.workspace)[::-1][: call.limit()]


def mark_read(call: ApiRequest) -> Json:
    return new_record("inbox", read=inbox.mark_read(call.workspace, call.body_as(Reading).ids))


def pulse(call: ApiRequest) -> Json:
    """A page asks this every second, so it reads no log."""
    workspace = call.workspace
    messages, approvals = count_waiting(str(workspace.root))
    logs = [(name, file_stamp(workspace.conversations / name)) for name in sorted(entries(workspace.conversations))]
    asked = sorted(entries(workspace.store / "approvals/pending"))
    stamp = crc32(ascii([logs, asked, marks(workspace), [turn.id for turn in call.turns.under_way()]]).encode())
    record = new_record("pulse", messages=messages, approvals=approvals, stamp=f"{stamp:08x}")
    if name := call.query("session"):
        session = Session(workspace, name)
        record |= {"session": name, "busy": session.is_busy(), "steers": SteeringQueue(session).unread()}
    return record
