"""OpenAI's Responses API, with nothing stored on the server."""

from collections.abc import Iterable

from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json, parse_object, to_json
from wolftools.models.calls import CallFailed, from_stream
from wolftools.models.wire.dialect import Draft, Request, data_url, images_of, joined_text, reasoning_of
from wolftools.models.wire.quirks import Quirk
from wolftools.models.wire.schemas import strict_if_possible
from wolftools.records.messages import Message, calls_of, results_of


def body(request: Request) -> Json:
    sent: Json = {"model": request.model.name} | ({"instructions": request.system} if request.system else {})
    sent["input"] = [item for message in request.messages for item in _items(message)]
    if request.tools:
        sent["tools"] = [{"type": "function", **tool, "strict": False} for tool in request.tools]
    if request.schema is not None:
        sent["text"] = {"format": {"type": "json_schema", "name": "reply", **strict_if_possible(request.schema)}}
    if Quirk.NO_REASONING not in request.quirks:
        sent["include"] = ["reasoning.encrypted_content"]
    return sent | {"stream": True, "store": False, "max_output_tokens": request.max_output}


def _items(message: Message) -> list[Json]:
    text = joined_text(message)
    if message["role"] == "tool":
        return [
            {"type": "function_call_output", "call_id": r["id"], "output": r["output"]} for r in results_of(message)
        ]
    if message["role"] == "user":
        parts = [{"type": "input_text", "text": text}] if text else []
        parts += [{"type": "input_image", "image_url": data_url(image)} for image in images_of(message)]
        return [{"role": "user", "content": parts}]
    original: list[Json] = reasoning_of(message).get("items", [])
    if original and _say_the_same(original, message):
        return original
    return ([{"type": "message", "role": "assistant", "content": text}] if text else []) + [
        {"type": "function_call", "call_id": call["id"], "name": call["name"], "arguments": to_json(call["arguments"])}
        for call in calls_of(message)
    ]


def _say_the_same(items: list[Json], message: Message) -> bool:
    """The model's own items are replayed unchanged, unless the message was edited since."""
    try:
        calls = [
            (item["call_id"], item["name"], parse_object(item["arguments"], "arguments"))
            for item in items
            if item["type"] == "function_call"
        ]
        text = "".join(_text_in(item) for item in items)
    except (InputError, KeyError, TypeError):
        return False
    return text == joined_text(message) and calls == [(c["id"], c["name"], c["arguments"]) for c in calls_of(message)]


def _text_in(item: Json) -> str:
    parts = item.get("content") or [] if item.get("type") == "message" else []
    return "".join(part.get("text") or part.get("refusal") or "" for part in parts)


def read(events: Iterable[Json], draft: Draft) -> None:
    items: list[Json] = []
    for event in events:
        kind, response = event.get("type"), event.get("response") or {}
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            draft.add_text(event["delta"])
        elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            draft.show_thought(event.get("delta"))
        elif kind == "response.output_item.done":
            items.append(event["item"])
        elif kind in ("error", "response.failed"):
            raise from_stream(response.get("error") or event.get("error") or event)
        elif kind in ("response.completed", "response.incomplete"):
            _finish(response, draft, cut_off=kind == "response.incomplete")
            items = items or response.get("output") or []
            break
    if not draft.content:
        draft.add_text("".join(_text_in(item) for item in items))
    for item in items:
        if item["type"] == "function_call":
            maybe_cut = draft.cut_off and item is items[-1]
            draft.add_call(item.get("call_id"), item.get("name"), item.get("arguments"), maybe_cut=maybe_cut)
    if any(item["type"] == "reasoning" or item.get("phase") for item in items):
        draft.add_reasoning({"items": items}, first=True)


def _finish(response: Json, draft: Draft, *, cut_off: bool) -> None:
    usage = response.get("usage") or {}
    details = usage.get("input_tokens_details") or {}
    draft.count(
        input=usage.get("input_tokens"),
        output=usage.get("output_tokens"),
        total=usage.get("total_tokens"),
        cached=details.get("cached_tokens"),
        cache_write=details.get("cache_write_tokens"),
        cost=usage.get("cost"),
    )
    if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
        raise CallFailed("blocked", "the provider's content filter ended the reply")
    draft.finished, draft.cut_off = True, cut_off
