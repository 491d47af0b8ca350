"""Running totals of the ledger, so that checking a cap reads only the newest lines. A cache: delete it freely."""

import json
from dataclasses import dataclass, field

from wolftools.models import usage
from wolftools.workspace.files import write_file
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.paths import Workspace, file_stamp

VERSION = 1
RUNS_KEPT = 256  # The most recently charged. Keeping all would grow with the day.
SAVE_AFTER_BYTES = 4096

DAY = "day"


def purses_of(entry: Json) -> list[str]:
    """The totals that a call counts towards."""
    return [DAY, *(f"{kind}:{entry[kind]}" for kind in ("job", "run") if entry.get(kind))]


@dataclass
class Tally:
    day: str = ""
    offset: int = 0
    totals: dict[str, tuple[float, float]] = field(default_factory=dict)  # Tokens and money, by purse.

    def add(self, entry: Json) -> None:
        for purse in purses_of(entry):
            tokens, cost = self.totals.pop(purse, (0, 0))
            self.totals[purse] = (tokens + entry["input"] + entry["output"], cost + (entry.get("cost") or 0))

    def runs(self) -> list[str]:
        return [purse for purse in self.totals if purse.startswith("run:")]


def current(workspace: Workspace, *, save: bool) -> Tally:
    """Today's totals. With `save`, the caller holds the spending lock."""
    path, today = workspace.store / "spending/totals.json", f"{workspace.now():%Y-%m-%d}"
    try:
        stored = json.loads(path.read_bytes())
        totals = {purse: (tokens + 0, cost + 0) for purse, (tokens, cost) in stored["totals"].items()}
        tally = Tally(str(stored["day"]), int(stored["offset"]), totals) if stored["version"] == VERSION else Tally()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        tally = Tally()
    if not 0 <= tally.offset <= _size(workspace, tally.day):
        tally = Tally()  # The ledger was edited.
    saved_day, saved_offset = tally.day, tally.offset
    if tally.day != today:
        _catch_up(workspace, tally)
        tally = Tally(today, 0, {run: tally.totals[run] for run in tally.runs()})  # A run may outlast midnight.
    _catch_up(workspace, tally)
    if save and (saved_day != today or tally.offset - saved_offset > SAVE_AFTER_BYTES):
        for run in tally.runs()[:-RUNS_KEPT]:
            del tally.totals[run]
        write_file(path, to_json({"version": VERSION} | vars(tally)), durable=False)
    return tally


def _catch_up(workspace: Workspace, tally: Tally) -> None:
    for entry in usage.entries(usage.ledger_file(workspace, tally.day), tally.offset):
        tally.add(entry)
    tally.offset = _size(workspace, tally.day)


def _size(workspace: Workspace, day: str) -> int:
    stamp = file_stamp(usage.ledger_file(workspace, day))
    return stamp[2] if stamp else 0
