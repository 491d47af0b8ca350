"""The Matrix integration: pairing, sending and downloading."""

import mimetypes
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from wolftools import api
from wolftools.addons.matrix.client import Client
from wolftools.addons.matrix.syncing import APPROVAL, REACTIONS, Listener
from wolftools.api import Channel, Outgoing, Refused, WolfError, repeating
from wolftools.base.jsontext import Json

TYPING_SECONDS = 20
HOW_TO_ANSWER = "React with 👍 to approve or 👎 to deny, or reply to this with approve or deny."


class Matrix(Channel):
    """Emits NAME.message and NAME.button. An address is a room's id, or a user's for their private chat."""

    def problem(self) -> str | None:
        return self._missing or super().problem()

    def probe(self) -> str:
        return f"{self.name} is signed in as {self._client.user}"

    def pair(self, guest: bool) -> str:
        who, room = ("have your guest make", "a room") if guest else ("make", "a private room")
        steps = f"{who} {room} with encryption off, invite {self._client.user}, and send this there"
        return f"Within {Channel.PAIRING_MINUTES} minutes, {steps}:\n\n  {self._offer_code(guest)}"

    def listen(self) -> None:
        Listener(self, self._client).run()

    def send(self, message: Outgoing) -> None:
        room = self._room_at(message.address)
        texts = messages_for(f"{message.text}\n{HOW_TO_ANSWER}" if message.approval else message.text)
        if message.approval:
            texts[-1][APPROVAL] = message.approval
        parts: list[Json | Path] = [*texts, *message.files]
        for part in message.unsent(parts):
            content = self._uploaded(part) if isinstance(part, Path) else part
            event = self._client.post(room, content)
            if APPROVAL not in content:
                continue
            for key in REACTIONS:
                with suppress(WolfError):  # They only make the answer one tap.
                    relation = {"rel_type": "m.annotation", "event_id": event, "key": key}
                    self._client.post(room, {"m.relates_to": relation}, "m.reaction")

    def chat_at(self, address: str | None) -> str:
        users = (str(user) for user in (self.owner, *self.guests) if self.store.get(f"room of {user}") == address)
        return next(users, address) if address else str(self.owner)

    def download(self, id: str, name: str) -> str:
        """Save one of a message's files under `scratch/`, and return its path."""
        return self._keep(name, self._client.download(id))

    @contextmanager
    def typing(self, address: str) -> Iterator[None]:
        room = self.store.get(f"room of {address}", address)

        def show(typing: bool = True) -> None:
            body = {"typing": typing, "timeout": TYPING_SECONDS * 1500}
            self._client.call("PUT", "rooms", room, "typing", self._client.user, body=body)

        try:
            with repeating(show, TYPING_SECONDS):
                yield
        finally:
            with suppress(WolfError):
                show(False)

    def _room_at(self, address: str | None) -> str:
        """What is meant for one person goes only to a room that nobody else can read, made anew if need be."""
        if (address or "").startswith("!"):
            return str(address)
        if (user := address or self.owner) is None:
            raise WolfError(str(self.problem()))
        if room := self.store.get(f"room of {user}"):
            with suppress(Refused):  # We are no longer in it.
                state = self._client.room(room)
                if state.is_closed and not state.is_encrypted and state.names.keys() == {self._client.user, user}:
                    return str(room)
        if user != self.owner and user not in self.guests:
            raise Refused(
                f"{user!r} is not paired; write {self.name}:@USER:SERVER for one who is, or {self.name}:!ROOM"
            )
        wanted = {"preset": "trusted_private_chat", "is_direct": True, "invite": [user]}
        room = self._client.call("POST", "createRoom", body=wanted)["room_id"]
        self.store.set(f"room of {user}", room)
        return str(room)

    def _uploaded(self, path: Path) -> Json:
        content, media_type = path.read_bytes(), mimetypes.guess_type(path.name)[0] or "application/octet-stream"
        kind = "m.image" if media_type.startswith("image/") else "m.file"
        info = {"mimetype": media_type, "size": len(content)}
        url = self._client.upload(content, media_type)
        return {"msgtype": kind, "body": path.name, "url": url, "info": info, "m.mentions": {}}

    @cached_property
    def _client(self) -> Client:
        if self._missing:
            raise WolfError(self._missing)
        return Client(self.config.text("homeserver", ""), str(self.secret(self._token_variable)))

    @property
    def _token_variable(self) -> str:
        return self.config.text("token_env", "MATRIX_ACCESS_TOKEN")

    @property
    def _missing(self) -> str | None:
        if not re.match(r"https?://", self.config.text("homeserver", "")):
            return (
                f"{self.name} has no homeserver; run wolf-config set integrations.{self.name}.homeserver https://HOST"
            )
        if not self.secret(self._token_variable):
            return f"{self.name} has no access token; run wolf-config key {self._token_variable}"
        return None

    def _access(self) -> tuple[int | str | None, list[int | str]]:
        owner, allowed = super()._access()
        if owner is not None and not re.fullmatch(r"@[^:\s]+:\S+", str(owner)):
            raise self.config.invalid("owner", "a user's id, as in @ann:example.org", owner)
        if not all(re.fullmatch(r"@[^:\s]+:\S+|!\S+", str(each)) for each in allowed):
            raise self.config.invalid("allow", "a list of ids, as in @ann:example.org or !room:example.org", allowed)
        return owner, allowed


def messages_for(markdown: str) -> list[Json]:
    """With `m.mentions` empty, no text can ping a whole room."""
    common = {"msgtype": "m.text", "format": "org.matrix.custom.html", "m.mentions": {}}
    return [
        common | {"body": piece.plain, "formatted_body": _with_line_breaks(piece.html)}
        for piece in api.split_message(markdown)
    ]


def _with_line_breaks(html: str) -> str:
    return re.sub(r"(?s)(<pre>.*?</pre>)|\n", lambda found: found[1] or "<br>", html)
