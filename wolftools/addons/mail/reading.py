"""Searching and reading the mailboxes that the config names, as text for the model."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from os.path import expanduser

from wolftools.addons.mail import MAIN, Account, account_called, reading_accounts
from wolftools.addons.mail.folder import FLAGGED, HEAD_BYTES, INBOX, Folder, Found, OutOfTime, Query
from wolftools.addons.mail.maildir import Maildir
from wolftools.addons.mail.message import MAIL_BYTES, Mail
from wolftools.api import Workspace
from wolftools.base import limits
from wolftools.base.documents.mime import SHOWN_HEADERS, Attachment, as_text
from wolftools.base.documents.reading import is_packed, read_document
from wolftools.base.errors import InputError, WolfError, from_os_error
from wolftools.base.text import clip

PREVIEW_CHARACTERS = 200


@dataclass
class _Search:
    """What one account gave."""

    account: Account
    folder: str
    found: list[tuple[float, str]] = field(default_factory=list)  # Each message's time and summary.
    has_more: bool = False
    reached: str = ""  # How far back it had got, if time ran out.
    failure: WolfError | None = None


def open_folder(workspace: Workspace, account: Account, name: str = INBOX) -> AbstractContextManager[Folder]:
    if account.maildir:
        return nullcontext(Maildir(workspace.root / expanduser(account.maildir), name, account.quoted("maildir")))
    if not account.imap:
        fix = f"set {account.quoted('maildir')} or {account.quoted('imap')} in {workspace.config_file}"
        raise InputError("there is no mailbox to read", fix=fix)
    from wolftools.addons.mail.imap import open_imap  # Needs the extra.

    return open_imap(workspace, account, name)


def id_of(account: Account, folder: Folder, key: str) -> str:
    """FOLDER:KEY, and for any account but the main one FOLDER:KEY@ACCOUNT."""
    return f"{folder.name}:{key}" if account.name == MAIN else f"{folder.name}:{key}@{account.name}"


def locate(workspace: Workspace, id: str) -> tuple[Account, str, str]:
    """The account, the folder and the key in an id."""
    folder, _, rest = id.strip().rpartition(":")
    key, _, account = rest.partition("@")
    return account_called(workspace, account or MAIN), folder or INBOX, key


def search(workspace: Workspace, name: str, query: Query, limit: int, account: str = "") -> str:
    """The accounts are searched side by side. One that fails is named first, lest it pass for having no such mail."""
    searches = [_Search(each, name) for each in reading_accounts(workspace, [account] if account else [])]
    if len(searches) == 1:
        _search(workspace, searches[0], query, limit)
        if searches[0].failure:
            raise searches[0].failure
        found = searches[0].found
    else:
        with ThreadPoolExecutor(len(searches)) as pool:
            list(pool.map(lambda each: _search(workspace, each, query, limit), searches))
        found = sorted((one for each in searches for one in each.found), key=lambda one: one[0], reverse=True)
    failures = [f"NOT SEARCHED: the account {each.account.name}: {each.failure}" for each in searches if each.failure]
    if len(failures) == len(searches):
        raise WolfError("\n".join(failures))
    shown = [summary for _, summary in found[:limit]]
    if len(found) > limit or any(each.has_more for each in searches):
        shown.append(f"More messages match than these {limit}; narrow the search, or raise the limit.")
    if reached := max(each.reached for each in searches):
        shown.append(f"Time ran out, and older mail was not searched; to go on, set `before` to {reached}.")
    return "\n\n".join(failures + (shown or [f"No message in {searches[0].folder} matches."]))


def _search(workspace: Workspace, search: _Search, query: Query, limit: int) -> None:
    now = workspace.now()
    try:
        with open_folder(workspace, search.account, search.folder) as folder:
            search.folder = folder.name
            for found in folder.search(query):
                if len(search.found) == limit:
                    search.has_more = True
                    break
                moment = min(found.head.date or now, now)  # Spam is dated ahead.
                search.found.append((moment.timestamp(), _summary(workspace, search.account, folder, found)))
    except OutOfTime as stop:
        search.reached = f"{stop.reached.astimezone(workspace.timezone):%Y-%m-%dT%H:%M:%S}"
    except WolfError as error:
        search.failure = error
    except OSError as error:
        search.failure = from_os_error(error)


def fetch(workspace: Workspace, id: str, *, head_only: bool = False) -> Mail:
    account, name, key = locate(workspace, id)
    with open_folder(workspace, account, name) as folder:
        data = folder.read(key, HEAD_BYTES if head_only else MAIL_BYTES + 1)
    if data is None:
        raise InputError(f"there is no message {id[:80]!r}, or it has moved", fix="mail_search gives the ids")
    limits.check_size(f"the message {id}", len(data), MAIL_BYTES, "open it in a mail program")
    return Mail(data)


def describe(workspace: Workspace, mail: Mail) -> str:
    lines = [f"{name}: {mail.header(name)}" for name in SHOWN_HEADERS if mail.header(name)]
    lines.append(f"Date: {_when(workspace, mail)}")
    for number, file in enumerate(mail.attachments, 1):
        lines.append(f"Attachment {number}: {file.name} ({file.media_type}, {len(file.data):,} bytes)")
    return "\n".join([*lines, "", mail.text or "(no text)"])


def attachment_text(file: Attachment) -> str:
    if file.charset and file.media_type.startswith("text/") and not is_packed(file.data):
        return read_document(file.name, as_text(file.data, file.charset).encode("utf-16", "replace")).with_flaw
    return read_document(file.name, file.data).with_flaw


def _summary(workspace: Workspace, account: Account, folder: Folder, found: Found) -> str:
    text = Mail(folder.read(found.key, HEAD_BYTES) or b"").text
    marks = {"unread": found.unread, "flagged": FLAGGED in found.flags, "list": found.head.is_from_a_list}
    mark = "".join(f" | {name}" for name, applies in marks.items() if applies)
    lines = [f"id {id_of(account, folder, found.key)} | {_when(workspace, found.head)}{mark}"]
    lines += [f"{name}: {found.head.header(name)}" for name in ("From", "Subject")]
    lines += [f"{name}: {found.head.header(name)}" for name in ("To", "Cc", "List-Id") if found.head.header(name)]
    if text:
        lines.append(f"Starts: {' '.join(text.split())}")
    return "\n".join(clip(line, PREVIEW_CHARACTERS) for line in lines)


def _when(workspace: Workspace, mail: Mail) -> str:
    return f"{mail.date.astimezone(workspace.timezone):%a %Y-%m-%d %H:%M}" if mail.date else "undated"
