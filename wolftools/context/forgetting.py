"""Keeping what was forgotten out of a session's history, and out of what a later turn records."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from wolftools.base.jsontext import Json
from wolftools.memory.edit.mention import MASK, Mention, forgotten_facts, masked_values, masking, unprompted
from wolftools.memory.formats.episodes import Step
from wolftools.records.messages import Message, block_text, blocks, text_of, without_reasoning
from wolftools.sessions.history import History, Turn
from wolftools.workspace.paths import Workspace


def without_forgotten(workspace: Workspace, history: History) -> History:
    """The log itself stays as it is, so undoing a `forget` brings the history back too."""
    if not (facts := forgotten_facts(workspace)):
        return history
    mask = masking([fact for fact in facts if history.summary_time <= fact.forgotten], [history.summary])
    summary = mask(history.summary) if mask else history.summary
    return replace(history, summary=summary, turns=[_turn(turn, facts) for turn in history.turns])


def _turn(turn: Turn, facts: list[Mention]) -> Turn:
    """A turn from before a `forget` loses the fact wherever it stands; a later one, only from the model's replies."""
    asked = "\n".join(text_of(message) for message in turn.messages if message["role"] == "user")
    texts = [block_text(b) for m in turn.messages for b in blocks(m) if b.get("part") != "context"]
    earlier = [fact for fact in facts if turn.time <= fact.forgotten]
    everywhere = masking(earlier, texts)
    in_replies = masking(unprompted([fact for fact in facts if fact not in earlier], asked), texts)
    answers_it = everywhere and any(fact.is_asked_in(asked) for fact in earlier)
    messages = []
    for message in turn.messages:
        if everywhere:
            message = _masked(message, everywhere, ("text", "output", "arguments"))
        if message["role"] == "assistant" and (mask := (lambda _: MASK) if answers_it else in_replies):
            message = _masked(message, mask, ("text",))
        messages.append(message)
    return replace(turn, messages=without_reasoning(messages)) if everywhere or in_replies else turn


def _masked(message: Message, mask: Callable[[str], str], fields: tuple[str, ...]) -> Message:
    content: list[Any] = []
    for block in blocks(message):
        plain: Json = dict(block)
        content.append(plain | {name: masked_values(plain[name], mask) for name in fields if name in plain})
    return Message(role=message["role"], content=content)


def to_remember(workspace: Workspace, message: str, reply: str, steps: list[Step]) -> tuple[str, list[Step]]:
    """A turn's reply and steps, less any forgotten fact that the model or a tool repeated."""
    if not (facts := unprompted(forgotten_facts(workspace), message)):
        return reply, steps
    if not (mask := masking(facts, [message, reply, *(f"{step.arguments}\n{step.output}" for step in steps)])):
        return reply, steps
    return mask(reply), [replace(s, arguments=masked_values(s.arguments, mask), output=mask(s.output)) for s in steps]
