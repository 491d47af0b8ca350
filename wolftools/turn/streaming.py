"""Passing events on, while keeping the part of a reply that has arrived so far."""

from collections.abc import Callable

from wolftools.workspace.jsontext import Json

RESTARTS = ("llm.request", "llm.retry", "llm.fallback")


class Stream:
    def __init__(self, listener: Callable[[Json], None] | None, passed_through: Json) -> None:
        self._listener, self._passed_through = listener, passed_through
        self._pieces: list[str] = []

    def __call__(self, event: Json) -> None:
        if event["event"] == "llm.delta":
            self._pieces.append(event["data"]["text"])
        elif event["event"] in RESTARTS:
            self._pieces.clear()
        if self._listener:
            try:
                self._listener(event | self._passed_through)
            except BrokenPipeError:
                self._listener = None  # The reader has left; the turn is still worth recording.

    def take_partial(self) -> str:
        text = "".join(self._pieces)
        self._pieces.clear()
        return text
