"""The ledger, `brain/usage/YYYY-MM-DD.jsonl`: one line for each model call, and reports over it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from wolftools.workspace.files import append_json, check_version
from wolftools.workspace.jsontext import Json
from wolftools.workspace.loglines import parse_line
from wolftools.workspace.paths import Workspace
from wolftools.workspace.shapes import Shape

VERSION = 1
GROUPS = ("day", "model", "session", "job")

_CALL: Shape = {"input": int | float, "output": int | float, "cached": int | float | None, "cost": int | float | None}


def ledger_file(workspace: Workspace, day: str) -> Path:
    return workspace.brain / "usage" / f"{day}.jsonl"


def record(workspace: Workspace, entry: Json) -> None:
    """Add a call to today's ledger."""
    now = workspace.now()
    line = {"version": VERSION, "time": now.isoformat(timespec="seconds")} | entry
    append_json(ledger_file(workspace, f"{now:%Y-%m-%d}"), line, durable=False)


def entries(path: Path, offset: int = 0) -> Iterator[Json]:
    """The calls in a ledger from `offset` on. A line that a crash tore, or an edit spoilt, is passed over."""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        file.seek(offset)
        for line in file:
            entry = parse_line(line, path, offset, _CALL)
            offset += len(line)
            if entry:
                check_version(entry, VERSION, path)
                amounts = (entry.get("input"), entry.get("output"), entry.get("cached", 0), entry.get("cost") or 0)
                if all(isinstance(amount, int | float) and 0 <= amount < math.inf for amount in amounts):
                    yield entry


@dataclass
class Totals:
    calls: int = 0
    input: int = 0
    output: int = 0
    cached: int = 0
    known_cost: float = 0.0
    unpriced_calls: int = 0

    def add(self, entry: Json) -> None:
        self.calls += 1
        self.input += entry["input"]
        self.output += entry["output"]
        self.cached += entry.get("cached", 0)
        self.known_cost = round(self.known_cost + (entry.get("cost") or 0), 10)
        self.unpriced_calls += entry.get("cost") is None


def report(
    workspace: Workspace, by: Sequence[str] | str = "day", since: date | None = None, until: date | None = None
) -> list[Json]:
    """One row for each value of the GROUPS in `by`, sorted; with none, one row for everything.

    A row holds its groups, the fields of Totals, and `cost`, which is None if any call's price is unknown.
    """
    groups = [by] if isinstance(by, str) else by
    rows: dict[tuple[str, ...], Totals] = {}
    for path in ledger_file(workspace, "").parent.glob("????-??-??.jsonl"):
        if str(since or date.min) <= path.stem <= str(until or date.max):
            for entry in entries(path):
                key = tuple(path.stem if group == "day" else str(entry.get(group) or "") for group in groups)
                rows.setdefault(key, Totals()).add(entry)
    return [
        {group: value or None for group, value in zip(groups, key, strict=True)}
        | vars(totals)
        | {"cost": None if totals.unpriced_calls else totals.known_cost}
        for key, totals in sorted(rows.items())
    ]
