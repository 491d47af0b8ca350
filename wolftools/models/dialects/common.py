"""What every dialect is given to write a request, and what it fills in while reading the reply."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from wolftools.models.catalog import Model
from wolftools.models.history import CALL_ID
from wolftools.models.quirks import Quirk
from wolftools.workspace.errors import InputError
from wolftools.workspace.jsontext import Json, parse_object, to_json
from wolftools.workspace.messages import Block, Image, Message, Reasoning, Text, ToolCall, ToolDefinition, blocks
from wolftools.workspace.names import random_id


@dataclass(frozen=True)
class Request:
    """A prompt fitted to one model: see `history.prepared`."""

    model: Model
    quirks: frozenset[Quirk]
    system: str
    messages: list[Message]
    tools: list[ToolDefinition]
    schema: Json | None
    max_output: int
    tokens: int  # An estimate of the prompt.


@dataclass
class Draft:
    """A reply as far as it has arrived."""

    model: Model
    on_text: Callable[[str], None]
    used_ids: set[str]
    content: list[Block] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # input, output, cached, cache_write
    cost: float | None = None
    finished: bool = False
    cut_off: bool = False
    accepted: bool = False  # The provider began to answer, so it will charge for the prompt.

    def add_text(self, piece: str | None) -> None:
        if not piece:
            return
        if not isinstance(piece, str):
            raise TypeError("text must be a string")
        last = self.content[-1] if self.content else None
        if last and last["type"] == "text":
            last["text"] += piece
        else:
            self.content.append(Text(type="text", text=piece))
        self.on_text(piece)

    def add_reasoning(self, data: Any, *, first: bool = False) -> None:
        block = Reasoning(type="reasoning", provider=self.model.provider, model=self.model.name, data=data)
        self.content.insert(0 if first else len(self.content), block)

    def add_call(self, call_id: Any, name: Any, arguments: Any, *, maybe_cut: bool = False) -> str:
        """Add a whole call and return its id. No arguments means `{}`, unless the output ran out there."""
        if not isinstance(call_id, str) or not CALL_ID.fullmatch(call_id) or call_id in self.used_ids:
            call_id = f"call_{random_id()}"
        self.used_ids.add(call_id)
        call = ToolCall(type="tool_call", id=call_id, name=str(name or ""), arguments={})
        written = arguments if isinstance(arguments, str) else "" if arguments is None else to_json(arguments)
        if written.strip() or maybe_cut:
            try:
                call["arguments"] = parse_object(written, "arguments")
            except InputError:
                call["malformed"] = written.strip() or "(nothing)"
        self.content.append(call)
        return call["id"]

    def count(self, *, cost: Any = None, **tokens: Any) -> None:
        """Note what the provider reports. Later figures replace earlier ones; nonsense is ignored."""
        self.counts |= {name: int(value) for name, value in tokens.items() if _is_amount(value)}
        if _is_amount(cost):
            self.cost = float(cost)


def _is_amount(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def data_url(image: Image) -> str:
    return f"data:{image['media_type']};base64,{image['data']}"


def images_of(message: Message) -> list[Image]:
    return [block for block in blocks(message) if block["type"] == "image"]


def reasoning_of(message: Message) -> Json:
    """What this model left for itself in a message."""
    return next((b["data"] for b in blocks(message) if b["type"] == "reasoning" and isinstance(b["data"], dict)), {})


def function_tools(tools: list[ToolDefinition]) -> Json:
    return {"tools": [{"type": "function", "function": tool} for tool in tools]} if tools else {}
