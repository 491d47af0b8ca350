"""What a program in `providers/` reads and prints. docs/models.md describes it."""

from collections.abc import Iterable

from wolftools.models import failures
from wolftools.models.dialects.common import Draft, Request
from wolftools.workspace.jsontext import Json

VERSION = 1


def body(request: Request) -> Json:
    return {
        "version": VERSION,
        "model": request.model.name,
        "system": request.system,
        "messages": request.messages,
        "tools": request.tools,
        "schema": request.schema,
        "max_output": request.max_output,
    }


def read(events: Iterable[Json], draft: Draft) -> None:
    for event in events:
        if event.get("error"):
            raise failures.from_stream(event["error"])
        if not event.keys() & {"text", "tool_call", "usage", "cut_off"}:
            raise KeyError("text, tool_call or usage")
        draft.add_text(event.get("text"))
        if call := event.get("tool_call"):
            draft.add_call(call.get("id"), call["name"], call.get("arguments"))
        usage = event.get("usage") or {}
        draft.count(**{name: usage.get(name) for name in ("input", "output", "cached", "cost")})
        draft.cut_off = draft.cut_off or bool(event.get("cut_off"))
    draft.finished = bool(draft.content)
