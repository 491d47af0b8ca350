"""OpenAI's chat completions, as the many compatible servers speak it."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from wolftools.base.jsontext import Json, to_json
from wolftools.models.calls import CallFailed, from_stream
from wolftools.models.wire.dialect import Draft, Request, data_url, function_tools, images_of, joined_text, reasoning_of
from wolftools.models.wire.quirks import Quirk
from wolftools.models.wire.schemas import strict_if_possible
from wolftools.records.messages import Message, blocks, calls_of, results_of

FOREIGN_CALL = {"google": {"thought_signature": "skip_thought_signature_validator"}}
MAY_BE_CLAUDE = ("anthropic/", "~anthropic/", "openrouter/auto", "@preset/")  # On OpenRouter.
ENFORCES_IF_STRICT = ("openai", "azure", "groq", "mistral")
# Words for the end of a reply. Gateways pass on each maker's own.
FILTERED = (
    *("content_filter", "content_filtered", "sensitive", "refusal", "guardrail_intervened"),
    *("safety", "image_safety", "recitation", "prohibited_content", "blocklist", "spii", "language"),
)
FAILED = (
    *("error", "abort", "insufficient_system_resource", "network_error", "function_call_filter"),
    *("malformed_function_call", "malformed_response", "unexpected_tool_call", "too_many_tool_calls"),
)
OUT_OF_ROOM = ("length", "model_length", "max_tokens", "model_context_window_exceeded")


def body(request: Request) -> Json:
    quirks = request.quirks
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    thinks = Quirk.ALWAYS_REASONING in quirks or any("reasoning_content" in reasoning_of(m) for m in request.messages)
    # Kimi, under any name, takes empty reasoning for missing.
    blank = None if not thinks else "" if request.model.provider == "deepseek" else " "
    messages += [_assistant(m, quirks, blank) if m["role"] == "assistant" else _other(m) for m in request.messages]
    sent: Json = {"model": request.model.name, "messages": messages, **function_tools(request.tools), "stream": True}
    sent["max_completion_tokens" if Quirk.MAX_COMPLETION_TOKENS in quirks else "max_tokens"] = request.max_output
    if Quirk.NO_STREAM_OPTIONS not in quirks:
        sent["stream_options"] = {"include_usage": True}
    if Quirk.NO_REASONING_EFFORT in quirks and request.tools:
        sent["reasoning_effort"] = "none"
    if request.schema is not None:
        needs_strict = request.model.provider in ENFORCES_IF_STRICT
        shape = strict_if_possible(request.schema) if needs_strict else {"schema": request.schema}
        sent["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", **shape}}
    if request.model.provider == "openrouter":
        if request.model.name.startswith(MAY_BE_CLAUDE):
            sent["cache_control"] = {"type": "ephemeral"}  # The other models there cache unasked.
        if request.session_id:
            sent["session_id"] = request.session_id
    if request.model.provider == "mistral" and request.session_id:
        sent["prompt_cache_key"] = request.session_id
    return sent


def _other(message: Message) -> Json:
    for result in results_of(message):
        return {"role": "tool", "tool_call_id": result["id"], "content": result["output"]}
    text = joined_text(message)
    parts: list[Json] = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images_of(message)]
    return {"role": "user", "content": ([{"type": "text", "text": text}] if text else []) + parts if parts else text}


def _assistant(message: Message, quirks: frozenset[Quirk], blank: str | None) -> Json:
    kept = reasoning_of(message)
    sent: Json = {"role": "assistant", "content": joined_text(message)}
    if blank is not None:
        sent["reasoning_content"] = kept.get("reasoning_content") or blank
    notes = (block["data"] for block in blocks(message) if block["type"] == "reasoning" and calls_of(message))
    if thought := next((note["inline"] for note in notes if isinstance(note, dict) and "inline" in note), None):
        sent["content"] = f"<think>{thought}</think>{sent['content']}"  # It led to the call, and the work goes on.
    if "thinking_part" in kept:
        words = [{"type": "text", "text": sent["content"]}] if sent["content"] else []
        sent["content"] = [kept["thinking_part"], *words]
    if "reasoning_details" in kept:
        sent["reasoning_details"] = kept["reasoning_details"]
    signatures = kept.get("extra_content", {})
    for call in calls_of(message):
        function = {"name": call["name"], "arguments": to_json(call["arguments"])}
        extra = signatures.get(call["id"]) or (Quirk.SIGN_CALLS in quirks and not signatures and FOREIGN_CALL)
        entry = {"id": call["id"], "type": "function", "function": function}
        sent.setdefault("tool_calls", []).append(entry | ({"extra_content": extra} if extra else {}))
    return sent


class _Call(Struct):
    index: Any
    id: Any
    name: str = ""
    arguments: str = ""
    extra_content: Any = None


def read(events: Iterable[Json], draft: Draft) -> None:
    calls: list[_Call] = []
    reasoning: Json = {}
    for event in events:
        if error := event.get("error") or (event.get("x_groq") or {}).get("error"):
            raise from_stream(error)
        if (status := event.get("base_resp") or {}).get("status_code"):  # MiniMax's errors.
            raise from_stream(status | {"message": status.get("status_msg")})
        _count(event.get("usage") or (event.get("x_groq") or {}).get("usage") or {}, draft)
        for choice in (event.get("choices") or [])[:1]:
            if choice.get("error"):  # Where OpenRouter may put it.
                raise from_stream(choice["error"])
            _count(choice.get("usage") or {}, draft)  # Where Kimi puts it.
            delta = choice.get("delta") or choice.get("message") or {}
            draft.show_thought(delta.get("reasoning_content") or delta.get("reasoning"))
            draft.add_text(_said(delta.get("content")) or delta.get("refusal"))
            _extend_reasoning(reasoning, delta)
            _extend_thinking_part(reasoning, delta.get("content"))
            for piece in delta.get("tool_calls") or []:
                _extend_calls(calls, piece)
            if delta.get("extra_content") and calls:
                calls[-1].extra_content = delta["extra_content"]
            _finish(choice.get("finish_reason"), draft)
    for call in calls:
        call_id = draft.add_call(call.id, call.name, call.arguments, maybe_cut=draft.cut_off and call is calls[-1])
        if call.extra_content:
            reasoning.setdefault("extra_content", {})[call_id] = call.extra_content
    if reasoning:
        draft.add_reasoning(reasoning, first=True)


def _said(content: Any) -> Any:
    """Mistral sends a list of parts, with its thinking among them."""
    if not isinstance(content, list):
        return content
    return "".join(part["text"] for part in content if part.get("type", "text") == "text")


def _finish(reason: str | None, draft: Draft) -> None:
    kind = str(reason).partition(":")[0].lower()  # Gemini adds its own word, as in "content_filter: RECITATION".
    if kind in FILTERED:
        raise CallFailed("blocked", f"the provider's content filter ended the reply ({reason})")
    if kind in FAILED:
        raise CallFailed("broken", f"the provider ended the reply ({reason})")
    if reason:
        draft.finished, draft.cut_off = True, draft.cut_off or kind in OUT_OF_ROOM


def _count(usage: Json, draft: Draft) -> None:
    details = usage.get("prompt_tokens_details") or {}
    draft.count(
        input=usage.get("prompt_tokens"),
        output=usage.get("completion_tokens"),
        total=usage.get("total_tokens"),
        cached=details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens"),
        cache_write=details.get("cache_write_tokens"),
        cost=usage.get("cost"),
    )


def _extend_calls(calls: list[_Call], piece: Json) -> None:
    """A new id starts a new call even at the same index, and so does a new name after whole arguments."""
    index, call_id, function = piece.get("index"), piece.get("id") or None, piece.get("function") or {}
    name, arguments = function.get("name") or "", function.get("arguments")
    text = arguments if isinstance(arguments, str) else "" if arguments is None else to_json(arguments)
    matching = (c for c in reversed(calls) if index in (None, c.index) and (call_id is None or c.id in (None, call_id)))
    call = next(matching, None)
    if call and name and call.name and not call_id and call.arguments.rstrip().endswith("}") and text[:1] in ("", "{"):
        call = None
    if call is None:
        calls.append(call := _Call(index, call_id))
    call.id = call.id or call_id
    call.name = name if name == call.name else call.name + name
    call.arguments += text
    call.extra_content = piece.get("extra_content") or call.extra_content


def _extend_thinking_part(reasoning: Json, content: Any) -> None:
    """Mistral takes its thinking back as one part of the message."""
    for part in content if isinstance(content, list) else []:
        if part.get("type") == "thinking":
            whole = reasoning.setdefault(
                "thinking_part", {"type": "thinking", "thinking": [{"type": "text", "text": ""}]}
            )
            whole["thinking"][0]["text"] += _said(part.get("thinking")) or ""
            if part.get("signature"):
                whole["signature"] = part["signature"]


def _extend_reasoning(reasoning: Json, delta: Json) -> None:
    if isinstance(delta.get("reasoning_content"), str):
        reasoning["reasoning_content"] = reasoning.get("reasoning_content", "") + delta["reasoning_content"]
    for piece in delta.get("reasoning_details") or []:
        details = reasoning.setdefault("reasoning_details", [])
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type"))
        if field and details and all(details[-1].get(key) == piece.get(key) for key in ("type", "index")):
            whole = (details[-1].get(field) or "") + (piece.get(field) or "")
            details[-1] |= {key: value for key, value in piece.items() if value} | {field: whole}
        else:
            details.append(piece)
