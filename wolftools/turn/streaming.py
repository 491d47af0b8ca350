"""Passing a turn's events on, with keys masked even where one is split between pieces of the reply."""

from collections.abc import Callable

from wolftools.workspace.jsontext import Json
from wolftools.workspace.names import random_id
from wolftools.workspace.secrets import Secrets

RESTARTS = ("llm.request", "llm.retry", "llm.fallback")


class Stream:
    def __init__(self, listener: Callable[[Json], None] | None, passed_through: Json, secrets: Secrets) -> None:
        self._listener, self._passed_through, self._secrets = listener, passed_through, secrets
        self._pieces: list[str] = []
        self._held = ""  # The end of the text, while it could be the start of a key.

    def __call__(self, event: Json) -> None:
        if event["event"] == "llm.delta":
            self._pieces.append(event["data"]["text"])
            ready, self._held = self._secrets.redact_so_far(self._held + event["data"]["text"])
            if ready:
                self._pass_on(event | {"data": {"text": ready}})
            return
        if event["event"] in RESTARTS:
            self._pieces.clear()
        elif self._held:
            self._pass_on(event | {"event": "llm.delta", "id": random_id(), "data": {"text": self._held}})
        self._held = ""
        self._pass_on(event)

    def take_partial(self) -> str:
        """The part of a reply that has arrived so far."""
        text = "".join(self._pieces)
        self._pieces.clear()
        return self._secrets.redact(text)

    def _pass_on(self, event: Json) -> None:
        if self._listener:
            try:
                self._listener(event | self._passed_through)
            except BrokenPipeError:
                self._listener = None  # The reader has left; the turn is still worth recording.
