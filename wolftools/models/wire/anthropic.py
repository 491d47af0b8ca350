"""Anthropic's Messages API."""

from collections.abc import Iterable

from wolftools.base.jsontext import Json
from wolftools.models.calls import CallFailed, from_stream
from wolftools.models.wire.dialect import Draft, Request, merged_by_role
from wolftools.models.wire.schemas import for_claude
from wolftools.records.messages import Block, blocks

CACHED = {"cache_control": {"type": "ephemeral"}}
THINKING = ("thinking", "redacted_thinking")
OUT_OF_ROOM = ("max_tokens", "model_context_window_exceeded", "pause_turn")
_FIELD_BY_DELTA = {"input_json_delta": "partial_json", "thinking_delta": "thinking", "signature_delta": "signature"}


def body(request: Request) -> Json:
    messages: list[Json] = [
        {"role": message["role"], "content": list(filter(None, map(_block, blocks(message))))}
        for message in merged_by_role(request.messages)
    ]
    if messages[0]["role"] != "user":
        messages.insert(0, _user_says("(Earlier messages are left out.)"))
    if messages[-1]["role"] != "user":
        messages.append(_user_says("Continue."))
    # One marker keeps tools and system across sessions; the other keeps the conversation so far.
    messages[-1]["content"][-1] |= CACHED
    sent: Json = {"model": request.model.name, "max_tokens": request.max_output, "stream": True}
    if request.tools:
        sent["tools"] = [
            {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
            for tool in request.tools
        ]
    if request.system.strip():
        sent["system"] = [{"type": "text", "text": request.system, **CACHED}]
    if request.schema is not None:
        sent["output_config"] = {"format": {"type": "json_schema", "schema": for_claude(request.schema)}}
    return sent | {"messages": messages}


def _user_says(text: str) -> Json:
    return {"role": "user", "content": [{"type": "text", "text": text}]}


def _block(block: Block) -> Json | None:
    if block["type"] == "text":
        return {"type": "text", "text": block["text"]}
    if block["type"] == "image":
        return {"type": "image", "source": {"type": "base64", "media_type": block["media_type"], "data": block["data"]}}
    if block["type"] == "tool_call":
        return {"type": "tool_use", "id": block["id"], "name": block["name"], "input": block["arguments"]}
    if block["type"] == "tool_result":
        failed = {} if block["outcome"] == "success" else {"is_error": True}
        return {"type": "tool_result", "tool_use_id": block["id"], "content": block["output"], **failed}
    data = block["data"]
    return dict(data) if isinstance(data, dict) and data.get("type") in THINKING else None


def read(events: Iterable[Json], draft: Draft) -> None:
    started: dict[int, Json] = {}
    usage: Json = {}
    for event in events:
        kind = event.get("type")
        if kind == "error":
            raise from_stream(event.get("error") or event)
        if kind == "content_block_start":
            started[event["index"]] = block = event["content_block"]
            draft.add_text(block.get("text"))
        elif kind == "content_block_delta":
            _extend(started.setdefault(event["index"], {"type": "text"}), event["delta"], draft)
        elif kind in ("message_start", "message_delta"):
            reported = (event.get("message") or event).get("usage") or {}
            usage |= {name: value for name, value in reported.items() if value is not None}
            _count(usage, draft, final=kind == "message_delta")
            _note_ending((event.get("delta") or {}).get("stop_reason"), draft)
        elif kind == "message_stop":
            draft.finished = True
            break
    _assemble(list(started.values()), draft)


def _extend(block: Json, delta: Json, draft: Draft) -> None:
    if delta.get("type") == "text_delta":
        block["text"] = block.get("text", "") + delta["text"]
        draft.add_text(delta["text"])
    elif field := _FIELD_BY_DELTA.get(delta.get("type", "")):
        block[field] = block.get(field, "") + delta[field]
        draft.show_thought(delta.get("thinking"))


def _assemble(content: list[Json], draft: Draft) -> None:
    """Thinking is only valid in its place, so the reply is rebuilt in the order it was written."""
    draft.content.clear()
    for block in content:
        if block["type"] in THINKING:
            if block.get("signature") or block.get("data"):  # Unsigned thinking cannot be sent back.
                draft.add_reasoning(block)
        elif block["type"] == "tool_use":
            arguments = block.get("partial_json") or block.get("input") or ""
            draft.add_call(block.get("id"), block["name"], arguments, maybe_cut=draft.cut_off and block is content[-1])
        elif block.get("text"):
            draft.content.append({"type": "text", "text": block["text"]})


def _count(usage: Json, draft: Draft, *, final: bool) -> None:
    cached, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
    if "input_tokens" in usage:
        draft.count(input=usage["input_tokens"] + cached + written, cached=cached, cache_write=written)
    if final:
        draft.count(output=usage.get("output_tokens"))


def _note_ending(reason: str | None, draft: Draft) -> None:
    if reason == "refusal":
        raise CallFailed("blocked", "the model declined to answer")
    if reason == "schema_enforcement_failed":
        raise CallFailed("rejected", "the model could not keep to the schema", detail="json_schema")
    draft.cut_off = draft.cut_off or reason in OUT_OF_ROOM
