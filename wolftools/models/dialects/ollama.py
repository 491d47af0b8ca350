"""Ollama's own chat API: the only one of its APIs in which the window can be set."""

from collections.abc import Iterable

from wolftools.models import failures
from wolftools.models.catalog import OLLAMA_WINDOW
from wolftools.models.dialects.common import Draft, Request, function_tools, images_of, reasoning_of
from wolftools.models.history import joined_text
from wolftools.workspace.jsontext import Json
from wolftools.workspace.messages import Message, calls_of, results_of


def body(request: Request) -> Json:
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    sent: Json = {
        "model": request.model.name,
        "messages": messages + [_message(message) for message in request.messages],
        **function_tools(request.tools),
        "stream": True,
        # Left to itself, Ollama takes 4,096 tokens and drops the oldest messages without a word.
        "options": {"num_ctx": request.model.window or OLLAMA_WINDOW, "num_predict": request.max_output},
        "truncate": False,
        "shift": False,
    }
    if request.schema is not None and not request.tools:  # A format would rule out tool calls.
        sent["format"] = request.schema
    return sent


def _message(message: Message) -> Json:
    for result in results_of(message):
        return {"role": "tool", "content": result["output"], "tool_name": result["name"], "tool_call_id": result["id"]}
    optional = {
        "images": [image["data"] for image in images_of(message)],
        "thinking": reasoning_of(message).get("thinking"),
        "tool_calls": [
            {"id": call["id"], "function": {"name": call["name"], "arguments": call["arguments"]}}
            for call in calls_of(message)
        ],
    }
    return {"role": message["role"], "content": joined_text(message)} | {k: v for k, v in optional.items() if v}


def read(events: Iterable[Json], draft: Draft) -> None:
    thinking = ""
    for event in events:
        if event.get("error"):
            raise failures.from_stream(event["error"])
        message = event.get("message") or {}
        thinking += message.get("thinking") or ""
        draft.add_text(message.get("content"))
        for call in message.get("tool_calls") or []:
            draft.add_call(call.get("id"), call["function"].get("name"), call["function"].get("arguments"))
        if event.get("done"):
            draft.finished, draft.cut_off = True, event.get("done_reason") == "length"
            draft.count(input=event.get("prompt_eval_count"), output=event.get("eval_count"))
            break
    if thinking:
        draft.add_reasoning({"thinking": thinking}, first=True)
