"""`motor/tasks/TASK-ID.md`: the tool calls of one turn."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from wolftools.base.conflicts import without_conflicts
from wolftools.base.files import write_file
from wolftools.base.jsontext import to_json
from wolftools.base.names import encode_name
from wolftools.base.text import clip, lazy_regex, one_line
from wolftools.memory.formats.entries import MARK, OUTSIDE, OWNER, Entry, Origin, day_in, read_mark, write_mark
from wolftools.memory.formats.episodes import FORGETTING, WEB_TOOL, Step, forgets
from wolftools.records.scope import Scope, scope_key
from wolftools.workspace.paths import Workspace

__all__ = ["Status", "Step", "parse_task", "task_text", "write_task"]

Status = Literal["RUNNING", "SUCCEEDED", "FAILED", "STOPPED"]

TITLE_CHARS = 80
OUTPUT_CHARS = 2000

_STEP = lazy_regex(r"\n###[ \t]+step[ \t]+\d+:?[ \t]*(\S*).*", re.IGNORECASE)
_LABEL = r"\n[-*+]?[ \t]*\*\*(?:%s)(?::\*\*|\*\*:)[ \t]*"
_STATUS, _CREATED = (lazy_regex(_LABEL % name + r"(\S*)", re.IGNORECASE) for name in ("status", "created"))
_BOOKKEEPING = lazy_regex(
    _LABEL % "id|status|created|updated|steps|started|duration|attempts|result"
    + r".*|\n(?:<!--\s*wolf|##\s+steps|```).*|"
    + _LABEL % r"\w+",
    re.IGNORECASE,
)
# What these print is memory already; indexed again, it would outlive its original.
_MEMORY_TOOLS = ("memory_", "conversation_", "wolffish_recall", "wolffish_memory", "todo_list")
# Instructions and tools' schemas say nothing of what was done, and are the same in every log.
_LOADER = "load_capability"
_SCHEMAS = lazy_regex(r'Call these through call_tool: \{"name":.*')


def write_task(
    workspace: Workspace,
    task_id: str,
    title: str,
    status: Status,
    steps: list[Step],
    *,
    turn_id: str,
    scope: Scope,
    guest: bool,
    outside: bool,
) -> Path:
    name = "TASK-" + encode_name(task_id.removeprefix("TASK-"))
    if forgets(steps):
        title = FORGETTING
        steps = [Step(step.name, {}, step.outcome, "", step.started, step.seconds, step.attempts) for step in steps]
    created = steps[0].started if steps else workspace.now()
    updated = steps[-1].started + timedelta(seconds=steps[-1].seconds) if steps else created
    lines = [
        f"# Task: {one_line(title, TITLE_CHARS) or '(empty)'}",
        write_mark(Origin(turn_id, "", scope_key(scope), outside or guest)),
        "",
        f"- **ID:** {name}",
        f"- **Status:** {status}",
        f"- **Created:** {_instant(created)}",
        f"- **Updated:** {_instant(updated)}",
        f"- **Steps:** {sum(step.outcome == 'success' for step in steps)}/{len(steps)} succeeded",
        "",
        "## Steps",
    ]
    for number, step in enumerate(steps, 1):
        lines += _step_lines(number, step)
    path = workspace.tasks / f"{name}.md"
    write_file(path, "\n".join(lines) + "\n", durable=False)
    return path


def _step_lines(number: int, step: Step) -> list[str]:
    failed = step.outcome in ("failed", "denied", "blocked")
    sign, result = (
        ("✅", "succeeded") if step.outcome == "success" else ("❌", "failed") if failed else ("⏳", "running")
    )
    result = "waiting for approval" if step.outcome == "waiting" else result
    return [
        "",
        f"### Step {number}: {one_line(step.name, TITLE_CHARS)} {sign}",
        f"- **Args:** `{one_line(to_json(step.arguments), OUTPUT_CHARS)}`",
        f"- **Started:** {_instant(step.started)}",
        f"- **Duration:** {step.seconds:.2f}s",
        f"- **Attempts:** {step.attempts}",
        f"- **{'Error' if failed else 'Output'}:** {one_line(step.output, OUTPUT_CHARS) or '(empty)'}",
        f"- **Result:** {result}",
    ]


def _instant(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_task(text: str) -> list[Entry]:
    """One entry for each step, led by the task's title; or one for a task that has no numbered steps."""
    head, *steps = _STEP.split(without_conflicts(text))
    status, created, mark = _STATUS.search(head), _CREATED.search(head), MARK.search(head)
    names, last_line = steps[::2], text.count("\n") + 1
    is_marked = mark and head[: mark.start()].endswith("\n")  # Not one that an unescaped title holds.
    origin = read_mark(mark[1]) if mark and is_marked else OUTSIDE if any(map(WEB_TOOL.match, names)) else OWNER
    title = task_text(head).lstrip("# ").removeprefix("Task: ")
    state, day = f" ({status[1].lower()})" if status else "", day_in(created[1]) if created else None
    if not steps:
        return [Entry(f"Task: {title}{state}", 1, last_line, day, origin=origin)] if title else []
    entries, line = [], head.count("\n") + 2
    for name, body in zip(names, steps[1::2], strict=True):
        if name != _LOADER and not name.startswith(_MEMORY_TOOLS):
            said = f"Task: {clip(title, 200)}{state} | Tools: {name} {task_text(_SCHEMAS.sub('', body))}"
            entries.append(Entry(said, line, last_line, day, origin=origin))
        line += body.count("\n") + 1
    return entries


def task_text(text: str) -> str:
    """What a task's file says, on one line and without its times, counts and labels."""
    return " ".join(_BOOKKEEPING.sub(" ", text).replace("`", "").split())
