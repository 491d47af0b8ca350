"""Making a conversation valid for the model it goes to, whichever models and editors it came from."""

import re
from collections.abc import Iterator

from wolftools.models.catalog import Model
from wolftools.models.quirks import Quirk
from wolftools.workspace.jsontext import to_json
from wolftools.workspace.messages import (
    Block,
    Message,
    Text,
    ToolCall,
    ToolResult,
    blocks,
    calls_of,
    result_message,
    results_of,
)

CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
NO_RESULT = "interrupted, outcome unknown"
NO_IMAGE = "[An image was left out: this model cannot see images.]"


def prepared(messages: list[Message], model: Model, quirks: frozenset[Quirk]) -> list[Message]:
    """Messages of blocks, none empty, in which each call is followed by a `tool` message with its result alone."""
    fitted = (Message(role=m["role"], content=list(_usable(blocks(m), model, quirks))) for m in messages)
    paired = _paired([m for m in fitted if any(block["type"] != "reasoning" for block in blocks(m))])
    return _as_plain_chat(paired) if Quirk.NO_TOOLS in quirks else paired


def joined_text(message: Message) -> str:
    return "\n\n".join(block["text"] for block in blocks(message) if block["type"] == "text")


def merged_by_role(messages: list[Message]) -> list[Message]:
    """User and assistant in strict turns, with results on the user's side."""
    merged: list[Message] = []
    for message in messages:
        turn = Message(role="assistant" if message["role"] == "assistant" else "user", content=blocks(message))
        if merged and merged[-1]["role"] == turn["role"]:
            merged[-1]["content"] = blocks(merged[-1]) + blocks(turn)
        else:
            merged.append(turn)
    return merged


def _usable(content: list[Block], model: Model, quirks: frozenset[Quirk]) -> Iterator[Block]:
    for block in content:
        if block["type"] == "reasoning":
            if (block["provider"], block["model"]) == (model.provider, model.name) and Quirk.NO_REASONING not in quirks:
                yield block
        elif block["type"] == "image" and Quirk.NO_IMAGES in quirks:
            yield _text(NO_IMAGE)
        elif block["type"] != "text" or block["text"].strip():
            yield block


def _paired(messages: list[Message]) -> list[Message]:
    valid: list[Message] = []
    used_ids: set[str] = set()
    waiting: list[tuple[str, ToolCall]] = []  # Each open call, by the id that it had in the history.
    beside_results: list[Block] = []

    def close_calls() -> None:
        valid.extend(result_message(call, "failed", NO_RESULT) for _, call in waiting)
        valid.extend([Message(role="user", content=[*beside_results])] if beside_results else [])
        waiting.clear()
        beside_results.clear()

    for message in messages:
        if message["role"] == "assistant":
            close_calls()
            content = [_with_valid_id(b, used_ids) if b["type"] == "tool_call" else b for b in blocks(message)]
            content = [_result_as_text(b) if b["type"] == "tool_result" else b for b in content]
            valid.append(Message(role="assistant", content=content))
            waiting.extend(zip((call["id"] for call in calls_of(message)), calls_of(valid[-1]), strict=True))
            continue
        for result in results_of(message):
            if answered := next((pair for pair in waiting if pair[0] == result["id"]), None):
                waiting.remove(answered)
                valid.append(result_message(answered[1], result["outcome"], result["output"] or "(no output)"))
            else:
                beside_results.append(_result_as_text(result))
        beside_results.extend(block for block in blocks(message) if block["type"] in ("text", "image"))
        if message["role"] == "user":
            close_calls()
    close_calls()
    return valid


def _with_valid_id(call: ToolCall, used_ids: set[str]) -> ToolCall:
    """A new id depends only on what came before it, so the prefix stays the same from call to call."""
    call_id, number = call["id"], len(used_ids)
    while call_id in used_ids or not CALL_ID.fullmatch(call_id):
        call_id, number = f"call_h{number}", number + 1
    used_ids.add(call_id)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call["name"])[:64] or "unnamed"
    return ToolCall(type="tool_call", id=call_id, name=name, arguments=call["arguments"])


def _as_plain_chat(messages: list[Message]) -> list[Message]:
    def plain(block: Block) -> Block:
        if block["type"] == "tool_call":
            return _text(f"[Called {block['name']} with {to_json(block['arguments'])}]")
        return _result_as_text(block) if block["type"] == "tool_result" else block

    return merged_by_role([Message(role=m["role"], content=[plain(block) for block in blocks(m)]) for m in messages])


def _result_as_text(result: ToolResult) -> Text:
    return _text(f"[Result of {result['name']}, {result['outcome']}]\n{result['output']}")


def _text(text: str) -> Text:
    return Text(type="text", text=text)
