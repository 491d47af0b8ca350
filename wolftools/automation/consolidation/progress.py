"""Which entries of finished days are still to be consolidated."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wolftools.base.conflicts import markdown_in
from wolftools.base.files import read_text
from wolftools.base.jsonl import append_json, read_lines
from wolftools.base.state import State, load_cache, save_state
from wolftools.memory.formats.entries import Entry, day_in, digest
from wolftools.memory.formats.episodes import FORGETTING, IMPORTED
from wolftools.memory.index.sources import read_entries
from wolftools.workspace.paths import Workspace

_STUCK_FILE = "consolidation-stuck.json"
_DAY_HEADING = re.compile(r"^##\s+(?:compaction for\s+)?(\d{4}-\d\d-\d\d)\s*$", re.IGNORECASE | re.MULTILINE)


class Day(Struct, frozen=True):
    day: str
    file: Path
    entries: list[Entry]


class _Done(State):
    of: str
    keys: str = ""  # With spaces between them.
    undone: bool = False  # The earlier lines of this name no longer count.


class _Stuck(State):
    days: dict[str, int]


def week_file(workspace: Workspace, day: str) -> Path:
    year, week, _ = date.fromisoformat(day).isocalendar()
    return workspace.consolidated / f"{year}-W{week:02}.md"


def key_of(entry: Entry) -> str:
    return digest(f"{entry.time} {' '.join(entry.text.split())}")[:10]


def _file(workspace: Workspace) -> Path:
    """Beside the summaries, so that it travels with them through git."""
    return workspace.consolidated / ".done.jsonl"


def finished(workspace: Workspace) -> dict[str, set[str]]:
    """The keys of the work that is done: entries by their day, and other work by its name."""
    done: dict[str, set[str]] = {}
    for line in read_lines(_file(workspace), _Done):
        if line.undone:
            done[line.of] = set()
        done.setdefault(line.of, set()).update(line.keys.split())
    return done


def mark_finished(workspace: Workspace, of: str, keys: list[str]) -> None:
    append_json(_file(workspace), _Done(of, " ".join(keys)))


def reopen_week(workspace: Workspace, day: str) -> None:
    """Call before writing a day's summary. Once a deleted week is back, nothing else shows that it is incomplete."""
    if not (week := week_file(workspace, day)).exists():
        days = [of for of, keys in finished(workspace).items() if keys and day_in(of) == of]
        if reopened := [_Done(of, undone=True) for of in days if week_file(workspace, of) == week]:
            append_json(_file(workspace), *reopened)


def mark_stuck(workspace: Workspace, days: list[str], *, refused: bool) -> None:
    """Note the days at which a run gave up. A refusal counts double: one failed call is more likely an outage."""
    counts = _stuck(workspace)
    counts |= {day: counts.get(day, 0) + 1 + refused for day in days}
    save_state(workspace.store / _STUCK_FILE, _Stuck(counts), durable=False)


def _stuck(workspace: Workspace) -> dict[str, int]:
    return (load_cache(workspace.store / _STUCK_FILE, _Stuck) or _Stuck({})).days


def pending_days(workspace: Workspace, today: date, *, imported: bool = False) -> list[Day]:
    """Oldest first, but those at which runs keep giving up come last. Imported history waits to be asked for."""
    done, days = finished(workspace), []
    summaries = (read_text(path, lenient=True) for path in markdown_in(workspace.consolidated))
    summarised = {day for text in summaries for day in _DAY_HEADING.findall(text)}
    for path in markdown_in(workspace.episodes):
        day = day_in(path.name)
        if not day or day >= today.isoformat():
            continue
        if day in summarised and day not in done:
            continue  # Wolffish did this one.
        # Deleting a week's summary asks for it to be made again.
        keys = done.get(day, set()) if week_file(workspace, day).exists() else set()
        trusted = trusted_entries(workspace, path, imported=imported)
        if entries := [entry for entry in trusted if key_of(entry) not in keys]:
            days.append(Day(day, path, entries))
    stuck = _stuck(workspace)
    return sorted(days, key=lambda pending: stuck.get(pending.day, 0) // 2)


def trusted_entries(workspace: Workspace, path: Path, *, imported: bool = True) -> Iterator[Entry]:
    """Text from outside never reaches the summarising model. Of such a turn, only the owner's own words do."""
    for entry in read_entries(workspace, "episode", path):
        if FORGETTING in entry.text or (entry.origin.turn.startswith(IMPORTED) and not imported):
            continue
        if not entry.origin.outside:
            yield entry
        elif entry.origin.owner_spoke and entry.text.startswith("User: "):
            yield replace(entry, text=f"User: {typed_in(entry)}")


def typed_in(entry: Entry) -> str:
    """The user's message, without the tools and the reply. Nothing if the turn began by itself."""
    if not entry.text.startswith("User: "):
        return ""
    return re.split(r" \| (?:Tools|Reply): ", entry.text)[0].removeprefix("User: ")
