"""Sending what is in the outbox, in order for each destination."""

import shutil
import time
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from wolftools.automation.integration import Outgoing, Refused, Throttled, blamed_on, defines, load_integration
from wolftools.automation.outbox import EVERY_CHAT, FILES, Message, as_said, message_record, messages_in
from wolftools.base.errors import WolfError, warn
from wolftools.base.files import write_json
from wolftools.base.jsontext import Json
from wolftools.base.locks import locked
from wolftools.sessions.incoming import destinations_of, leave_notice, take_notices_if_idle
from wolftools.sessions.listing import find_session
from wolftools.sessions.session import Session
from wolftools.workspace import queue
from wolftools.workspace.bindings import enabled_integrations, integration_files
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Spool, Workspace, entries, file_stamp

NO_CHANNEL = "no channel is set up; wolf-integration list shows how to add one"
SHORT_PAUSE = 5  # A channel that asks for no more than this many seconds is waited for.
MAX_ROUNDS = 12
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 2, 900  # The first is short: someone may be waiting in a chat.


def flush(workspace: Workspace, *, when_due: bool = False, now: float | None = None) -> None:
    """Try each message that waits. One that fails stays, with the reason, and holds back those behind it.

    `when_due` is for whatever runs by itself: it tries a channel that is down less and less often.
    """
    with locked(workspace.lock_file("outbox")):
        delivery = _Delivery(workspace, when_due, now or time.time())
        while (pause := delivery.make_round()) is not None:
            time.sleep(pause)


def pending(workspace: Workspace) -> list[Json]:
    """Every message that has not gone, the oldest first."""
    unexplained = None if enabled_integrations(workspace) else NO_CHANNEL
    records = [
        message_record(workspace, message, status, message.get("error", unexplained))
        for status, found in (("waiting", _waiting(workspace)), ("refused", _refused(workspace)))
        for _, message in found
    ]
    return sorted(records, key=lambda record: str(record["id"]))


def status_of(workspace: Workspace, message: Json) -> Json:
    """The record of a message that was just queued."""
    unsent = (record for record in pending(workspace) if record["id"] == message["id"])
    return next(unsent, message_record(workspace, cast(Message, message), "sent", None))


def retry_refused(workspace: Workspace) -> None:
    with locked(workspace.lock_file("outbox")):
        for path, _ in _refused(workspace):
            path.replace(Spool(workspace).outbox / path.name)


def discard(workspace: Workspace, ids: set[str]) -> None:
    with locked(workspace.lock_file("outbox")):
        for path, message in [*_waiting(workspace), *_refused(workspace)]:
            if message["serial"] in ids:
                _remove(workspace, path, message)


class _Delivery:
    def __init__(self, workspace: Workspace, when_due: bool, now: float) -> None:
        self._workspace = workspace
        self._when_due, self._now = when_due, now
        self._newest: dict[str | None, str] = {}
        self._integration = cache(partial(load_integration, workspace))
        self._down: set[str | None] = set()
        self._rounds_left = MAX_ROUNDS

    def make_round(self) -> float | None:
        """How long to wait before another round, if one is worth waiting for."""
        paused: dict[str | None, float] = {}
        waiting = _waiting(self._workspace)
        self._newest = {message.get("to"): message["serial"] for _, message in waiting}
        for path, message in waiting:
            to = message.get("to")
            if queue.was_seen(self._workspace, path):
                _remove(self._workspace, path, message)
            elif self._when_due and self._is_backing_off(path, message):
                self._down.add(to)
            elif to not in self._down and to not in paused:
                pause = _pause_left(message) or self._try(path, message)
                if pause is not None:
                    paused[to] = pause
        self._rounds_left -= 1
        short = [pause for pause in paused.values() if pause <= SHORT_PAUSE]
        return min(short) if short and self._rounds_left else None

    def _is_backing_off(self, path: Path, message: Message) -> bool:
        """A new message ends the wait, as it may answer someone. So does an edit, which may be the fix."""
        workspace, (since, seconds) = self._workspace, message.get("retry", (0, 0))
        if not 0 <= self._now - since < seconds or message.get("newest") != self._newest[message.get("to")]:
            return False
        settings = (workspace.config_file, workspace.secrets_file, *integration_files(workspace).values())
        return max(file_stamp(file) or (0,) for file in settings) < (file_stamp(path) or (0,))

    def _try(self, path: Path, message: Message) -> float | None:
        """Returns the pause that the channel asked for, if it did."""
        workspace, to = self._workspace, message.get("to")

        def note(**changes: Any) -> None:
            if not changes.items() <= message.items():
                cast(Json, message).update(changes)
                write_json(path, message)

        try:
            name, _, address = (to or self._owners_channel()).partition(":")
            files = [workspace.root / file for file in message.get("files") or []]
            for file in files:
                if not file.is_file():
                    raise Refused(f"{file}: the file has been deleted; send it again")
            progress = (message.get("sent", 0), lambda count: note(sent=count))
            outgoing = Outgoing(message["text"], address or None, files, message.get("approval"), *progress)
            with blamed_on(workspace, name):
                self._integration(name).send(outgoing)
                chat = self._integration(name).chat_at(outgoing.address)
        except Throttled as error:
            note(error=str(error), pause=[time.time(), error.seconds])
            return error.seconds
        except Refused as error:
            note(error=str(error))
            queue.set_aside(workspace, path)
            Events(workspace).emit("message.refused", id=message["serial"], to=to, error=str(error))
            warn(f"a message to {to or 'the owner'} was refused: {error}")
        except WolfError as error:
            seconds = min(max(2 * message.get("retry", (0, 0))[1], FIRST_RETRY_SECONDS), LONGEST_RETRY_SECONDS)
            note(error=str(error), retry=[self._now, seconds], newest=self._newest[to])
            self._down.add(to)
            where = "wolf-send --pending" if to else "wolf-inbox, wolf-send --pending"
            warn(f"a message to {to or 'the owner'} waits in the outbox ({where}): {error}")
        else:
            if chat:
                self._remember(name, chat, message)
            _remove(workspace, path, message)
            Events(workspace).emit("message.sent", id=message["serial"], to=to or name)
        return None

    def _remember(self, channel: str, chat: str, message: Message) -> None:
        """Put what was sent into the chat's history, so that an answer to it makes sense."""
        workspace, destination, known_to = self._workspace, f"{channel}:{chat}", message.get("known_to", [])
        if EVERY_CHAT in known_to:
            return
        try:
            holders = (Session(workspace, each.partition(":")[2]) for each in known_to if each.startswith("session:"))
            if destination in known_to or any(destination in destinations_of(session) for session in holders):
                return
            name = find_session(workspace, {f"{channel}:chat": chat})
            if name or defines(self._integration(channel), "listen"):
                outside = message.get("outside", True)  # An earlier version did not say.
                leave_notice(workspace, destination, message["serial"], as_said(message), outside=outside)
            if name and not name.startswith("guest:"):  # That guest may have become the owner since.
                take_notices_if_idle(Session(workspace, name))
        except WolfError as error:  # It has gone, and must not go again.
            warn(f"a message to {destination} was sent, but is not in that chat's history: {error}")

    def _owners_channel(self) -> str:
        """The configured one, or else the first that can send: a chat before a one-way channel."""
        if channel := self._workspace.config.channel:
            return channel
        usable, problem = [], NO_CHANNEL
        for name in enabled_integrations(self._workspace):
            try:
                integration = self._integration(name)
                if defines(integration, "send"):
                    with blamed_on(self._workspace, name):
                        if fault := integration.problem():
                            raise WolfError(fault)
                    usable.append(integration)
            except WolfError as error:
                problem = str(error)
        if not usable:
            raise WolfError(problem)
        return min(usable, key=lambda integration: not defines(integration, "listen")).name


def _pause_left(message: Message) -> float:
    since, seconds = message.get("pause", (0, 0))
    passed = time.time() - since
    return float(seconds - passed) if 0 <= passed < seconds else 0.0  # A clock set back ends the pause.


def _waiting(workspace: Workspace) -> list[tuple[Path, Message]]:
    folder = Spool(workspace).outbox
    return queue.read_in_order(workspace, [folder / name for name in entries(folder)], Message)


def _refused(workspace: Workspace) -> list[tuple[Path, Message]]:
    return [(path, message) for path, message in messages_in(Spool(workspace).refused) if "error" in message]


def _remove(workspace: Workspace, path: Path, message: Message) -> None:
    queue.retire(workspace, path)
    for name in message.get("files") or []:
        if (folder := (workspace.root / name).resolve().parent).parent == (workspace.root / FILES).resolve():
            shutil.rmtree(folder, ignore_errors=True)
