"""How each part of a conversation looks."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.columns import Columns
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from wolftools.agent import reports
from wolftools.agent.reports import call_summary, money, short_paths
from wolftools.base.jsontext import Json
from wolftools.chat.painter import Prose, flat, styled
from wolftools.records.stages import Reply
from wolftools.tools.caller import Choice, Question

OUTPUT_LINES = 3
FLOOD_CHARACTERS = 20_000
COLUMN_GAP = 2
LEAST_LAST_COLUMN = 16
BLANK = Text()
_DIFF_STYLES = {"+": "toolDiffAdded", "-": "toolDiffRemoved", "@": "muted"}
_VERDICTS = {
    "once": "Allowed once.",
    "session": "Allowed for this session.",
    "always": "Always allowed.",
    "trust": "Allowed, and the project is trusted.",
    "deny": "Refused.",
}


class Margin:
    """Content with a mark beside each of its rows, so that no row can pass for the chat's own."""

    def __init__(self, content: RenderableType, mark: str, style: str, *, then: str | None = None) -> None:
        self._content, self._style = content, style
        self._first, self._rest = mark, mark if then is None else then

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        inside = options.update_width(max(options.max_width - len(self._first), 1))
        for number, line in enumerate(console.render_lines(self._content, inside, pad=False)):
            yield Segment(self._rest if number else self._first, console.get_style(self._style))
            yield from line
            yield Segment.line()


def said(message: str, mark: str = "›") -> RenderableType:
    return Group(BLANK, Margin(styled(message.strip(), "said"), f"{mark} ", "title", then="  "))


def note(text: object, style: str = "muted") -> RenderableType:
    return Group(BLANK, styled(text, style))


def attached(names: list[str]) -> RenderableType:
    return Margin(styled(", ".join(names), "dim"), "  + ", "dim", then="    ")


def shell_output(lines: str) -> RenderableType:
    """Drawing a flood would take longer than printing it did, so only its end is shown."""
    shown = lines if len(lines) <= FLOOD_CHARACTERS else "…" + lines[-FLOOD_CHARACTERS:]
    return Margin(styled(shown, "toolOutput"), "  │ ", "dim")


def tool_call(name: str, arguments: Json) -> RenderableType:
    line = flat("")
    line.append_text(flat(name, "tool")).append(" ").append_text(flat(call_summary(arguments), "toolOutput"))
    return Group(BLANK, Margin(line, "● ", "accent"))


def tool_result(outcome: str, output: str) -> RenderableType:
    if outcome != "success":
        reason = output.strip() if output.lower().startswith(outcome) else f"{outcome}: {output.strip()}"
        return Margin(styled(short_paths(reason), "error"), "  ✗ ", "error", then="    ")
    lines = [line for line in short_paths(output).split("\n") if line.strip()] or ["done"]
    shown = lines[:OUTPUT_LINES] + (["…"] if len(lines) > OUTPUT_LINES else [])
    return Margin(Group(*(flat(line, "toolOutput") for line in shown)), "  ✓ ", "success", then="    ")


def checklist(lines: list[str]) -> RenderableType:
    return Margin(styled("\n".join(lines), "toolOutput"), "    ", "dim")


def last_lines(lines: list[str]) -> RenderableType:
    return Margin(Group(*(flat(line, "toolOutput") for line in lines)), "  │ ", "dim")


def command_result(outcome: str, lines: list[str]) -> RenderableType:
    mark, style = ("  ✓ ", "success") if outcome == "success" else ("  ✗ ", "error")
    lines = [*lines, "[stopped]"] if outcome == "stopped" else lines
    return Margin(styled(short_paths("\n".join(lines)), "toolOutput"), mark, style, then="    ")


def changes(lines: list[str]) -> RenderableType:
    """A line that wraps is indented, so that its second row cannot pass for another change."""
    rows: list[RenderableType] = []
    for line in lines:
        style = _DIFF_STYLES.get(line[0], "muted")
        rows.append(Margin(styled(line[1:], style), line[0], style, then=" "))
    return Margin(Group(*rows), "  │ ", "dim")


def _diff(text: str) -> RenderableType:
    before, after, *lines = text.split("\n")
    changes = (styled(line, _DIFF_STYLES.get(line[:1], "toolDiffContext")) for line in lines)
    return Group(styled(short_paths(f"{before}\n{after}"), "muted"), *changes)


def approval(question: Question) -> RenderableType:
    """The whole call, however long: nobody can approve what was cut."""
    is_diff = re.match(r"--- .*\n\+\+\+ ", question.preview)
    preview = _diff(question.preview) if is_diff else styled(question.preview)
    reason = styled(short_paths(" ".join(question.reason.split())))
    parts: list[RenderableType] = [Text.assemble(flat(f"{question.tool} needs your approval:", "asking"), " ", reason)]
    parts.append(Margin(preview, "  │ ", "warning"))
    parts += [styled(line, "muted") for line in question.consequences]
    return Group(BLANK, *parts)


def verdict(choice: Choice | None) -> RenderableType:
    return styled(_VERDICTS[choice] if choice else "Not answered, so it did not run.", "muted")


def ending(reply: Reply, seconds: float, expected_model: str) -> RenderableType:
    """Why the turn ended early, if it did, and what it cost. The model is named if it was a fallback."""
    usage = reply.usage
    cached = f" ({usage.cached:,} cached)" if usage.cached else ""
    cost = "cost unknown" if usage.cost is None else money(usage.cost)
    model = None if reply.model == expected_model else reply.model
    facts = [model, f"{usage.input:,} tokens in{cached}, {usage.output:,} out", cost, f"{seconds:.1f}s"]
    reason = [styled(short_paths(reply.reason), "warning")] if reply.reason else []
    return Group(BLANK, *reason, styled(" · ".join(filter(None, facts)), "dim"))


def draw(report: reports.Report) -> RenderableType:
    return Group(*(_text(part) if isinstance(part, reports.Text) else _Table(part) for part in report))


def _text(part: reports.Text) -> RenderableType:
    match part.style:
        case "markdown":
            return Prose(part.text)
        case "said":
            return said(part.text)
        case "excerpt":
            return Margin(styled(part.text), " " * 6, "text")
    return (flat if part.one_line else styled)(part.text, "dim" if part.style == "hint" else part.style)


class _Table:
    """The last column gives way in a narrow window. Where that is not enough, each row takes several lines."""

    def __init__(self, rows: reports.Table) -> None:
        self._rows = rows

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if not self._rows:
            return
        columns = zip_longest(*self._rows, fillvalue=reports.BLANK)
        *leading, last = (max(cell_len(cell.text) for cell in column) for column in columns)
        needed = sum(width + COLUMN_GAP for width in leading) + min(last, LEAST_LAST_COLUMN)
        if needed <= options.max_width:
            yield _grid(self._rows)
        elif all(cell.style == "title" for cell in self._rows[0]) and len(self._rows[0]) > 1:
            yield from (_labelled(self._rows[0], row) for row in self._rows[1:])
        else:
            yield from map(_stacked, self._rows)


def _grid(rows: reports.Table) -> Table:
    table = Table.grid(padding=(0, COLUMN_GAP, 0, 0), expand=True)
    for row in rows:
        table.add_row(*map(_text, row))
    table.columns[-1].ratio = 1
    return table


def _labelled(heading: Sequence[reports.Text], row: Sequence[reports.Text]) -> RenderableType:
    """The first cell, and under it each of the others with the name of its column."""
    _, *facts = (styled(f"{name.text.strip()} {cell.text.strip()}") for name, cell in zip(heading, row, strict=True))
    return Group(styled(row[0].text, "title"), Margin(Columns(facts, padding=(0, COLUMN_GAP)), "    ", "text"))


def _stacked(row: Sequence[reports.Text]) -> RenderableType:
    """The last cell goes under the others."""
    *leading, last = row
    if not leading:
        return _text(last)
    first_line = Columns([_text(cell) for cell in leading if cell.text], padding=(0, COLUMN_GAP))
    return Group(first_line, Margin(_text(last), "    ", "text"))
