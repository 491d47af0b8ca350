"""`motor/tasks/TASK-ID.md`: the tool calls of one turn."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from wolftools.memory.entries import MARK, OUTSIDE, OWNER, Entry, Origin, read_mark, write_mark
from wolftools.memory.markdown import day_in
from wolftools.workspace.files import write_file
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.names import encode_name
from wolftools.workspace.paths import Workspace
from wolftools.workspace.scope import Scope, scope_key
from wolftools.workspace.text import clip, one_line

Status = Literal["RUNNING", "SUCCEEDED", "FAILED", "STOPPED"]

TITLE_CHARS = 80
OUTPUT_CHARS = 2000
FORGETTING = "(asked to forget something)"
# Wolffish kept no mark of outside text, so its use of the web stands for one.
WEB_TOOL = re.compile(r"\b(?:web|browser)_[a-z]")

_STEP = re.compile(r"###\s+step\s+\d+:?\s*(\S*)", re.IGNORECASE)
_FIELD = re.compile(r"(?:[-*+]\s+)?\*\*(\w+)(?::\*\*|\*\*:)\s*")
_BOOKKEEPING = frozenset({"id", "status", "created", "updated", "steps", "started", "duration", "attempts", "result"})
# What these print is memory already; indexed again, it would outlive its original.
_MEMORY_TOOLS = ("memory_", "conversation_", "wolffish_recall", "wolffish_memory")


@dataclass(frozen=True)
class Step:
    name: str
    arguments: Json
    outcome: str  # success, failed, denied or blocked; anything else is still running.
    output: str
    started: datetime
    seconds: float = 0.0
    attempts: int = 1


def forgets(steps: list[Step]) -> bool:
    """Whether a turn forgot something. Its own record would otherwise bring that back."""
    return any(
        step.outcome == "success"
        and (
            step.name == "memory_forget"
            or re.search(r"wolf[- ]memory\b.*\bforget\b", str(step.arguments.get("command")))
        )
        for step in steps
    )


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
    lines = text.split("\n")
    header: dict[str, str] = {}
    parts: list[tuple[int, list[str]]] = [(1, [])]
    origin = None
    for number, line in enumerate(map(str.strip, lines), 1):
        if field := _FIELD.match(line):
            if field[1].lower() in _BOOKKEEPING:
                header.setdefault(field[1].lower(), line[field.end() :])
            else:
                parts[-1][1].append(line[field.end() :].strip("`"))
        elif step := _STEP.match(line):
            parts.append((number, [step[1]]))
        elif len(parts) == 1 and (mark := MARK.match(line)):
            origin = origin or read_mark(mark[1])
        elif line and not line.lower().startswith(("## steps", "```")):
            parts[-1][1].append(re.sub(r"(?i)^#+\s*(?:task:\s*)?", "", line))
    origin = origin or (OUTSIDE if any(said and WEB_TOOL.match(said[0]) for _, said in parts[1:]) else OWNER)
    status = f" ({header['status'].lower()})" if "status" in header else ""
    title, day = " ".join(parts[0][1]), day_in(header.get("created", ""))
    entries = [
        Entry(f"Task: {clip(title, 200)}{status} | Tools: {' '.join(said)}", line, len(lines), day, origin=origin)
        for line, said in parts[1:]
        if not said[0].startswith(_MEMORY_TOOLS)
    ]
    return entries if parts[1:] or not title else [Entry(f"Task: {title}{status}", 1, len(lines), day, origin=origin)]
