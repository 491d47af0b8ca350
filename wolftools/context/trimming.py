"""Making a conversation smaller, never between a call and its result."""

from dataclasses import replace

from wolftools.sessions.history import History
from wolftools.workspace.messages import Block, Message, blocks, message_tokens, without_reasoning, without_riders
from wolftools.workspace.text import fit_middle

SMALLEST_BLOCK_TOKENS = 60


def newest_turns(history: History, room: int, step: int) -> History:
    """Drop the oldest turns until the rest fit, `step` tokens at a time so that the cut seldom moves."""
    excess = message_tokens(history.messages) - room
    if excess <= 0:
        return history
    to_drop = -(-excess // step) * step
    turns = list(history.turns)
    while turns and to_drop > 0:
        size = message_tokens(turns[0].messages)
        if len(turns) == 1 and excess <= 0:  # Rounding up must not cost the last turn.
            break
        to_drop, excess = to_drop - size, excess - size
        del turns[0]
    return replace(history, turns=turns) if excess <= 0 else History(history.leaf, sent=history.sent)


def shrink(earlier: list[Message], current: list[Message], room: int) -> tuple[list[Message], list[Message]]:
    """Fit a turn under way into `room`. Earlier turns give way first, then its own longest parts."""
    earlier, current = without_riders(earlier), without_reasoning(current)
    excess = message_tokens(earlier) + message_tokens(current) - room
    start = 0
    while start < len(earlier) and (excess > 0 or (start and earlier[start]["role"] != "user")):
        excess -= message_tokens(earlier[start : start + 1])
        start += 1
    most = room
    while message_tokens(current) > room and most > SMALLEST_BLOCK_TOKENS:
        most = most * 2 // 3
        current = [Message(role=m["role"], content=[_clipped(block, most) for block in blocks(m)]) for m in current]
    return earlier[start:], current


def _clipped(block: Block, tokens: int) -> Block:
    """The user's own words are never cut."""
    block = block.copy()
    if block["type"] == "tool_result":
        block["output"] = fit_middle(block["output"], tokens, "the prompt had no room")
    elif block["type"] == "text" and "part" in block:
        block["text"] = fit_middle(block["text"], tokens, "the prompt had no room")
    return block
