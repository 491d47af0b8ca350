"""todo.md: open items as checkboxes, which the owner may edit."""

import re
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from msgspec import Struct

from wolftools.base.conflicts import agreed
from wolftools.base.errors import warn
from wolftools.base.files import read_text
from wolftools.base.state import State, checked
from wolftools.base.text import visible
from wolftools.memory.formats.entries import digest, uncommented_lines
from wolftools.workspace.paths import Workspace


class _Format(State):
    """The version in the file's first comment."""


HEADER = ["# Open items", "", f"<!-- version {_Format.VERSION}; wolf-todo(1) describes this file -->", ""]
OUTSIDE = "<!-- outside -->"

_CHECKBOX = re.compile(r"[\s>]*(?:[-*+]|\d+[.)])?\s*\[ ?([ xX/-]?) ?\](?![(\[:])\s*(\S.*)")
_DUE = re.compile(r"\(\s*due\b:?\s*([^()]*)\)|(?:\bdue:|📅)\s*(\d{4}-[\d-]+(?:[ T]\d\d?:\d\d)?)", re.IGNORECASE)
_NAMES_A_DAY = re.compile(r"\d|day\b|tomorrow|week|month", re.IGNORECASE)  # Unlike "(due diligence)".
_WAITING = re.compile(r"\(waiting(?:(?: for| on|:):? ([^()]+))?\)", re.IGNORECASE)
_ADDED = re.compile(r"<!-- added (\d{4}-\d\d-\d\d) from (.*?) -->")
SOMEONE = "someone"


class Item(Struct, frozen=True):
    text: str
    due: str = ""  # 2027-02-03, or 2027-02-03 16:00, in local time.
    waiting: str = ""  # Who it is awaited from.
    done: bool = False
    outside: bool = False
    added: str = ""
    source: str = ""
    line: int = 0

    @property
    def id(self) -> str:
        """From its words, so that a line which the owner typed has one too."""
        return digest(self.words)[:8]

    @property
    def words(self) -> str:
        waiting = f"(waiting for {self.waiting})" if self.waiting else ""
        return " ".join(filter(None, [self.text, waiting, f"(due {self.due})" if self.due else ""]))

    def is_overdue(self, now: datetime) -> bool:
        return bool(self.due) and not self.done and self.due < f"{now:%Y-%m-%d %H:%M}"[: len(self.due)]

    def describe(self, now: datetime) -> str:
        state = " DONE" if self.done else " OVERDUE" if self.is_overdue(now) else ""
        return f"{self.id}: {self.words}{state}"


def render_item(item: Item) -> str:
    line = f"- [ ] {item.words} <!-- added {item.added} from {item.source} -->"
    return f"{line} {OUTSIDE}" if item.outside else line


def parse_items(text: str, path: Path) -> list[Item]:
    if version := re.search(r"^<!-- version (\d{1,9})\b", text, re.MULTILINE):
        checked({"version": int(version[1])}, _Format, path)
    text = text.replace("\xa0", " ")  # Text that is copied from a web page has no-break spaces.
    items, fenced = [], False
    for number, (whole, shown) in enumerate(zip(text.split("\n"), uncommented_lines(text), strict=False), 1):
        if shown.lstrip().startswith(("```", "~~~")):
            fenced = not fenced
        elif not fenced and (box := _CHECKBOX.match(shown)):
            items.append(_item(box[2], whole, number, path, done=box[1] in ("x", "X", "-")))
    if fenced or text.rfind("<!--") > text.rfind("-->"):
        warn(f"{path}: a comment or a code block is left open, and hides any item after it; close it")
    return items


def _item(words: str, whole_line: str, number: int, path: Path, *, done: bool) -> Item:
    due = ""
    if written := _DUE.search(words):
        day = " ".join((written[1] or written[2] or "").split())
        due = parse_due(re.sub("[/.]", "-", day).upper()) or ""
        if due:
            words = words.replace(written[0], " ", 1)
        elif not done and _NAMES_A_DAY.search(day):
            fix = "write it like (due 2027-02-03) or (due 2027-02-03 16:00), or it will not remind you"
            warn(f"{path}: line {number}: {day!r} is not a due day; {fix}")
    waiting, added = _WAITING.search(words), _ADDED.search(whole_line)
    return Item(
        visible(" ".join(_WAITING.sub(" ", words, count=1).split())),
        due,
        visible((waiting[1] or SOMEONE).strip()) if waiting else "",
        done,
        outside=OUTSIDE in whole_line,
        added=added[1] if added else "",
        source=added[2] if added else "",
        line=number,
    )


def parse_due(written: str) -> str | None:
    """A day, or a day and a time, as an item holds it. None if it is neither."""
    if not re.fullmatch(r"[12]\d{3}-\d\d?-\d\d?(?:[ T]\d\d?:\d\d)?", written, re.ASCII):
        return None
    year, month, day, *time = map(int, re.split("[-: T]", written))
    with suppress(ValueError):
        if time:
            return f"{datetime(year, month, day, time[0], time[1]):%Y-%m-%d %H:%M}"
        return date(year, month, day).isoformat()
    return None


def read_items(workspace: Workspace, *, done: bool = False) -> list[Item]:
    """The soonest due first, then what is awaited, then the rest as the file has them."""
    items = parse_items(agreed(read_text(workspace.todo), workspace.todo), workspace.todo)
    wanted = (item for item in items if done or not item.done)
    return sorted(wanted, key=lambda item: (item.done, item.due or "9", not item.waiting))
