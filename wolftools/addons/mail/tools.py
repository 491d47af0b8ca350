"""The `mail` capability."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from email.message import EmailMessage
from pathlib import Path
from typing import Any

from wolftools.addons.mail import Account, filing, reading, reading_accounts, sending, sending_account
from wolftools.addons.mail.folder import INBOX, Query
from wolftools.api import ToolError, Workspace, current_call
from wolftools.base import limits
from wolftools.base.errors import WolfError
from wolftools.base.files import image_type, read_bytes
from wolftools.base.jsontext import to_json

__all__ = [
    "mail_draft",
    "mail_read",
    "mail_search",
    "mail_send",
    "mail_update",
    "preview_send",
    "preview_update",
    "send_preconditions",
    "update_asks",
]

MAX_RESULTS = 100
MAX_WORDS = 20
ATTACHED_BYTES = 25 * limits.MEGABYTE


def mail_search(
    query: str = "",
    sender: str = "",
    subject: str = "",
    unread: bool = False,
    after: str = "",
    before: str = "",
    folder: str = "",
    limit: int = 20,
    account: str = "",
) -> str:
    workspace = Workspace(current_call().workspace)
    now = workspace.now(os.environ.get("WOLF_NOW") or None)
    start, end = (workspace.moment(text, now) if text else None for text in (after, before))
    wanted = Query(_words(query), _words(sender), _words(subject), unread, start, end)
    return reading.search(workspace, folder or INBOX, wanted, min(max(limit, 1), MAX_RESULTS), account)


def mail_read(id: str, attachment: int = 0) -> str:
    workspace = Workspace(current_call().workspace)
    mail = reading.fetch(workspace, id)
    if not attachment:
        return reading.describe(workspace, mail)
    if not 0 < attachment <= len(mail.attachments):
        raise ToolError(f"there is no attachment {attachment}; the message has {len(mail.attachments)}")
    file = mail.attachments[attachment - 1]
    if kind := image_type(file.data):
        limits.check_size(file.name, len(file.data), limits.IMAGE_BYTES, "open it in a mail program")
        current_call().attach_image(kind, file.data)
        return f"{file.name} is the image that follows."
    return reading.attachment_text(file)


def mail_update(ids: list[str], action: str, folder: str = "") -> str:
    workspace = Workspace(current_call().workspace)
    batches = filing.plan(workspace, ids, action, folder)
    for batch in batches:
        if batch.risk and not current_call().approved:
            raise ToolError(f"nothing was changed: {batch.risk}, which the owner must approve", denied=True)
    changed = sum(filing.carry_out(workspace, batch, action) for batch in batches)
    if action not in filing.MOVES:
        return f"Changed {changed} message(s)."
    targets = ", ".join(dict.fromkeys(batch.target for batch in batches))
    return f"Moved {changed} message(s) to {targets or 'no folder'}. They have new ids there."


def update_asks(ids: list[str], action: str, folder: str = "") -> str | None:
    if action not in filing.MOVES:
        return None
    batches = filing.plan(Workspace(current_call().workspace), ids, action, folder)
    return next((batch.risk for batch in batches if batch.risk), None)


def preview_update(ids: list[str], action: str, folder: str = "") -> str:
    lines = []
    for batch in filing.plan(Workspace(current_call().workspace), ids, action, folder):
        what = f"Move to {batch.target}" if batch.target else f"Mark as {action}"
        lines.append(f"{what}, {len(batch.messages)} message(s) of {batch.folder}:")
        lines += [f"  {filing.title_of(found.head)}" for found in batch.messages]
    return "\n".join(lines) or "No message."


def mail_send(
    to: str,
    subject: str,
    body: str,
    cc: str = "",
    in_reply_to: str = "",
    account: str = "",
    attachments: Sequence[str] = (),
) -> str:
    workspace = Workspace(current_call().workspace)
    sender = _sender(workspace, account, in_reply_to)
    message, notes = _compose(workspace, sender, to, subject, body, cc, in_reply_to, attachments)
    refused = sending.send(workspace, sender, message)
    try:
        if sending.wants_sent_copy(sender):
            filing.keep_sent(workspace, sender, message)
    except (WolfError, OSError) as error:  # It has gone, and must not be sent again.
        notes.append(f"No copy was kept in Sent: {error}")
    return " ".join([f"Sent, but not to {', '.join(refused)}." if refused else "Sent.", *notes])


def mail_draft(
    to: str,
    subject: str,
    body: str,
    cc: str = "",
    in_reply_to: str = "",
    account: str = "",
    attachments: Sequence[str] = (),
) -> str:
    workspace = Workspace(current_call().workspace)
    sender = _sender(workspace, account, in_reply_to)
    if not (account or sender.can_read):
        sender = reading_accounts(workspace, [])[0]
    message, notes = _compose(workspace, sender, to, subject, body, cc, in_reply_to, attachments)
    return " ".join([f"Saved in {filing.save_draft(workspace, sender, message)}, and not sent.", *notes])


def preview_send(**arguments: Any) -> str:
    """All of the call, laid out as a message. A mail that could not be sent is not worth a question."""
    workspace = Workspace(current_call().workspace)
    answered, files = arguments.get("in_reply_to", ""), arguments.pop("attachments", [])
    account = _sender(workspace, arguments.get("account", ""), answered)
    to, subject, body, cc = (str(arguments.get(name, "")) for name in ("to", "subject", "body", "cc"))
    _, notes = _compose(workspace, account, to, subject, body, cc, answered, files)
    if account.smtp or not account.sendmail:
        sending.smtp_server(account)
    fields = list(({"from": account.address} | workspace.secrets.redact(arguments)).items())
    fields += [("attachment", f"{path} ({path.stat().st_size:,} bytes)") for path in map(_path, files)]
    fields += [("note", note) for note in notes]
    lines = []
    for name, value in fields:
        if name != "body" and value != "":
            shown = value if str(value).isprintable() else to_json(value)  # Or it could pose as another header.
            lines.append(f"{name.replace('_', '-').title()}: {shown}")
    return "\n".join([*lines, "", body])


def send_preconditions(**arguments: Any) -> dict[str, str]:
    workspace = Workspace(current_call().workspace)
    account = _sender(workspace, arguments.get("account", ""), arguments.get("in_reply_to", ""))
    return {"the account that sends it": f"{account.address} {account.smtp} {account.sendmail}"}


def _compose(
    workspace: Workspace,
    account: Account,
    to: str,
    subject: str,
    body: str,
    cc: str,
    in_reply_to: str,
    attachments: Sequence[str],
) -> tuple[EmailMessage, list[str]]:
    """The message, and a note on each attachment that is not quite its file."""
    answers = filing.answered_head(workspace, in_reply_to) if in_reply_to else None
    message = sending.compose(workspace, account, to, subject, body, cc=cc, answers=answers)
    notes, total = [], 0
    for name in attachments:
        path = _path(name)
        if not path.is_file() or not os.access(path, os.R_OK):
            raise ToolError(f"{path} cannot be attached, as it is no file that can be read")
        total += path.stat().st_size
        limits.check_size("the attachments", total, ATTACHED_BYTES, "send a link to them")
        data = read_bytes(path)
        with suppress(UnicodeDecodeError):
            masked = workspace.secrets.redact(data.decode()).encode()
            if masked != data:
                data = masked
                notes.append(f"Keys are masked in {path.name}.")
        sending.attach(message, Path(name).name, data)
    return message, notes


def _path(name: str) -> Path:
    return Path(os.path.realpath(current_call().cwd / os.path.expanduser(name)))


def _sender(workspace: Workspace, named: str, in_reply_to: str) -> Account:
    """A reply goes from the account that got the message. If that cannot send, no other stands in unasked."""
    if in_reply_to and not named:
        return reading.locate(workspace, in_reply_to)[0]
    return sending_account(workspace, named)


def _words(text: str) -> tuple[str, ...]:
    """Quotes keep a phrase together."""
    found = re.findall(r'"([^"]*)"|(\S+)', text.replace("\0", " "))
    if len(found) > MAX_WORDS or len(text) > 1000:
        raise ToolError(f"search for at most {MAX_WORDS} words, in 1,000 characters")
    return tuple(filter(None, (" ".join((phrase or word).split()) for phrase, word in found)))
