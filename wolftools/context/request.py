"""A request in its checked form, whoever wrote it."""

from typing import Any

from wolftools.context.attachments import read_attachment
from wolftools.context.macros import expand_macro
from wolftools.sessions.session import DEFAULT_SESSION
from wolftools.workspace import limits
from wolftools.workspace.errors import InputError
from wolftools.workspace.jsontext import Json
from wolftools.workspace.names import encode_name
from wolftools.workspace.paths import Workspace
from wolftools.workspace.queue import current_cause
from wolftools.workspace.scope import check_scope, guest_session
from wolftools.workspace.text import byte_length

_KINDS = {str: "a string", bool: "true or false", list: "a list", dict: "an object"}


def field(record: Json, name: str, kind: type, default: Any = None) -> Any:
    """One field of a record, which is required unless it has a default."""
    value = default if record.get(name) is None else record[name]
    if not isinstance(value, kind):
        raise InputError(f'a {record.get("type")} record needs "{name}" to be {_KINDS[kind]}; see wolf-records(5)')
    return value


def session_name(record: Json) -> str:
    if field(record, "guest", bool, False):
        return guest_session(check_scope(record.get("scope")))
    name: str = field(record, "session", str, DEFAULT_SESSION)
    encode_name(name)
    if name.startswith("guest:"):  # The owner's memory would ride into a history that the guest is shown.
        raise InputError(f"{name} is a guest's session; give --guest and its scope, or choose another")
    return name


def checked_request(workspace: Workspace, record: Json) -> Json:
    """The request's fields of any record: attachments read, a macro expanded, keys masked."""
    message = field(record, "message", str)
    limits.check_size("the message", byte_length(message), limits.MESSAGE_BYTES, "pipe it in after a short message")
    guest = field(record, "guest", bool, False)
    if record["type"] == "request" and not guest and not field(record, "literal", bool, False):
        message = expand_macro(workspace, message)
    attachments = [read_attachment(given) for given in field(record, "attachments", list, [])]
    request = {
        "workspace": str(workspace.root),
        "session": session_name(record),
        "message": workspace.secrets.redact(message),
        "attachments": workspace.secrets.redact(attachments),
        "scope": check_scope(record.get("scope")),
        "guest": guest,
    }
    flags = {name: True for name in ("outside", "new") if field(record, name, bool, False)}
    if current_cause().outside:  # This process works for a workflow that an outside event started.
        flags["outside"] = True
    return request | flags | ({"meta": record["meta"]} if "meta" in record else {})
