"""A turn's events as the updates that an editor draws, and the gate's questions as its requests for permission."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from acp import schema

from wolftools.api import Event, Question
from wolftools.base.jsontext import Json
from wolftools.base.names import random_id
from wolftools.base.text import fenced, one_line, visible

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
)

PLAN_TOOL = "plan"
TITLE_CHARACTERS = 200

_KINDS: dict[str, schema.ToolKind] = {
    "read": "read",
    "read_file": "read",
    "write_file": "edit",
    "shell": "execute",
    "fetch": "fetch",
}
_STEP_STATUSES: dict[str, schema.PlanEntryStatus] = {"done": "completed", "in_progress": "in_progress"}
_OPTIONS: dict[str, tuple[str, schema.PermissionOptionKind]] = {
    "once": ("Allow once", "allow_once"),
    "session": ("Allow in this session", "allow_always"),
    "always": ("Always allow", "allow_always"),
    "trust": ("Trust this project", "allow_always"),
    "deny": ("Deny", "reject_once"),
}


@dataclass
class _Call:
    id: str  # Ours: a model may use one id again in a later turn, and an editor would draw over the first call.
    tool: str
    arguments: Json
    diff: schema.FileEditToolCallContent | None = None

    @property
    def title(self) -> str:
        subjects = (self.arguments[key] for key in ("command", "path", "url", "query", "name") if key in self.arguments)
        return visible(one_line(f"{self.tool} {next(subjects, '')}", TITLE_CHARACTERS))

    @property
    def is_plan(self) -> bool:
        return self.tool == PLAN_TOOL and isinstance(self.arguments.get("steps"), list)


class Updates:
    """For one turn, or for one replay of a session."""

    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self._open: dict[str, _Call] = {}  # By the id in its events.
        self._mid_reply = False  # Text has been sent since the model was last asked.
        self._separator = ""  # An editor joins chunks of text, so a remark of ours needs a blank line after it.

    def of(self, event: Event) -> Iterator[Update]:
        data = event.data
        if event.name.startswith("tool."):
            yield from self._of_call(event.name, data)
        elif event.name == "llm.delta":
            yield said(self._separator + data["text"])
            self._mid_reply, self._separator = True, ""
        elif event.name == "llm.thought":
            yield schema.AgentThoughtChunk(content=schema.TextContentBlock(text=data["text"]))
        elif event.name == "user.message":
            yield schema.UserMessageChunk(content=schema.TextContentBlock(text=data["text"]))
        elif event.name == "llm.request" and self._mid_reply:
            self._mid_reply, self._separator = False, "\n\n"
        elif event.name in ("llm.retry", "llm.fallback") and self._mid_reply:
            yield self.remark("That reply broke off, and starts again.")
        elif event.name == "warning":
            yield self.remark(f"Warning: {data['message']}")

    def remark(self, text: str) -> Update:
        opening = "\n\n" if self._mid_reply else self._separator
        self._mid_reply, self._separator = False, "\n\n"
        return said(f"{opening}({visible(text)})")

    def unfinished(self) -> Iterator[Update]:
        """Close the calls that the turn's end has left open."""
        while self._open:
            _, call = self._open.popitem()
            if not call.is_plan:
                yield schema.ToolCallProgress(
                    tool_call_id=call.id, status="failed", content=[_text("The turn ended first.")]
                )

    def permission(self, question: Question) -> tuple[schema.ToolCallUpdate, list[schema.PermissionOption]]:
        """A question about a spending cap belongs to no call, and so is shown as one of its own."""
        asked = (call for call in self._open.values() if call.tool == question.tool)
        call = next(asked, None) or _Call(random_id(), question.tool, {})
        reasons = "\n".join([f"Needs your approval: {one_line(question.reason)}", *question.consequences])
        shown = schema.ToolCallUpdate(
            tool_call_id=call.id,
            title=call.title,
            status="pending",
            content=[_text(visible(reasons)), call.diff or _text(visible(question.preview))],
            raw_input=call.arguments,
        )
        options = [
            schema.PermissionOption(option_id=choice, name=_OPTIONS[choice][0], kind=_OPTIONS[choice][1])
            for choice in question.at_terminal
        ]
        return shown, options

    def _of_call(self, name: str, data: Json) -> Iterator[Update]:
        self._mid_reply, self._separator = False, ""
        call = self._open.get(data["id"])
        if name == "tool.called":
            call = self._open[data["id"]] = _Call(random_id(), data["tool"], data["arguments"])
            if not call.is_plan:
                yield self._start(call, data["effect"])
        elif call is None:
            if name == "tool.completed":  # It was refused before it reached the gate.
                yield _failed(_Call(random_id(), data["tool"], {}), data["output"])
        elif name == "tool.result":
            del self._open[data["id"]]
            yield _end(call, data["outcome"] == "success", data["output"])
        elif not call.is_plan:
            yield from _progress(call, name, data)

    def _start(self, call: _Call, effect: str | None) -> Update:
        path, locations = call.arguments.get("path"), []
        if effect in ("read_file", "write_file") and isinstance(path, str) and path.isprintable():
            locations = [schema.ToolCallLocation(path=os.path.normpath(self._cwd / os.path.expanduser(path)))]
        kind = _KINDS.get(effect or "", "other")
        return schema.ToolCallStart(
            tool_call_id=call.id,
            title=call.title,
            kind=kind,
            status="pending",
            locations=locations,
            raw_input=call.arguments,
        )


def said(text: str) -> Update:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))


def _progress(call: _Call, name: str, data: Json) -> Iterator[Update]:
    if name == "tool.started":
        yield schema.ToolCallProgress(tool_call_id=call.id, status="in_progress")
    elif name == "tool.edit":
        call.diff = schema.FileEditToolCallContent(path=data["path"], old_text=data["old"], new_text=data["new"])
        yield schema.ToolCallProgress(tool_call_id=call.id, content=[call.diff])
    elif name == "tool.output" and data["lines"]:
        yield schema.ToolCallProgress(tool_call_id=call.id, content=[_text("\n".join(data["lines"]))])


def _end(call: _Call, succeeded: bool, output: str) -> Update:
    if call.is_plan and succeeded:
        return schema.AgentPlanUpdate(entries=[_plan_entry(step) for step in call.arguments["steps"]])
    if call.is_plan:
        return _failed(call, output)
    content = call.diff if call.diff and succeeded else _text(output)
    return schema.ToolCallProgress(
        tool_call_id=call.id, status="completed" if succeeded else "failed", content=[content]
    )


def _failed(call: _Call, output: str) -> Update:
    """For a call that has not been shown yet."""
    return schema.ToolCallStart(tool_call_id=call.id, title=call.title, status="failed", content=[_text(output)])


def _plan_entry(step: object) -> schema.PlanEntry:
    fields = step if isinstance(step, dict) else {"text": step}
    status = _STEP_STATUSES.get(str(fields.get("status")), "pending")
    return schema.PlanEntry(content=str(fields.get("text", "")), priority="medium", status=status)


def _text(text: str) -> schema.ContentToolCallContent:
    """Fenced, since an editor would draw it as markdown, and so hide a part of a command or fetch an image."""
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=fenced(text)))
