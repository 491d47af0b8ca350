"""Moving and flagging messages and keeping drafts, and taking each back.

A state says where a message is. Its key is only a hint, since a move may change it; its `mark` is what it is known by.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import EmailMessage
from hashlib import sha256
from itertools import groupby

from wolftools.addons.mail import Account, account_called
from wolftools.addons.mail.folder import DELETED, DRAFT, FLAGGED, SEEN, SHARED, Folder, Found, choose_folder
from wolftools.addons.mail.message import MAIL_BYTES, Mail
from wolftools.addons.mail.reading import fetch, id_of, locate, open_folder
from wolftools.api import Action, ToolError, Workspace, latest_actions, undoable
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json
from wolftools.base.text import clip, some_of

MOVES = ("archive", "move", "trash")
FLAGS = {"read": (SEEN, True), "unread": (SEEN, False), "flag": (FLAGGED, True), "unflag": (FLAGGED, False)}
RECENT = 20  # How far back Sent is searched for a copy that the server made.
FOLLOWED = 5000  # How many of our own changes are searched for a message that has moved.

_REVERT = f"{__name__}:revert"
_MARKED = {"read": "as read", "unread": "as unread", "flag": "as flagged", "unflag": "as not flagged"}
# A folder that has to be made gets the first name.
USUAL_NAMES = {
    "archive": ("Archive", "Archives", "Archiv", "Archivo", "Archivio", "Archief", "Arquivo"),
    "drafts": ("Drafts", "Draft", "Entwürfe", "Brouillons", "Borradores", "Bozze", "Concepten", "Rascunhos"),
    "sent": (
        *("Sent", "Sent Items", "Sent Messages", "Sent Mail", "Gesendet", "Gesendete Elemente", "Gesendete Objekte"),
        *("Envoyés", "Éléments envoyés", "Enviados", "Posta inviata", "Verzonden items"),
    ),
    "trash": (
        *("Trash", "Deleted Items", "Deleted Messages", "Deleted", "Bin", "Papierkorb", "Gelöscht"),
        *("Gelöschte Elemente", "Corbeille", "Éléments supprimés", "Papelera", "Cestino", "Prullenbak", "Lixeira"),
    ),
    "junk": (
        *("Junk", "Spam", "Junk Email", "Junk E-mail", "Junk-E-Mail", "Junk Mail", "Bulk", "Bulk Mail"),
        *("Spamverdacht", "Courrier indésirable", "Correo no deseado", "Posta indesiderata"),
    ),
}


@dataclass
class Batch:
    """The messages of one folder that a call names."""

    account: Account
    folder: str
    messages: list[Found]
    target: str = ""
    risk: str | None = None


def plan(workspace: Workspace, ids: list[str], action: str, target: str) -> list[Batch]:
    """Changes nothing, and refuses the whole call if any message or folder is missing."""
    if action not in (*MOVES, *FLAGS) or bool(target) != (action == "move"):
        raise ToolError(f"`action` is one of {', '.join((*MOVES, *FLAGS))}; `folder` goes with move, and only with it")
    wanted: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for id in ids:
        account, name, key = locate(workspace, id)
        wanted[account.name, name][key] = id
    batches = []
    for (account_name, name), id_of_key in wanted.items():
        account = account_called(workspace, account_name)
        with open_folder(workspace, account, name) as folder:
            batch = Batch(account, folder.name, list(folder.heads(id_of_key)))
            if gone := id_of_key.keys() - {found.key for found in batch.messages}:
                missing = some_of(sorted(id_of_key[key] for key in gone))
                raise ToolError(f"nothing was changed: there is no message {missing}; mail_search gives the ids")
            if action in MOVES:
                batch.target = _target(account, folder, action, target)
                batch.risk = risk_of_moving(account, folder, batch.target)
        batches.append(batch)
    return batches


def _target(account: Account, folder: Folder, action: str, wanted: str) -> str:
    if action != "move":
        return special_folder(account, folder, action)
    names = folder.names()
    if wanted.lower() in USUAL_NAMES and wanted.casefold() not in map(str.casefold, names):
        return special_folder(account, folder, wanted.lower())
    return choose_folder(wanted, names)


def carry_out(workspace: Workspace, batch: Batch, action: str) -> int:
    """Returns how many messages had to change."""
    with open_folder(workspace, batch.account, batch.folder) as folder:
        actions = list(_moves(batch, folder) if action in MOVES else _flaggings(batch, action))
        if not actions:
            return 0
        keys = [each.before["key"] for each in actions]
        with undoable(_REVERT, actions):
            if action in MOVES:
                folder.move(keys, folder.open(batch.target, create=True).name)
            else:
                folder.set_flag(keys, *FLAGS[action])
    return len(actions)


def answered_head(workspace: Workspace, id: str) -> Mail:
    """A reply may wait for approval while we file the message that it answers, which changes that one's id."""
    try:
        return fetch(workspace, id, head_only=True)
    except InputError:
        if moved := _id_after_filing(workspace, id):
            return fetch(workspace, moved, head_only=True)
        raise


def _id_after_filing(workspace: Workspace, id: str) -> str | None:
    account, name, key = locate(workspace, id)
    actions = latest_actions(workspace, _REVERT, FOLLOWED)
    moves = [each for each in actions if (each.before["kind"], each.before["account"]) == ("place", account.name)]
    marks = {each.before["mark"] for each in moves if (each.before["folder"], each.before["key"]) == (name, key)}
    state = next((each.after for each in moves if each.after["mark"] in marks), None)
    if not state:
        return None
    with open_folder(workspace, account, state["folder"]) as folder:
        (found,) = _find(folder, [state])
        return id_of(account, folder, found) if found else None


def title_of(head: Mail) -> str:
    return f'"{clip(head.header("Subject"), 100)}" from {clip(head.address or head.header("From"), 60)}'


def _state(batch: Batch, found: Found, kind: str) -> Json:
    place = {"account": batch.account.name, "folder": batch.folder}
    return {"version": 1, "kind": kind, **place, "key": found.key, "mark": _mark(found.head)}


def _moves(batch: Batch, folder: Folder) -> Iterator[Action]:
    for found in batch.messages if batch.target != batch.folder else ():
        before = _state(batch, found, "place")
        after = before | {"folder": batch.target, "key": folder.key_after_move(found.key)}
        yield Action(f"moved {title_of(found.head)}: {batch.folder} -> {batch.target}", before, after)


def _flaggings(batch: Batch, action: str) -> Iterator[Action]:
    flag, is_set = FLAGS[action]
    for found in batch.messages:
        if (flag in found.flags) != is_set:
            state = _state(batch, found, "flag") | {"flag": flag}
            description = f"marked {title_of(found.head)} {_MARKED[action]}"
            yield Action(description, state | {"set": not is_set}, state | {"set": is_set})


def save_draft(workspace: Workspace, account: Account, message: EmailMessage) -> str:
    """Returns the name of the folder."""
    data = message.as_bytes()
    head = Mail(data)
    with open_folder(workspace, account) as inbox:
        name = special_folder(account, inbox, "drafts")
        state = {"version": 1, "kind": "draft", "account": account.name, "folder": name, "key": "", "mark": _mark(head)}
        description = f'drafted "{clip(head.header("Subject"), 100)}" to {head.header("To")} in {name}'
        with undoable(_REVERT, [Action(description, state | {"text": None}, state | {"text": data.decode("latin-1")})]):
            inbox.open(name, create=True).append(data, DRAFT + SEEN)
    return name


def keep_sent(workspace: Workspace, account: Account, message: EmailMessage) -> None:
    """Unless the server has put it there itself."""
    data = message.as_bytes()
    own_id = Mail(data).ids("Message-ID")
    with open_folder(workspace, account) as inbox:
        sent = inbox.open(special_folder(account, inbox, "sent"), create=True)
        if not any(found.head.ids("Message-ID") == own_id for found in sent.heads(sent.keys()[-RECENT:])):
            sent.append(data, SEEN)


def revert(workspace: Workspace, actions: list[Action]) -> None:
    def likeness(action: Action) -> list[object]:
        return [action.after["folder"], *map(action.before.get, ("account", "kind", "folder", "flag", "set"))]

    for _, group in groupby(actions, likeness):
        alike = list(group)
        state = alike[0].after
        with open_folder(workspace, account_called(workspace, state["account"])) as inbox:
            {"place": _move_back, "flag": _flag_back, "draft": _revert_drafts}[state["kind"]](inbox, alike)


def _move_back(inbox: Folder, actions: list[Action]) -> None:
    origin = inbox.open(actions[0].before["folder"], create=True)
    never_moved = _at_their_keys(origin, [action.before for action in actions])
    actions = [action for action, key in zip(actions, never_moved, strict=True) if not key]
    if not actions:
        return
    name = actions[0].after["folder"]
    keys: list[str | None] = [None] * len(actions)
    if name in inbox.names():
        folder = inbox.open(name)
        keys = _find(folder, [action.after for action in actions])
        folder.move([key for key in reversed(keys) if key], origin.name)
    missing = [action for action, key in zip(actions, keys, strict=True) if not key]
    for action, key in zip(missing, _find(origin, [action.before for action in missing]), strict=True):
        if not key:
            action.skipped = f"it is no longer in {name}"


def _flag_back(inbox: Folder, actions: list[Action]) -> None:
    state = actions[0].before
    keys: list[str | None] = [None] * len(actions)
    if state["folder"] in inbox.names():
        folder = inbox.open(state["folder"])
        keys = _find(folder, [action.after for action in actions])
        folder.set_flag([key for key in keys if key], state["flag"], state["set"])
    for action, key in zip(actions, keys, strict=True):
        if not key:
            action.skipped = f"it is no longer in {state['folder']}"


def _revert_drafts(inbox: Folder, actions: list[Action]) -> None:
    for action in actions:
        folder = inbox.open(action.after["folder"], create=True)
        (key,) = _find(folder, [action.after])
        if action.before["text"]:
            if not key:
                folder.append(action.before["text"].encode("latin-1"), DRAFT + SEEN)
        elif not key:
            action.skipped = f"it is no longer in {folder.name}"
        elif _content(folder.read(key, MAIL_BYTES) or b"") == _content(action.after["text"].encode("latin-1")):
            folder.remove(key)
        else:
            action.skipped = "it has been edited since"


def _content(data: bytes) -> list[object]:
    mail = Mail(data)
    return [
        mail.header("To"),
        mail.header("Cc"),
        mail.header("Bcc"),
        mail.text,
        [file.name for file in mail.attachments],
    ]


def _mark(head: Mail) -> str:
    parts = [head.header(name) for name in ("Message-ID", "From", "Date", "Subject")]
    return sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:20]


def _at_their_keys(folder: Folder, states: list[Json]) -> list[str | None]:
    heads = folder.heads(state["key"] for state in states)
    marks = {found.key: _mark(found.head) for found in heads if DELETED not in found.flags}
    return [state["key"] if marks.get(state["key"]) == state["mark"] else None for state in states]


def _find(folder: Folder, states: list[Json]) -> list[str | None]:
    """Each one's key now. What was moved lately is at the folder's end, so the search starts there."""
    keys = _at_their_keys(folder, states)
    sought = defaultdict(list)
    for place, state in enumerate(states):
        if not keys[place]:
            sought[state["mark"]].append(place)
    taken = set(keys)
    for found in folder.heads(key for key in reversed(folder.keys()) if key not in taken) if sought else ():
        mark = _mark(found.head)
        if mark in sought and DELETED not in found.flags:
            keys[sought[mark].pop(0)] = found.key
            if not sought[mark]:
                del sought[mark]
            if not sought:
                break
    return keys


def special_folder(account: Account, folder: Folder, role: str) -> str:
    """Its name: by the server's flag, or else the setting, or else a usual name. It may not exist yet."""
    names = {name: flags for name, flags in folder.names().items() if SHARED not in flags}
    for name, flags in names.items():
        if f"\\{role}" in flags:
            return name
    if chosen := getattr(account.folders, role):
        return choose_folder(chosen, names)
    for usual in USUAL_NAMES[role]:
        for name in names:
            if re.sub(r"^(?:inbox|\[gmail\]|\[google mail\])[./]", "", name.casefold()) == usual.casefold():
                return name
    return folder.name_for_new(USUAL_NAMES[role][0])


def risk_of_moving(account: Account, folder: Folder, name: str) -> str | None:
    """Why mail in that folder may be lost or seen by others. Any sign will do, in any part of its name."""
    names = folder.names()
    if SHARED in names.get(name, ()):
        return f"it moves mail to {name}, which others can read"
    parts = set(re.split("[./]", name.casefold()))
    if "outbox" in parts:
        return f"it moves mail to {name}, from where it may be sent"
    for role in ("trash", "junk"):
        known = [each for each, flags in names.items() if f"\\{role}" in flags] + [getattr(account.folders, role)]
        is_within = any(re.match(rf"{re.escape(each)}(?:[./]|$)", name, re.IGNORECASE) for each in known if each)
        if is_within or parts & {usual.casefold() for usual in USUAL_NAMES[role]}:
            return f"it moves mail to {name}, which servers empty"
    return None
