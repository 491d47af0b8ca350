"""The one message shape used in records and sessions, whatever the provider."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NotRequired, TypedDict, get_args

from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json, to_json
from wolftools.base.state import checked
from wolftools.base.text import estimate_tokens

IMAGE_TOKENS = 1200  # About what hosted models charge for a photo.
MESSAGE_OVERHEAD_TOKENS = 4
INTERRUPTED = "interrupted, outcome unknown. It was not run again; check before repeating it."
SEE_MANUAL = "see wolf-records(5)"

Outcome = Literal["success", "failed", "denied", "blocked"]


class Text(TypedDict):
    type: Literal["text"]
    text: str
    # "context" is the clock, memory and skills that are sent with a message; a reset drops it. Or "attachment".
    # "summary" and "pointers" stand for what has left the prompt, and hold what the model itself wrote.
    part: NotRequired[str | None]
    sources: NotRequired[dict[str, str]]  # The files that its memory came from, each with a mark of its state then.


class Image(TypedDict):
    type: Literal["image"]
    media_type: str
    data: str  # Base64.


class ToolCall(TypedDict):
    type: Literal["tool_call"]
    id: str
    name: str
    arguments: Json
    malformed: NotRequired[str]  # What the model wrote, when it was cut off or no JSON object.
    via: NotRequired[str]  # The standing tool through which the model made this call.
    ref: NotRequired[str]  # In a copy whose arguments were cut: the pointer to the whole.


class ToolResult(TypedDict):
    type: Literal["tool_result"]
    id: str  # The call's.
    name: str
    outcome: str  # An Outcome, unless a user wrote the message.
    output: str
    pending: NotRequired[str]  # The id of the approval that the call was left waiting for.


class Reasoning(TypedDict):
    """Opaque, and only ever sent back to the model that made it."""

    type: Literal["reasoning"]
    provider: str
    model: str
    data: Any


Block = Text | Image | ToolCall | ToolResult | Reasoning
_BLOCKS = dict(zip(("text", "image", "tool_call", "tool_result", "reasoning"), get_args(Block), strict=True))


class Message(TypedDict):
    """A `tool` message holds the result of a call, then any images that the call returned."""

    role: Literal["user", "assistant", "tool"]
    content: str | list[Block]


class ToolDefinition(TypedDict):
    name: str
    description: str
    parameters: Json  # JSON Schema.


def blocks(message: Message) -> list[Block]:
    content = message["content"]
    return [Text(type="text", text=content)] if isinstance(content, str) else content


def text_of(message: Message) -> str:
    """What was said, without attachments or the context that was sent with it."""
    return "\n\n".join(b["text"] for b in blocks(message) if b["type"] == "text" and "part" not in b)


def calls_of(message: Message) -> list[ToolCall]:
    return [block for block in blocks(message) if block["type"] == "tool_call"]


def results_of(message: Message) -> list[ToolResult]:
    return [block for block in blocks(message) if block["type"] == "tool_result"]


def result_message(
    call: ToolCall, outcome: str, output: str, images: Iterable[Image] = (), pending: str | None = None
) -> Message:
    result = ToolResult(type="tool_result", id=call["id"], name=call["name"], outcome=outcome, output=output)
    if pending:
        result["pending"] = pending
    return Message(role="tool", content=[result, *images])


def closing_results(messages: list[Message]) -> list[Message]:
    """A result for each call at the end of a conversation that has none. Such a call is never run again."""
    return [result_message(call, "failed", INTERRUPTED) for call in _open_calls(messages)]


def paired(messages: list[Message]) -> list[Message]:
    """Close the calls that a crash, a branch or an edit left open, and drop results that answer nothing.

    Providers refuse a call that does not have one result, straight after it.
    """
    whole: list[Message] = []
    for message in messages:
        if message["role"] != "tool":
            whole += [*closing_results(whole), message]
        elif (ids := {r["id"] for r in results_of(message)}) and ids <= {call["id"] for call in _open_calls(whole)}:
            whole.append(message)
    return whole + closing_results(whole)


def _open_calls(messages: list[Message]) -> list[ToolCall]:
    answered: set[str] = set()
    for message in reversed(messages):
        if message["role"] != "tool":
            return [call for call in calls_of(message) if call["id"] not in answered]
        answered.update(result["id"] for result in results_of(message))
    return []


def without_reasoning(messages: Iterable[Message]) -> list[Message]:
    """Reasoning is valid only while everything before it is unchanged."""
    return _without(messages, lambda block: block["type"] == "reasoning")


def without_context(messages: Iterable[Message]) -> list[Message]:
    """What a reset leaves: no reasoning, and none of the clock, memory and skills that were sent with a message."""
    return _without(messages, lambda block: block["type"] == "reasoning" or block.get("part") == "context")


def _without(messages: Iterable[Message], unwanted: Callable[[Block], bool]) -> list[Message]:
    remaining = []
    for message in messages:
        if kept := [block for block in blocks(message) if not unwanted(block)]:
            remaining.append(message if kept == blocks(message) else Message(role=message["role"], content=kept))
    return remaining


def block_text(block: Block) -> str:
    """A block as a person would read it."""
    if block["type"] == "text":
        return block["text"]
    if block["type"] == "tool_call":
        return f"{block['name']} {to_json(block['arguments'])}"
    if block["type"] == "tool_result":
        return block["output"]
    if block["type"] == "image":
        return f"[{block['media_type']}, {len(block['data']) * 3 // 4} bytes]"
    return to_json(block["data"])


def message_tokens(messages: Iterable[Message]) -> int:
    total = 0
    for message in messages:  # Plain loops, since a turn counts its whole history several times.
        total += MESSAGE_OVERHEAD_TOKENS
        for block in blocks(message):
            total += IMAGE_TOKENS if block["type"] == "image" else estimate_tokens(block_text(block))
    return total


def tool_tokens(tools: list[ToolDefinition]) -> int:
    return estimate_tokens(to_json(tools)) if tools else 0


def check_message(value: Any, source: str) -> Message:
    """Accept a message that came from outside the program. Its blocks keep any fields that we do not know."""
    if not isinstance(value, dict) or value.get("role") not in ("user", "assistant", "tool"):
        raise InputError(f'{source}: a message needs a "role" of user, assistant or tool')
    content = value.get("content")
    if not isinstance(content, str | list):
        raise InputError(f'{source}: "content" must be a string or a list of blocks')
    for block in [] if isinstance(content, str) else content:
        if not isinstance(block, dict) or not (kind := _BLOCKS.get(str(block.get("type")))):
            raise InputError(f'{source}: a block needs a "type" of {", ".join(_BLOCKS)}')
        checked(block, kind, f"{source}: a {block['type']} block", SEE_MANUAL)
    return Message(role=value["role"], content=content)
