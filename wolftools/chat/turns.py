"""A session's latest turns, each as what was asked and what was answered."""

from dataclasses import dataclass

from wolftools.chat.state import Chat
from wolftools.workspace.messages import check_message, text_of

ENTRIES_READ = 400
MOST_TURNS = 20


@dataclass
class Exchange:
    id: str
    asked: str = ""
    answered: str = ""


def recent_turns(chat: Chat, *, every_branch: bool = False) -> list[Exchange]:
    """Oldest first."""
    turns: dict[str, Exchange] = {}
    for entry in chat.backend.entries(chat.session, ENTRIES_READ, every_branch=every_branch):
        if entry["kind"] != "message" or not isinstance(turn_id := entry.get("turn_id"), str):
            continue
        message = check_message(entry.get("message"), f"session {chat.session}: entry {entry['id']}")
        turn = turns.setdefault(turn_id, Exchange(turn_id))
        if message["role"] == "user":
            turn.asked = turn.asked or text_of(message)
        elif message["role"] == "assistant":
            turn.answered = text_of(message) or turn.answered
    return list(turns.values())[-MOST_TURNS:]
