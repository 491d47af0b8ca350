"""What every wire format shares: a request that is valid for its model, and the reply as it is filled in."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Any, Protocol, cast
from zlib import crc32

from msgspec import Struct

from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json, parse_object, to_json
from wolftools.base.names import random_id
from wolftools.base.text import escape_sections
from wolftools.models.providers import EMBEDDED, PROGRAM, Model
from wolftools.models.wire.images import left_out, within_claudes_limits
from wolftools.models.wire.quirks import Quirk
from wolftools.records.messages import (
    Block,
    Image,
    Message,
    Reasoning,
    Text,
    ToolCall,
    ToolDefinition,
    ToolResult,
    blocks,
    calls_of,
    paired,
    result_message,
    results_of,
)

_MODULE_BY_API = {"openai-responses": "responses", "embedded": "openai"}
CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
MIN_THINKING_TOKENS = 1024
_SHARE_OF_OUTPUT = {"low": 0.125, "medium": 0.25, "high": 0.5, "max": 0.75}
_HIGHEST_EFFORT = {"openai": "xhigh", "openrouter": "xhigh", "xai": "xhigh", "deepseek": "max", "zai": "max"}

# The form of a call is the one that SmolLM2 was trained on, and close to that of most small models.
TOOL_INSTRUCTIONS = """You have these tools:
<tools>{tools}</tools>

To look something up or do something, reply with only a call, in this form:
<tool_call>[{{"name": "tool_name", "arguments": {{"argument": "value"}}}}]</tool_call>
The result comes back in <tool_response>. When you need no tool, or have the result, answer in plain words."""


class Request(Struct, frozen=True):
    """A prompt fitted to one model: see `prepared`."""

    model: Model
    quirks: frozenset[Quirk]
    system: str
    messages: list[Message]
    tools: list[ToolDefinition]
    schema: Json | None
    max_output: int
    tokens: int  # An estimate of the prompt.
    prompted_tools: tuple[ToolDefinition, ...] = ()  # Those that `system` lists, in place of `tools`.
    image_problems: tuple[str, ...] = ()  # Why images of the newest message were left out.
    session_id: str | None = None  # The same throughout a conversation, for a router to keep it on one cache.


class Draft(Struct):
    """A reply as far as it has arrived."""

    model: Model
    on_text: Callable[[str], None]
    used_ids: set[str]
    content: list[Block] = []
    counts: dict[str, int] = {}  # input, output, cached, cache_write
    cost: float | None = None
    finished: bool = False
    cut_off: bool = False
    accepted: bool = False  # The provider began to answer, so it will charge for the prompt.
    on_thought: Callable[[str], None] | None = None

    def show_thought(self, piece: object) -> None:
        """Only for the reader. What goes back to the provider is given to `add_reasoning`."""
        if piece and isinstance(piece, str) and self.on_thought:
            self.on_thought(piece)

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

    def count(self, *, cost: Any = None, total: Any = None, **tokens: Any) -> None:
        """Note what the provider reports. Later figures replace earlier ones; nonsense is ignored."""
        self.counts |= {name: int(value) for name, value in tokens.items() if _is_amount(value)}
        if _is_amount(total) and self.counts.get("input"):  # Gemini and xAI count thinking in the total alone.
            self.counts["output"] = max(self.counts.get("output", 0), int(total) - self.counts["input"])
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


class Dialect(Protocol):
    def body(self, request: Request) -> Json: ...

    def read(self, events: Iterable[Json], draft: Draft) -> None: ...


def dialect_of(api: str) -> Dialect:
    return cast(Dialect, import_module(f"{__package__}.{_MODULE_BY_API.get(api, api)}"))


def prepared(
    messages: list[Message], model: Model, quirks: frozenset[Quirk], on_left_out: Callable[[str], None] = lambda _: None
) -> list[Message]:
    """Messages of blocks, none empty, in which each call is followed by a `tool` message with its result alone."""
    fitted = (Message(role=m["role"], content=list(_usable(blocks(m), model, quirks))) for m in messages)
    valid = paired(_in_place([m for m in fitted if any(block["type"] != "reasoning" for block in blocks(m))]))
    if model.is_claude and any(map(images_of, valid)):
        valid = within_claudes_limits(valid, on_left_out)
    if Quirk.NO_TOOLS in quirks:
        return merged_by_role(_mapped(valid, _as_plain_chat))
    if Quirk.TOOLS_IN_PROMPT in quirks:
        return merged_by_role(_mapped(valid, as_written))
    valid = _mapped(valid, _with_short_id) if Quirk.SHORT_IDS in quirks else valid
    return _in_strict_turns(valid) if Quirk.STRICT_TURNS in quirks else valid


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
            yield left_out("this model cannot see images")
        elif block["type"] != "text" or block["text"].strip():
            yield block


def _in_place(messages: list[Message]) -> list[Message]:
    """Calls get ids that any provider takes, and whatever stood among their results follows as the user's."""
    valid: list[Message] = []
    used_ids: set[str] = set()
    waiting: list[tuple[str, ToolCall]] = []  # Each open call, by the id that it had in the history.
    beside_results: list[Block] = []

    def end_results() -> None:
        if beside_results:
            valid.append(Message(role="user", content=[*beside_results]))
        waiting.clear()
        beside_results.clear()

    for message in messages:
        if message["role"] == "assistant":
            end_results()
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
            end_results()
    end_results()
    return valid


def _with_valid_id(call: ToolCall, used_ids: set[str]) -> ToolCall:
    """A new id depends only on what came before it, so the prefix stays the same from call to call."""
    call_id, number = call["id"], len(used_ids)
    while call_id in used_ids or not CALL_ID.fullmatch(call_id):
        call_id, number = f"call_h{number}", number + 1
    used_ids.add(call_id)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call["name"])[:64] or "unnamed"
    return ToolCall(type="tool_call", id=call_id, name=name, arguments=call["arguments"])


def _mapped(messages: list[Message], change: Callable[[Block], Block]) -> list[Message]:
    return [Message(role=m["role"], content=[change(block) for block in blocks(m)]) for m in messages]


def _as_plain_chat(block: Block) -> Block:
    if block["type"] == "tool_call":
        return _text(f"[Called {block['name']} with {to_json(block['arguments'])}]")
    return _result_as_text(block) if block["type"] == "tool_result" else block


def _with_short_id(block: Block) -> Block:
    """Mistral takes nine letters and digits, and nothing else."""
    if "id" not in block or re.fullmatch(r"[A-Za-z0-9]{9}", call_id := str(block.get("id"))):
        return block
    return cast(Block, {**block, "id": f"c{crc32(ascii(call_id).encode()):08x}"})


def _in_strict_turns(messages: list[Message]) -> list[Message]:
    """The user speaks first, and after that only when the assistant has."""
    strict: list[Message] = []
    for message in messages:
        last = strict[-1]["role"] if strict else None
        if last == message["role"] != "tool":
            strict[-1] = Message(role=message["role"], content=blocks(strict[-1]) + blocks(message))
            continue
        if (last, message["role"]) == ("tool", "user"):
            strict.append(Message(role="assistant", content=[_text("(Noted.)")]))
        elif (last, message["role"]) == (None, "assistant"):
            strict.append(Message(role="user", content=[_text("(Earlier messages are left out.)")]))
        strict.append(message)
    return strict


def _result_as_text(result: ToolResult) -> Text:
    """Without a role of its own, it must not pose as a section of the prompt."""
    return _text(f"[Result of {result['name']}, {result['outcome']}]\n{escape_sections(result['output'])}")


def _text(text: str) -> Text:
    return Text(type="text", text=text)


def system_with_tools(system: str, tools: list[ToolDefinition]) -> str:
    """For a model whose chat template has no place for tools: they are listed here, and called in the text."""
    return "\n\n".join(filter(None, [system, TOOL_INSTRUCTIONS.format(tools=to_json(tools))]))


def as_written(block: Block) -> Block:
    """A call or its result, in the form that the instructions describe."""
    if block["type"] == "tool_call":
        call = json.dumps([{"name": block["name"], "arguments": block["arguments"]}], ensure_ascii=False)
        return Text(type="text", text=f"<tool_call>{call}</tool_call>")
    if block["type"] == "tool_result":
        outcome = "" if block["outcome"] == "success" else f"{block['outcome']}: "
        output = escape_sections(block["output"], only="tool_response")  # It goes in a user message.
        return Text(type="text", text=f"<tool_response>\n{outcome}{output}\n</tool_response>")
    return block


def effort_fields(request: Request) -> Json:
    """The setting `reasoning`, in each provider's own words."""
    model, effort = request.model, request.model.settings.reasoning
    if effort is None or request.quirks & {Quirk.NO_EFFORT, Quirk.NO_REASONING_EFFORT}:
        return {}
    if effort == "none" and Quirk.ALWAYS_THINKS in request.quirks:
        effort = "low"
    thinks = effort != "none"
    level = _HIGHEST_EFFORT.get(model.provider, "high") if effort == "max" else effort
    if model.api == "anthropic":
        return _anthropic_effort(request, effort)
    by_api: dict[str, Json] = {
        "openai-responses": {"reasoning": {"effort": level}},
        "ollama": {"think": thinks and level},
        EMBEDDED: {"chat_template_kwargs": {"enable_thinking": thinks}},
        PROGRAM: {"reasoning": effort},
    }
    switch: Json = {"thinking": {"type": "enabled" if thinks else "disabled"}}
    by_provider: dict[str, Json] = {
        "openrouter": {"reasoning": {"effort": level}},
        "qwen": {"enable_thinking": thinks},
        "mimo": switch,
        **dict.fromkeys(("deepseek", "kimi", "zai"), switch | ({"reasoning_effort": level} if thinks else {})),
    }
    return by_api.get(model.api) or by_provider.get(model.provider) or {"reasoning_effort": level}


def _anthropic_effort(request: Request, effort: str) -> Json:
    if effort == "none":
        return {"thinking": {"type": "between_tools" if Quirk.BETWEEN_TOOLS in request.quirks else "disabled"}}
    if Quirk.THINKING_BUDGET not in request.quirks:
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
    budget = max(int(request.max_output * _SHARE_OF_OUTPUT[effort]), MIN_THINKING_TOKENS)
    return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget < request.max_output else {}
