"""Ollama's own API: the only one of its APIs in which the window can be set, and its models listed."""

from collections.abc import Iterable

from wolftools.base.control import Control
from wolftools.base.jsontext import Json
from wolftools.models.calls import CallFailed, from_stream
from wolftools.models.providers import OLLAMA_WINDOW, Model, headers_of, url_of
from wolftools.models.wire import transport
from wolftools.models.wire.dialect import Draft, Request, function_tools, images_of, joined_text, reasoning_of
from wolftools.records.messages import Message, calls_of, results_of
from wolftools.workspace.paths import Workspace

ASK_SECONDS = 5
MIN_WINDOW = 2048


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
            raise from_stream(event["error"])
        message = event.get("message") or {}
        thinking += message.get("thinking") or ""
        draft.show_thought(message.get("thinking"))
        draft.add_text(message.get("content"))
        for call in message.get("tool_calls") or []:
            draft.add_call(call.get("id"), call["function"].get("name"), call["function"].get("arguments"))
        if event.get("done"):
            draft.finished, draft.cut_off = True, event.get("done_reason") == "length"
            draft.count(input=event.get("prompt_eval_count"), output=event.get("eval_count"))
            draft.count(cached=event.get("prompt_eval_cached_count"))
            break
    if thinking:
        draft.add_reasoning({"thinking": thinking}, first=True)


def pulled_models(workspace: Workspace, server: Model, control: Control) -> list[str]:
    """The names of the server's models, newest first."""
    reply = transport.fetch(url_of(server, "/api/tags"), headers_of(workspace, server), None, control, ASK_SECONDS)
    return [str(entry["name"]) for entry in reply.get("models") or [] if isinstance(entry, dict) and "name" in entry]


def describe(workspace: Workspace, server: Model, name: str, control: Control) -> Json:
    """What the server knows of a model; nothing if it will not say."""
    try:
        url = url_of(server, "/api/show")
        return transport.fetch(url, headers_of(workspace, server), {"model": name}, control, ASK_SECONDS)
    except CallFailed:
        return {}


def trained_window(workspace: Workspace, model: Model, control: Control) -> int | None:
    """Ollama holds a model to the window it was trained for, whatever is asked."""
    facts = describe(workspace, model, model.name, control).get("model_info")
    length = facts.get(f"{facts.get('general.architecture')}.context_length") if isinstance(facts, dict) else None
    return length if isinstance(length, int) else None


def check_vision(workspace: Workspace, request: Request, control: Control) -> None:
    """Ollama drops the images of a model that cannot see without a word, and the model makes up what they show."""
    if any(map(images_of, request.messages)):
        abilities = describe(workspace, request.model, request.model.name, control).get("capabilities")
        if abilities and "vision" not in abilities:
            problem = "the model does not support images"
            raise CallFailed("rejected", problem, detail=problem)


def check_window(workspace: Workspace, request: Request, control: Control) -> None:
    """Older servers ignore `truncate`, so a prompt that cannot fit is never sent."""
    windows = [request.model.window]
    if request.tokens > MIN_WINDOW:
        windows.append(trained_window(workspace, request.model, control))
    if request.tokens > (window := min(filter(None, windows))):
        raise CallFailed("too_long", f"about {request.tokens:,} tokens do not fit its window of {window:,}")
