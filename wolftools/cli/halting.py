"""--lines: stopping at a failure that no later line can escape."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, Queue
from typing import TypeVar

import click

from wolftools.base.errors import LimitError, WolfError
from wolftools.base.jsontext import to_json
from wolftools.models.calls import is_lasting
from wolftools.records.stages import Reply, Request

T = TypeVar("T")
PAUSE_SECONDS = 1
SHORT_LINE = 2000  # Characters.


class Halt:
    """Decides on the failures of one input, from any thread."""

    def __init__(self) -> None:
        self.cause: WolfError | None = None
        self._longest_answered = 0

    def note_failure(self, error: WolfError) -> None:
        if is_lasting(error):
            self.cause = self.cause or error

    def note_reply(self, request: Request, reply: Reply) -> bool:
        """Whether it halts. A cap that cuts a turn short, or refuses a long line, may leave room for the next."""
        size = len(request.message) + len(to_json(request.attachments))
        if reply.code != "cap" or reply.usage.input:
            self._longest_answered = max(self._longest_answered, size)
            return False
        if size > max(SHORT_LINE, 2 * self._longest_answered):
            return False
        self.cause = self.cause or LimitError(reply.reason or "", code="cap")
        return True

    def arriving(self, items: Iterator[T], ahead: int) -> Iterator[T]:
        """Read in a thread. After a halt, an input that stays open, as from `tail -f`, ends at its first pause."""
        arrived: Queue[T | Exception | None] = Queue(ahead)
        context = click.get_current_context()

        def read() -> None:
            try:
                with context.scope(cleanup=False):
                    for item in items:
                        arrived.put(item)
                arrived.put(None)
            except Exception as error:
                arrived.put(error)

        threading.Thread(target=read, daemon=True).start()
        with suppress(Empty):
            while item := arrived.get(timeout=PAUSE_SECONDS if self.cause else None):
                if isinstance(item, Exception):
                    raise item
                yield item
