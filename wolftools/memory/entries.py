"""One remembered thing, and the comment that says where it came from."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

from wolftools.workspace.jsontext import to_json

MARK_VERSION = 1
MARK = re.compile(r"<!--\s*wolf\s+(\{.*?)(?:-->|$)", re.IGNORECASE | re.MULTILINE)


class Origin(NamedTuple):
    turn: str = ""
    session: str = ""
    scope: str = ""  # As `scope_key` writes it.
    outside: bool = False
    owner_spoke: bool = False  # The message was the owner's own, whatever else came from outside.


OWNER = Origin()
OUTSIDE = Origin(outside=True)


@dataclass(slots=True)
class Entry:
    """An episode, a fact, a note or a step, and the lines of its file that hold it."""

    text: str
    line: int
    last_line: int
    date: str | None = None
    time: str = ""  # HH:MM, for what was said in a conversation.
    origin: Origin = OWNER
    topic: str = ""  # The heading that it stands under.

    @property
    def titled(self) -> str:
        return f"{self.topic}: {self.text}" if self.topic else self.text


def write_mark(origin: Origin) -> str:
    fields = {"version": MARK_VERSION} | {name: value for name, value in origin._asdict().items() if value}
    return "<!-- wolf " + to_json(fields).replace("--", "-\\u002d").replace("<", "\\u003c") + " -->"


def read_mark(text: str) -> Origin:
    """The origin in a mark's JSON. One that is damaged or too new is trusted least: no scope, from outside."""
    try:
        fields = json.loads(text)
        if fields.get("version", MARK_VERSION) > MARK_VERSION:
            return OUTSIDE
    except (ValueError, TypeError, RecursionError):
        return OUTSIDE
    turn, session, scope = (encodable(str(fields.get(name, ""))) for name in ("turn", "session", "scope"))
    return Origin(turn, session, scope, bool(fields.get("outside")), fields.get("owner_spoke") is True)


def encodable(text: str) -> str:
    """Text that SQLite accepts: half a surrogate pair is spelt out."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
