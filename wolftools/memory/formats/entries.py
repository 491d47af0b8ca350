"""One remembered thing, where it came from, markdown as a list of them, and the tombstones of those forgotten."""

import json
import re
from datetime import date
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from wolftools.base.conflicts import without_conflicts
from wolftools.base.files import append_text, read_text
from wolftools.base.jsontext import to_json
from wolftools.base.text import lazy_regex
from wolftools.workspace.paths import Workspace

MARK_VERSION = 1
TOMBSTONES_HEADER = "# version 1. Digests of what was forgotten, so that it stays out of the index.\n"
MARK = lazy_regex(r"<!--\s*wolf\s+(\{.*?)(?:-->|$)", re.IGNORECASE | re.MULTILINE)
DAY = lazy_regex(r"\d{4}-\d\d-\d\d")
HEADING = lazy_regex(r"(#{1,6})[^\S\n]+(.*)")
BULLET = lazy_regex(r"(?:[-*+]|\d{1,3}[.)])[^\S\n]+")
CITATION = lazy_regex(r" ?\(episodes/(\d{4}-\d\d-\d\d)\.md(?: (\d\d:\d\d))?\)$")

_COMMENT = lazy_regex(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_DATED_HEADING = lazy_regex(r"(?:compaction for\s+)?(\d{4}-\d\d-\d\d)", re.IGNORECASE)


class Origin(NamedTuple):
    turn: str = ""
    session: str = ""
    scope: str = ""  # As `scope_key` writes it.
    outside: bool = False
    owner_spoke: bool = False  # The message was the owner's own, whatever else came from outside.
    project: str = ""  # The name of the trusted project that the turn was in.
    succeeded: str = ""  # Of a turn that read outside text, the names of the tools that did.


OWNER = Origin()
OUTSIDE = Origin(outside=True)


class Entry(Struct, gc=False):
    """An episode, a fact, a note or a step, and the lines of its file that hold it."""

    text: str
    line: int
    last_line: int
    date: str | None = None
    time: str = ""  # HH:MM, for what was said in a conversation.
    origin: Origin = OWNER
    topic: str = ""  # The heading that it stands under.
    page: int = 0  # In a document that has pages.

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
    names = ("turn", "session", "scope", "project", "succeeded")
    turn, session, scope, project, succeeded = (encodable(str(fields.get(name, ""))) for name in names)
    outside, owner_spoke = bool(fields.get("outside")), fields.get("owner_spoke") is True
    return Origin(turn, session, scope, outside, owner_spoke, project, succeeded)


def encodable(text: str) -> str:
    """Text that SQLite accepts: half a surrogate pair is spelt out."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def day_in(text: str) -> str | None:
    """The first ISO date in a text, if the calendar has it."""
    try:
        return date.fromisoformat(match[0]).isoformat() if (match := DAY.search(text)) else None
    except ValueError:
        return None


def uncommented_lines(text: str) -> list[str]:
    """The lines of a text with its comments blanked, so that line numbers still hold."""
    return _COMMENT.sub(lambda match: "\n" * match[0].count("\n"), text).split("\n")


def parse_facts(text: str, day: str | None = None) -> list[Entry]:
    """`day` dates the facts that neither cite an episode nor stand under a date."""
    text = without_conflicts(text)
    facts: list[Entry] = []
    more: dict[int, list[str]] = {}  # The later lines of each fact.
    topic, section_day, continues, fenced = "", day, False, False
    for number, (raw, bare) in enumerate(zip(text.split("\n"), uncommented_lines(text), strict=True), 1):
        line = " ".join(bare.split())
        fenced ^= line.startswith("```")
        if not fenced and (heading := HEADING.match(line)):
            dated = _DATED_HEADING.fullmatch(heading[2])
            topic = "" if dated or heading[1] == "#" else heading[2]
            section_day = day_in(dated[1]) if dated else section_day
            continues = False
        elif not line.strip("-*_"):
            continues = continues and fenced
        else:
            bullet = None if fenced else BULLET.match(line)
            if bullet or not continues:
                facts.append(
                    Entry(line[bullet.end() if bullet else 0 :], number, number, section_day, "", OWNER, topic)
                )
            else:
                more.setdefault(len(facts) - 1, []).append(line)
                facts[-1].last_line = number
            if mark := MARK.search(raw):
                facts[-1].origin = read_mark(mark[1])
            continues = True
    for place, fact in enumerate(facts):
        fact.text = " ".join([fact.text, *more.get(place, ())])
        if fact.text.endswith(")") and (cited := CITATION.search(fact.text)):
            fact.text, fact.date = fact.text[: cited.start()], day_in(cited[1])
    return facts


def tombstone_file(workspace: Workspace) -> Path:
    """A line for each `forget`, and a digest of each entry that it could only hide."""
    return workspace.episodes.parent / "forgotten.txt"


def read_tombstones(workspace: Workspace) -> set[str]:
    lines = read_text(tombstone_file(workspace), lenient=True).split("\n")
    return {line.strip() for line in lines if line.strip() and not line.startswith("#")}


def add_tombstones(workspace: Workspace, lines: list[str]) -> None:
    append_text(
        tombstone_file(workspace), "".join(f"{line}\n" for line in lines), header=TOMBSTONES_HEADER, durable=True
    )


def digest(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]
