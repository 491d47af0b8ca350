"""Addressing messages and putting them in the outbox, where they stay until a channel has taken them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Required

from wolftools.base import limits
from wolftools.base.errors import InputError, WolfError, warn, warnings_to
from wolftools.base.files import read_bytes, write_file
from wolftools.base.jsontext import Json
from wolftools.base.names import random_id
from wolftools.base.text import byte_length, clip, fenced
from wolftools.records.pipe import new_record
from wolftools.sessions.incoming import add_notice
from wolftools.sessions.session import Session
from wolftools.tools.approvals import list_pending
from wolftools.tools.caller import describe
from wolftools.workspace import queue
from wolftools.workspace.bindings import enabled_integrations, integration_files
from wolftools.workspace.paths import Spool, Workspace, entries

FILES = "store/outbox-files"
EVERY_CHAT = "*"  # Among `known_to`, it keeps a message out of the history of wherever it goes.
WARNINGS_SHOWN, WARNING_CHARACTERS = 5, 500


class Message(queue.Queued, total=False):
    text: Required[str]
    time: str | None
    to: str | None
    files: list[str] | None
    approval: str | None
    outside: bool
    known_to: list[str]
    error: str | None  # Why the last try failed.
    sent: int  # How many of its pieces have gone.
    pause: tuple[float, float]  # When the channel asked for one, and for how many seconds.
    retry: tuple[float, float]  # When the last try failed, and for how many seconds a timer leaves it alone.
    newest: str  # The last message for this destination at that time.
    read: bool  # The owner has seen it in the inbox.
    task: str | None  # The scheduled entry, job or workflow that it comes from.
    verbatim: bool  # A command's output, which is no markdown.


def send(
    workspace: Workspace,
    text: str,
    *,
    to: str | None = None,
    session: str | None = None,
    key: str | None = None,
    files: Sequence[Path] = (),
    approval: str | None = None,
    outside: bool = False,
    known_to: Sequence[str] = (),
    task: str | None = None,
    verbatim: bool = False,
) -> Json | None:
    """Queue a message and return its record, or None if the key has been used before.

    It goes to `to`, or else to the chat that `session` is tagged with, or else to the owner's channel.
    It joins the history of where it goes, unless that chat or session:NAME is among `known_to`.
    """
    if not text.strip() and not files:
        raise InputError("the message is empty; give some text")
    limits.check_size("the message", byte_length(text), limits.MESSAGE_BYTES, "send it as a file")
    to = check_destination(workspace, to or (f"session:{session}" if session else "owner"))
    if key and queue.is_taken(workspace, Spool(workspace).outbox, queue.message_name(key)):
        return None
    destination = _resolve(workspace, to)
    contents = {f"{FILES}/{random_id()}/{path.name}": read_bytes(path) for path in files}
    for name, content in contents.items():
        write_file(workspace.root / name, content)
    if to.startswith("session:") and to not in known_to:
        # First, since the key is spent once the message is queued.
        said = as_said({"text": text, "files": list(contents)})
        is_outside = outside or queue.current_cause().outside
        name = queue.message_name(key) if key else random_id()
        add_notice(Session(workspace, to.removeprefix("session:")), name, said, outside=is_outside)
        known_to = [*known_to, to]
    fields = {"to": destination, "files": list(contents), "approval": approval, "known_to": list(known_to)}
    return queue.post(workspace, text, key=key, outside=outside, task=task, verbatim=verbatim, **fields)


def message_record(workspace: Workspace, message: Message, status: str, error: str | None) -> Json:
    files = [str(workspace.root / name) for name in message.get("files") or []]
    about = {"id": message["serial"], "time": message.get("time") or "", "to": message.get("to") or "owner"}
    origin = {"task": message.get("task"), "verbatim": message.get("verbatim", False)}
    return new_record("message", **about, **origin, text=message["text"], files=files, status=status, error=error)


def messages_in(folder: Path) -> Iterator[tuple[Path, Message]]:
    """Those that can be read. Looking moves nothing."""
    for path in (folder / name for name in entries(folder) if name.endswith(".json")):
        try:
            message = queue.read_queued(path, Message)
        except WolfError as error:
            # It may have been sent just now, and what lies elsewhere was reported when it was set aside.
            if path.exists() and folder.name == "outbox":
                warn(str(error))
            continue
        yield path, message


def as_said(message: Mapping[str, Any]) -> str:
    """A queued message as its conversation will remember it."""
    files = (f"[sent the file {Path(name).name}]" for name in message.get("files") or [])
    return "\n".join([message["text"], *files]).strip()


def send_reply(workspace: Workspace, reply: Json, *, to: str | None = None, task: str | None = None) -> None:
    """Queue a turn's reply, and a question for each approval that it waits for. Repeats are dropped."""
    session, waiting = reply.get("session"), reply.get("pending") or []
    guest = bool(reply.get("guest")) or str(session).startswith("guest:")
    marks: Json = {
        "outside": guest or bool(reply.get("outside")),
        "known_to": [f"session:{session}"] if session else [],
        "task": task,
    }
    if text := _reply_text(reply, guest):
        key = " ".join(["reply", str(reply.get("turn_id")), str(reply.get("status")), *waiting])
        send(workspace, text, to=to, session=session, key=key, **marks)
    if not waiting:
        return
    for approval, question in _questions(workspace, waiting).items():
        where = "owner" if guest else to
        send(workspace, question, to=where, session=session, key=f"approval {approval}", approval=approval, **marks)


@contextmanager
def warnings_to_owner(
    workspace: Workspace, *, guest: bool, chat: str | None = None, said: Sequence[str] = ()
) -> Iterator[None]:
    """Send the owner the warnings of a turn that has no screen, in their private `chat` or else on their channel.

    They name files and limits, so they never follow a session's tags, which may lead to a guest.
    """
    warnings: list[str] = []
    try:
        with warnings_to(warnings.append):
            yield
    finally:
        unsaid = [warning for warning in workspace.secrets.redact(warnings) if warning not in said]
        with suppress(WolfError, OSError):  # A full disk is a cause of warnings, and must not cost the reply.
            if unsaid and enabled_integrations(workspace):
                _send_warnings(workspace, unsaid, guest, chat)


def _send_warnings(workspace: Workspace, warnings: list[str], guest: bool, chat: str | None) -> None:
    """The same ones go once a day. So do all of guests' together, or a guest could flood the owner."""
    lines = [clip(warning, WARNING_CHARACTERS) for warning in warnings[:WARNINGS_SHOWN]]
    if len(warnings) > WARNINGS_SHOWN:
        lines.append(f"And {len(warnings) - WARNINGS_SHOWN} more.")
    listed, today = fenced("\n".join(lines)), workspace.now().date()
    if guest:
        text, to, key = f"Warning, in a guest's turn:\n{listed}", None, f"guests' warnings {today}"
    else:
        text, to, key = f"Warning:\n{listed}", chat, f"warnings {today} {listed}"
    send(workspace, text, to=to, key=key, outside=True, known_to=[EVERY_CHAT])


def check_destination(workspace: Workspace, to: str) -> str:
    """Accept `owner`, `session:NAME`, `INTEGRATION` or `INTEGRATION:ADDRESS`."""
    name, colon, address = to.strip().partition(":")
    names = {name.lower(): name for name in ("owner", "session", *integration_files(workspace))}
    name = names.get(name.lower(), "")
    if not name or (name == "session" and not address) or (name == "owner" and colon):
        choices = ", ".join(["owner", "session:NAME", *(f"{name}[:ADDRESS]" for name in integration_files(workspace))])
        raise InputError(f"{to!r} is not a destination; use one of {choices}")
    return f"{name}:{address}" if address else name


def _resolve(workspace: Workspace, to: str) -> str | None:
    """None stands for the owner's channel, which is looked up when the message leaves."""
    if not to.startswith("session:"):
        return None if to == "owner" else to
    tags = Session(workspace, to.removeprefix("session:")).tags()
    for name in integration_files(workspace):
        if address := tags.get(f"{name}:chat"):
            return f"{name}:{address}"
    return None


def _questions(workspace: Workspace, ids: list[str]) -> dict[str, str]:
    """The whole call is shown, in a code block so that none of it is taken for formatting."""
    return {
        asked.id: f"May I do this{' for a guest' if asked.caller.guest else ''}?\n{fenced(describe(asked.question))}"
        for asked in list_pending(workspace)
        if asked.id in ids
    }


def _reply_text(reply: Json, guest: bool) -> str:
    text, status = str(reply.get("text") or "").strip(), reply.get("status")
    if status == "ok":
        return text
    if status == "pending":
        note = "Waiting for the owner's approval." if guest else ""
    else:
        # A reason may name files and limits, which are the owner's business.
        note = "Stopped." if guest or not reply.get("reason") else f"Stopped: {reply['reason']}"
    return f"{text}\n\n{note}".strip()
