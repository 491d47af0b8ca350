"""The prompt of a turn under way: it grows with each step, and shrinks when it must."""

from pathlib import Path

from msgspec.structs import replace

from wolftools.base.jsontext import Json, to_json
from wolftools.base.text import estimate_tokens
from wolftools.context.budget import Budget
from wolftools.context.late_tools import CALL_TOOL, unwrapped, wrapped
from wolftools.context.resets import fingerprint
from wolftools.context.snapshots import matching_snapshot, take_snapshot
from wolftools.models.calls import Prompt
from wolftools.records.messages import (
    Message,
    Text,
    ToolDefinition,
    blocks,
    message_tokens,
    paired,
    text_of,
    tool_tokens,
    without_reasoning,
)
from wolftools.records.stages import ContextRecord
from wolftools.sessions.history import Turn
from wolftools.tools.registry.catalog import Catalog
from wolftools.tools.taint import from_history
from wolftools.workspace.paths import Workspace


class Conversation:
    def __init__(
        self,
        workspace: Workspace,
        context: ContextRecord,
        budget: Budget,
        schema: Json | None,
        catalog: Catalog | None = None,
    ) -> None:
        self.catalog = catalog  # None if another process built the prompt.
        self.workspace, self.context, self.budget, self.schema = workspace, context, budget, schema
        self.system: str = context.system
        self.tools: list[ToolDefinition] = context.tools
        self.capabilities: list[str] = list(context.capabilities)
        self.tainted: bool = context.tainted
        self.taint_source: str = context.taint_source
        messages = paired(context.messages)
        start = _start_of_turn(messages, context.message)
        self.earlier, self.current = messages[:start], messages[start:]
        self.current[0] = _with_schema_note(self.current[0], schema)
        self.cut = list(context.cut)
        self._dropped = 0
        self._compared: tuple[ContextRecord, Path | None] | None = None

    @property
    def messages(self) -> list[Message]:
        return self.earlier + self.current

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.system, list(map(wrapped, self.messages)), self.tools, self.schema)

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.system) + tool_tokens(self.tools) + message_tokens(self.messages)

    def taint(self, source: str) -> None:
        """The first source is the one that is named."""
        if not self.tainted:
            self.tainted, self.taint_source = True, self.workspace.secrets.redact(source)

    def splice(self, turns: list[Turn]) -> None:
        """Take in turns that ended after the prompt was built, and drop reasoning if the prompt was changed."""
        self.earlier = paired(self.earlier + [message for turn in turns for message in turn.messages])
        if any(turn.outside for turn in turns):
            self.taint(from_history(turns))
        if not self._handed_snapshot(self.earlier + self.context.messages[-1:]):
            self.earlier = without_reasoning(self.earlier)

    def shrink_to(self, messages: list[Message]) -> None:
        self._dropped += message_tokens(self.messages) - message_tokens(messages)
        self.earlier, self.current = [], messages
        self.cut = [*self.context.cut, f"{self._dropped} tokens during the turn"]

    def with_real_calls(self, message: Message) -> Message:
        return unwrapped(message) if CALL_TOOL in self.tools else message

    def snapshot(self) -> str:
        """The path of a snapshot of the prompt as it stands, written now unless one exists."""
        if path := self._handed_snapshot(self.messages):
            return str(path)
        sizes = self._sizes()
        context = replace(self.context, messages=self.messages, tools=self.tools, cut=self.cut, tainted=self.tainted)
        return str(take_snapshot(self.workspace, replace(context, tokens=sizes)))

    def _sizes(self) -> dict[str, int]:
        """Memory and skills are sent with the message, but counted apart. The message counts for what is left."""
        sizes = self.context.tokens | {"history": message_tokens(self.earlier), "total": self.tokens}
        others = sum(size for name, size in sizes.items() if name not in ("message", "total", "budget"))
        return sizes | {"message": max(sizes["total"] - others, 0)}

    def _handed_snapshot(self, messages: list[Message]) -> Path | None:
        """The snapshot that came with the context, if it shows these messages. It is read once for one prompt."""
        prompt = replace(self.context, messages=messages, tools=self.tools)
        if not self._compared or self._compared[0] != prompt:
            self._compared = prompt, matching_snapshot(self.workspace, prompt)
        return self._compared[1]

    def sent(self) -> Json:
        """What the next turn needs, to tell whether it can replay this prefix."""
        prefix = fingerprint(self.context.forget_epoch, self.system, self.tools, self.messages)
        return prefix | {"capabilities": self.capabilities}


def _start_of_turn(messages: list[Message], request: str) -> int:
    """The last message from the user, or the request's own if the user has added more after it."""
    last = max(index for index, message in enumerate(messages) if message["role"] == "user")
    for index in range(last, -1, -1):
        if messages[index]["role"] != "user":
            break
        if text_of(messages[index]) == request:
            return index
    return last


def _with_schema_note(message: Message, schema: Json | None) -> Message:
    """Not every provider can enforce a schema, so the model is also told of it."""
    note = Text(type="text", text=f"Reply with JSON alone, matching this schema: {to_json(schema)}", part="context")
    if schema is None or note in blocks(message):
        return message
    return Message(role=message["role"], content=[note, *blocks(message)])
