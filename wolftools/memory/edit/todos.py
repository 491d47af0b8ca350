"""Adding and closing open items. Each change is logged, and can be undone, like any other to memory."""

import re
from datetime import datetime, timedelta

from msgspec.structs import asdict

from wolftools.base.control import parse_duration
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json
from wolftools.base.text import clip, one_line
from wolftools.memory.edit.draft import Draft
from wolftools.memory.edit.journal import commit, drafting, new_change
from wolftools.memory.formats.todo_file import HEADER, Item, parse_due, parse_items, render_item
from wolftools.memory.recall.query import WEEKDAYS
from wolftools.records.pipe import new_record
from wolftools.workspace.paths import Workspace

TEXT_CHARS = 500


def add_todo(
    workspace: Workspace, text: str, *, due: str, waiting: str, now: datetime, source: str, outside: bool = False
) -> Item:
    """Returns the new item, or the open one that says so already."""
    redact = workspace.secrets.redact
    text, who = one_line(redact(text)), one_line(re.sub("[()]", " ", redact(waiting)), 80)
    if not 0 < len(text) <= TEXT_CHARS:
        raise InputError(f"an item needs 1 to {TEXT_CHARS} characters of text")
    new = Item(text, resolve_due(workspace, due, now), who, outside=outside, added=f"{now:%Y-%m-%d}", source=source)
    with drafting(workspace) as draft:
        item = put_item(draft, new)
        commit(draft, new_change(workspace, "add", source, f"todo {item.id}: {item.words}"))
    return item


def finish_todos(
    workspace: Workspace, names: list[str], *, now: datetime, source: str, line: int | None = None
) -> list[Item]:
    """Each name is an id, or words that only one open item holds. If one fits none, nothing changes."""
    with drafting(workspace) as draft:
        items = list(dict.fromkeys(_named(draft, name, line) for name in names))
        for item in items:
            close_item(draft, item, f"{now:%Y-%m-%d}", source)
        commit(draft, new_change(workspace, "edit", source, f"done: {'; '.join(item.words for item in items)}"))
    return items


def item_record(item: Item, now: datetime) -> Json:
    fields = {name: None if value == "" else value for name, value in asdict(item).items()}
    return new_record("todo", id=item.id, **fields, overdue=item.is_overdue(now))


def drafted_items(draft: Draft) -> list[Item]:
    return parse_items(draft.text(draft.workspace.todo), draft.workspace.todo)


def put_item(draft: Draft, new: Item) -> Item:
    path, line = draft.workspace.todo, render_item(new)
    (new,) = parse_items(line, path)  # Its text may name a due day itself.
    for item in drafted_items(draft):
        is_same_event = item.source == new.source and new.source.startswith("episodes/")
        if item.words == new.words and (is_same_event or not item.done):
            return item
    lines = [*(draft.lines(path) or HEADER), line]
    draft.put(path, lines)
    added = [item for item in drafted_items(draft) if item.line == len(lines)]
    if not added:
        raise InputError(f"{path}: a comment or a code block is left open, and would hide the new item; close it")
    return added[0]


def close_item(draft: Draft, item: Item, day: str, source: str) -> None:
    lines = draft.lines(draft.workspace.todo)
    ticked = re.sub(r"\[[\s/]*\]", "[x]", lines[item.line - 1].rstrip(), count=1)
    lines[item.line - 1] = f"{ticked} <!-- done {day} from {source} -->"
    draft.put(draft.workspace.todo, lines)


def _named(draft: Draft, name: str, line: int | None = None) -> Item:
    items, wanted = [item for item in drafted_items(draft) if not item.done], one_line(name).casefold()
    found = [item for item in items if item.id == wanted and line in (None, item.line)][:1]
    found = found or [item for item in items if item.text.casefold() == wanted]
    found = found or [item for item in items if wanted and wanted in item.words.casefold()]
    if len(found) != 1:
        count = f"{len(found)} open items match" if found else "no open item matches"
        raise InputError(f"{count} {clip(name, 60)!r}; give an id from the list")
    return found[0]


def resolve_due(workspace: Workspace, written: str, now: datetime) -> str:
    """A weekday is the next such day, or today. A time alone is the next such time."""
    text = " ".join(written.lower().split())
    ahead = {"today": 0, "tomorrow": 1} | {day: (number - now.weekday()) % 7 for number, day in enumerate(WEEKDAYS)}
    if not text:
        return ""
    named, _, hour = text.replace(" at ", " ").partition(" ")
    if named in ahead:
        text = f"{now + timedelta(ahead[named]):%Y-%m-%d} {hour}".strip()
    elif re.fullmatch(r"in \d{1,4} ?\w+", text):
        text = f"{now + timedelta(seconds=parse_duration(text[3:])):%Y-%m-%d %H:%M}"
    elif re.fullmatch(r"\d\d?:\d\d", text):
        has_passed = text.zfill(5) < f"{now:%H:%M}"
        text = f"{now + timedelta(1 if has_passed else 0):%Y-%m-%d} {text}"
    elif re.fullmatch(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d.+", text):  # With seconds or an offset.
        text = f"{workspace.now(text.upper()).astimezone(workspace.timezone):%Y-%m-%d %H:%M}"
    if due := parse_due(text.upper()):
        return due
    raise InputError(
        f"{written[:80]!r} is not a due day; write it like 2027-02-03, 2027-02-03T16:00, tomorrow or friday"
    )
