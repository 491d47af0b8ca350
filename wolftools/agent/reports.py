"""What the slash commands show, in parts that the terminal draws in colour and the other front ends print as text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from wolftools.base.jsontext import Json, to_json
from wolftools.base.text import clip, fenced, one_line, some_of, visible
from wolftools.workspace.paths import Workspace
from wolftools.workspace.waiting import count_waiting

BAR_WIDTH = 30
MAX_SESSIONS = 20
RECAP_CHARACTERS = 600
DIFF_CHARACTERS = 20_000
MAX_FILES = 20


@dataclass(frozen=True)
class Text:
    text: str
    style: str = "text"  # A token of the theme, or: markdown, said, excerpt, hint.
    one_line: bool = False


Table = Sequence[Sequence[Text]]
Report = list[Text | Table]
BLANK = Text("")


@dataclass
class Exchange:
    id: str
    asked: str = ""
    answered: str = ""


def as_text(report: Report, *, for_channel: bool = False) -> str:
    """A channel shows markdown on a small screen, so its tables are fenced and it gets no hints."""
    lines = []
    for part in report:
        if not isinstance(part, Text):
            lines.append(fenced(_aligned(part), "") if for_channel else _aligned(part))
        elif not (for_channel and part.style == "hint"):
            lines.append(part.text)
    return "\n".join(lines).strip("\n")


def _aligned(table: Table) -> str:
    rows = [[cell.text for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    indent = "\n" + " " * sum(width + 2 for width in widths[:-1])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip().replace("\n", indent) for row in rows)


def recap(session: str, turns: list[Exchange]) -> Report:
    """Where the conversation stands, wherever it was held."""
    if not turns:
        return []
    parts: Report = []
    if turns[-1].asked:
        parts.append(Text(clip(turns[-1].asked, RECAP_CHARACTERS), "said"))
    if turns[-1].answered:
        parts += [BLANK, Text(clip(turns[-1].answered, RECAP_CHARACTERS), "markdown")]
    unfinished = "" if turns[-1].answered else ' It has no reply; "go on" continues it.'
    return [*parts, BLANK, Text(f"That was the last turn of {session}.{unfinished} /new starts afresh.", "hint")]


def glossary(sections: dict[str, list[tuple[str, str]]]) -> Report:
    rows: list[list[Text]] = []
    for title, pairs in sections.items():
        if pairs:
            rows += [[BLANK], [Text(title, "title")]]
            rows += [[Text(term), Text(clip(meaning, 120), "muted")] for term, meaning in pairs]
    return [rows[1:]]


def sessions(records: list[Json], current: str) -> Report:
    rows = [
        [
            Text("●" if record["session"] == current else "", "accent"),
            Text(record["session"] + (" (running)" if record["busy"] else "")),
            Text(record["updated"][:16].replace("T", " "), "muted"),
            Text(record.get("title") or record["last_message"], "muted", one_line=True),
        ]
        for record in records[:MAX_SESSIONS]
    ]
    older = f" wolf-session list shows all {len(records)}." if len(records) > MAX_SESSIONS else ""
    return _listing(rows, f"/sessions NAME opens one.{older}", "No session has a turn yet.")


def branches(turns: list[Exchange], on_this_branch: set[str]) -> Report:
    rows = [
        [
            Text("●" if turn.id in on_this_branch else "", "accent"),
            Text(str(number)),
            Text(f"{_excerpt(turn.asked, 60)} → {_excerpt(turn.answered, 200)}", one_line=True),
        ]
        for number, turn in enumerate(turns, 1)
    ]
    return _listing(rows, "● marks this branch. /branch N carries on from turn N.", "This session has no turn yet.")


def context(record: Json) -> Report:
    tokens = dict(record["tokens"])
    total, budget = tokens.pop("total"), tokens.pop("budget")
    largest = max([1, *tokens.values()])
    bars = [
        [Text(name), Text(f"{size:>7,}"), Text("━" * max(1, BAR_WIDTH * size // largest), "accent", one_line=True)]
        for name, size in tokens.items()
        if size
    ]
    parts: Report = [Text(f"{total:,} of {budget:,} tokens", "title"), bars]
    if record["memory"]:
        parts += [BLANK, Text("Recalled", "title"), *fragments(record["memory"], record["workspace"])]
    facts = {
        "Skills": ", ".join(skill["name"] for skill in record["skills"]),
        "Tools": ", ".join(tool["name"] for tool in record["tools"]),
        "Cut": "; ".join(record["cut"]),
        "Tainted": "the prompt holds text from outside" if record["tainted"] else "",
        "Snapshot": short_paths(record["snapshot"]),
    }
    return [*parts, BLANK, [[Text(name), Text(value, "muted")] for name, value in facts.items() if value]]


def fragments(found: list[Json], root: str) -> Report:
    parts: Report = []
    for fragment in found:
        source = f"{fragment.get('source', 'added')}:{fragment.get('line', 1)}".removeprefix(f"{root}/")
        parts.append(Text(f"{fragment.get('score', 1):.2f}  {source}", "muted"))
        parts.append(Text(_excerpt(fragment["text"], 240), "excerpt"))
    return parts


def usage(rows: list[Json], group: str, period: str) -> Report:
    heading, *lines = _usage_cells(rows, [group], period)
    return [[[Text(cell, "title") for cell in heading], *([Text(cell) for cell in line] for line in lines)]]


def jobs(records: list[Json]) -> Report:
    rows = []
    for record in (record for record in records if record["status"] in ("queued", "running", "pending")):
        cost = money(record["cost"]) if record["cost"] else f"{record['tokens']:,} tokens"
        name = Text("  " * record["depth"] + record["run_id"], "title")
        rows.append(
            [name, Text(record["status"]), Text(cost), Text("\n".join([one_line(record["task"], 60), *record["plan"]]))]
        )
    return [rows] if rows else [Text("No job is under way.", "muted")]


def job_workspace(record: Json) -> Report:
    facts = {
        "Run": f"{record['run_id']} of {record['job_id']}: {record['status']}",
        "Folder": record["path"],
        "Changes": "\n".join(record["git_status"]) or "nothing to commit",
        "Commits": "\n".join(record["commits"]) or "none yet",
    }
    return [[[Text(name, "title"), Text(value)] for name, value in facts.items()]]


def waiting_line(messages: int, approvals: int) -> str:
    """Empty if nothing waits."""
    counts = {"unread message": messages, "approval": approvals}
    return " and ".join(f"1 {noun}" if count == 1 else f"{count} {noun}s" for noun, count in counts.items() if count)


def inbox_line(workspace: Workspace) -> str:
    line = waiting_line(*count_waiting(str(workspace.root)))
    return line and f"In your inbox: {line}. See wolf-inbox."


def call_summary(arguments: Json) -> str:
    """What a call acts on comes first and needs no name. The text of an edit is left to its diff."""
    values = {name: value if isinstance(value, str) else to_json(value) for name, value in arguments.items()}
    if "path" in values:
        values = {name: value for name, value in values.items() if name not in ("content", "old", "new")}
    if len(values) == 1:
        return short_paths(*values.values())
    subjects = [values.pop(name) for name in ("command", "pattern", "path") if name in values]
    rest = ", ".join(f"{name}={value}" for name, value in values.items())
    return short_paths(" ".join([*subjects, f"({rest})"] if subjects and rest else subjects or [rest]))


def short_paths(text: str) -> str:
    return re.sub(rf"(?<!\S){re.escape(str(Path.home()))}(?=/|$)", "~", text)


def money(amount: float) -> str:
    return "<$0.0001" if 0 < amount < 0.00005 else f"${amount:,.4f}"


def usage_table(rows: list[Json], groups: list[str]) -> str:
    if not rows:
        return "No model calls were recorded.\n"
    lines = _usage_cells(rows, groups, "total" if len(rows) > 1 else None)
    return _aligned([[Text(cell) for cell in line] for line in lines]) + "\n"


def _usage_cells(rows: list[Json], groups: list[str], total: str | None) -> list[list[str]]:
    """A heading, the rows, and their sum under the name `total`. The figures are aligned on the right."""
    counts = ("calls", "input", "cached", "output")
    if total:
        sums = {name: sum(row[name] for row in rows) for name in (*counts, "known_cost", "unpriced_calls")}
        rows = [*rows, dict.fromkeys(groups, " ") | {groups[0]: total} | sums]
    names, figures = [groups], [[*counts, "cost"]]
    for row in rows:
        names.append([" ".join(visible(row[group] or "-").split()) for group in groups])
        figures.append([*(f"{row[name]:,}" for name in counts), cost_text(row)])
    widths = [max(map(len, column)) for column in zip(*figures, strict=True)]
    return [[*left, *map(str.rjust, right, widths)] for left, right in zip(names, figures, strict=True)]


def cost_text(row: Json) -> str:
    if not row["unpriced_calls"]:
        return money(row["known_cost"])
    return f"{money(row['known_cost'])} + unknown" if row["known_cost"] else "unknown"


def _excerpt(text: str, length: int) -> str:
    return clip(" ".join(text.split()), length)


def _listing(rows: Table, advice: str, when_empty: str) -> Report:
    return [rows, BLANK, Text(advice, "dim")] if rows else [Text(when_empty, "muted")]


def file_names(checkpoint: Json, most: int = 3) -> str:
    names = [path.removeprefix(f"{checkpoint['folder']}/") for path in checkpoint["paths"]]
    names += checkpoint["actions"]
    return some_of(names, most)


def change_text(change: Json) -> str:
    return change["diff"] or f"{change['name']}: changed, and not kept, since {change['reason']}\n"


def changes(records: list[Json]) -> Report:
    whole = "".join(map(change_text, records)).removesuffix("\n")
    parts: Report = [Text(fenced(clip(whole, DIFF_CHARACTERS), "diff"), "markdown")]
    if len(whole) > DIFF_CHARACTERS:
        parts.append(Text(f"All of it: wolf-project diff {records[0]['turn_id']}", "muted"))
    return parts


def restored_text(change: Json) -> str:
    if change["reason"]:
        return f"not restored: {change['name']}, since {change['reason']}"
    if not change["path"]:
        return str(change["name"])
    return f"{'removed' if change['status'] == 'deleted' else 'restored'} {change['name']}"


def way_back(records: list[Json], command: str) -> str:
    if done := [record for record in records if not record["reason"]]:
        return f"To take this undo back: {command} {done[0]['turn_id']}"
    return "Nothing was changed." if records else "Nothing to restore: that is undone already."


def restored(records: list[Json], command: str) -> Report:
    skipped_first = sorted(records, key=lambda record: not record["reason"])
    lines = [Text(restored_text(record), "warning" if record["reason"] else "text") for record in skipped_first]
    more = [Text(f"and {len(lines) - MAX_FILES} more")] if lines[MAX_FILES:] else []
    return [*lines[:MAX_FILES], *more, Text(way_back(records, command), "muted")]
