"""Noticing when the start of a prompt is no longer what the last turn sent."""

from typing import Any
from zlib import crc32

from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.messages import Message, ToolDefinition, blocks

_REASONS = {
    "forget": "something was forgotten",
    "system": "the system prompt changed",
    "tools": "the tools changed",
    "messages": "the history was compacted, cut or edited",
}


def fingerprint(forget_epoch: str, system: str, tools: list[ToolDefinition], messages: list[Message]) -> Json:
    content = [[message["role"], blocks(message)] for message in messages if blocks(message)]
    return {
        "forget": forget_epoch,
        "system": _digest(system),
        "tools": _digest(tools),
        "messages": _digest(content),
        "length": len(content),
    }


def reset_reason(sent: Json, now: Json) -> str | None:
    return next((reason for key, reason in _REASONS.items() if key in sent and sent[key] != now[key]), None)


def _digest(value: Any) -> str:
    return f"{crc32(to_json(value).encode()):08x}"
