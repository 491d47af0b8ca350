"""The Telegram integration: pairing, sending and downloading."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

from wolftools import api
from wolftools.addons.telegram.botapi import ApiError, BotApi
from wolftools.addons.telegram.polling import Listener
from wolftools.addons.telegram.updates import MESSAGE_UNITS, Moves
from wolftools.api import Channel, Outgoing, Refused, WolfError, repeating
from wolftools.base.jsontext import Json

TYPING_SECONDS = 4

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
_FINAL_STATUSES = (400, 403, 413)


class Telegram(Channel):
    """Emits NAME.message and NAME.button. An address is CHAT or CHAT/TOPIC."""

    MENU: Sequence[tuple[str, str]] | None = None  # What Telegram offers after a slash; by default, every command.

    def problem(self) -> str | None:
        return super().problem() if self._token else self._missing_token

    def pair(self, guest: bool) -> str:
        username = self.api("getMe")["username"]
        code = self._offer_code(guest)
        who = "have your guest send" if guest else "send"
        where = f"to @{username}, or in a group that it is in" if guest else f"to @{username} in a private chat"
        link = f"https://t.me/{username}?start={code}"
        return f"Within {Channel.PAIRING_MINUTES} minutes, {who} this {where}:\n\n  /start {code}\n\nOr open {link}"

    def listen(self) -> None:
        Listener(self, self.api, self.moves, self.MENU).run()

    def send(self, message: Outgoing) -> None:
        _Sender(self._bot, self.moves, *self._place(message.address)).send(message)

    def chat_at(self, address: str | None) -> str:
        chat, topic = self._place(address)
        chat = self.moves.first_id(chat)
        return f"{chat}/{topic}" if topic else str(chat)

    def api(self, method: str, **parameters: Any) -> Any:
        """Call any method of the Bot API."""
        return self._bot.call(method, parameters)

    def download(self, id: str, name: str) -> str:
        """Save one of a message's files under `scratch/`, and return its path."""
        return self._keep(name, self._bot.download(id))

    def typing(self, address: str) -> AbstractContextManager[None]:
        """Show "typing…" in a chat for as long as the block runs."""
        chat, topic = self._place(address)
        parameters: Json = {"chat_id": self.moves.current_id(chat), "message_thread_id": topic, "action": "typing"}
        return repeating(lambda: self.api("sendChatAction", **parameters), TYPING_SECONDS)

    @property
    def moves(self) -> Moves:
        return Moves(self)

    @cached_property
    def _bot(self) -> BotApi:
        if not self._token:
            raise WolfError(self._missing_token)
        return BotApi(self.config.text("base_url", "https://api.telegram.org"), self._token)

    @property
    def _token_variable(self) -> str:
        return self.config.text("token_env", "TELEGRAM_BOT_TOKEN")

    @property
    def _token(self) -> str | None:
        return self.secret(self._token_variable)

    @property
    def _missing_token(self) -> str:
        return f"secrets.env lacks the token that @BotFather gave you; run: wolf-config key {self._token_variable}"

    def _access(self) -> tuple[int | str | None, list[int | str]]:
        """Ids are numbers, which the config may hold in quotes. A group's is negative."""
        owner, allowed = super()._access()
        if owner is not None and not re.fullmatch(r"0*[1-9][0-9]*", str(owner)):
            raise self.config.invalid("owner", "a user's numeric id", owner)
        if not all(re.fullmatch(r"-?[0-9]+", str(each)) for each in allowed):
            raise self.config.invalid("allow", "a list of numeric ids", allowed)
        return None if owner is None else int(owner), [int(each) for each in allowed]

    def _place(self, address: str | None) -> tuple[int, int | None]:
        if address is None:
            if (owner := self.owner) is None:
                raise WolfError(str(self.problem()))
            return int(owner), None
        chat, slash, topic = address.partition("/")
        try:
            return int(chat), int(topic) if slash else None
        except ValueError:
            raise Refused(f"{address!r} is not a chat; write {self.name}:CHAT or {self.name}:CHAT/TOPIC") from None


class _Sender:
    def __init__(self, bot: BotApi, moves: Moves, chat: int, topic: int | None) -> None:
        self._bot = bot
        self._moves = moves
        self._chat = chat
        self._topic = topic

    def send(self, message: Outgoing) -> None:
        pieces = api.split_message(message.text, MESSAGE_UNITS)
        parts: list[tuple[str, str] | Path] = [*pieces, *message.files]
        try:
            for part in message.unsent(parts):
                if isinstance(part, Path):
                    self._send_file(part)
                else:
                    self._send_text(*part, message.approval if part is pieces[-1] else None)
        except ApiError as error:
            if error.http_status in _FINAL_STATUSES:
                raise Refused(str(error)) from None
            raise

    def _send_text(self, html: str, plain: str, approval: str | None) -> None:
        # With a preview, Telegram would fetch any address that the model can be talked into writing.
        common: Json = {"link_preview_options": {"is_disabled": True}}
        if approval:
            buttons = [{"text": word, "callback_data": f"{word.lower()}:{approval}"} for word in ("Approve", "Deny")]
            common["reply_markup"] = {"inline_keyboard": [buttons]}
        try:
            self._call("sendMessage", common | {"text": html, "parse_mode": "HTML"})
        except ApiError as error:
            if error.http_status != 400:
                raise
            self._call("sendMessage", common | {"text": plain})

    def _send_file(self, path: Path) -> None:
        if path.suffix.lower() in PHOTO_SUFFIXES:
            try:
                self._call("sendPhoto", {}, ("photo", path))
                return
            except ApiError as error:
                if error.http_status not in (400, 413):  # A photo that is too large still goes as a document.
                    raise
        self._call("sendDocument", {}, ("document", path))

    def _call(self, method: str, parameters: Json, upload: tuple[str, Path] | None = None) -> None:
        place = {"chat_id": self._moves.current_id(self._chat), "message_thread_id": self._topic}
        try:
            self._bot.call(method, place | parameters, upload=upload)
        except ApiError as error:
            if not (moved_to := error.parameters.get("migrate_to_chat_id")):
                raise
            self._moves.note(self._chat, moved_to)
            self._bot.call(method, place | {"chat_id": moved_to} | parameters, upload=upload)
