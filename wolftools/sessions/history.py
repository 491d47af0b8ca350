"""What a session's log means to a prompt: the turns since its last summary, as sent or as a pause leaves them."""

from collections.abc import Iterable, Iterator
from itertools import dropwhile, groupby, islice

from msgspec import Struct
from msgspec.structs import replace

from wolftools.base.jsontext import Json
from wolftools.records.messages import (
    Message,
    Text,
    blocks,
    calls_of,
    check_message,
    message_tokens,
    results_of,
    text_of,
    without_context,
)
from wolftools.sessions.pointers import how_to_read, is_stand_in, stand_in, summary_block, tool_names
from wolftools.sessions.session import Session, is_mid_turn

MIN_ENTRIES_READ = 3000
MIN_TOKENS_AN_ENTRY = 8
# How far back the task under way may begin.
MAX_TURNS = 200
MAX_FINISHED_TURNS = 6
REPLIES_ANSWERED = 2
FOLLOW_UP_CHARS = 60  # A message as short as "yes" or "go on" continues a task, and starts none.

PAUSE = "there was a pause"  # The reason of a reset that also clears finished turns.
POINTER_TOKENS = 300  # For one turn.
ATTACHMENT_TOKENS = 500  # A message with larger ones keeps only its words.


class Turn(Struct, frozen=True):
    id: str | None
    first_entry: str
    messages: list[Message]
    outside: bool
    time: str = ""  # Of its first message.
    taint_source: str = ""
    finished: bool = True  # False after a stop, a kill, a limit or a failure, and while a call awaits approval.
    owners_words: tuple[str, ...] = ()  # The messages that the owner is known to have typed.
    succeeded: frozenset[str] = frozenset()  # The names of the tools that did.

    @property
    def is_notice(self) -> bool:
        return (self.id or "").startswith("notice-")


class History(Struct, frozen=True):
    leaf: str | None = None
    turns: list[Turn] = []
    summary: str = ""
    summary_outside: bool = False
    summary_time: str = ""
    sent: Json = {}  # The last turn's note of the prefix that it sent.
    last_active: str = ""  # When the last turn ended, by that turn's clock.

    @property
    def messages(self) -> list[Message]:
        said = [message for turn in self.turns for message in turn.messages]
        return [Message(role="user", content=[summary_block(self.summary)]), *said] if self.summary else said

    @property
    def outside(self) -> bool:
        return self.summary_outside or any(turn.outside for turn in self.turns)

    def after_reset(self) -> "History":
        return replace(self, turns=[replace(turn, messages=without_context(turn.messages)) for turn in self.turns])

    def after_pause(self, *, guest: bool) -> "History":
        turns = after_pause(self.after_reset().turns, guest=guest)
        if guest or not self.summary_outside or unfinished_from(self.turns) < len(self.turns):
            return replace(self, turns=turns)
        pointer = Turn(None, "", [outside_pointer("")], outside=False)
        return replace(self, turns=[pointer, *turns], summary="", summary_outside=False)


def load_history(session: Session, *, locked: bool = False) -> History:
    """A turn that is still running is left out, unless the caller holds the lock and so knows that none is."""
    entries, compaction = _since_summary(session, locked)
    ends = (e for e in entries if e["type"] in ("message", "turn_end") and not _is_notice(e))
    last = next(ends, {})
    return replace(
        _replayed(session, entries, compaction),
        leaf=entries[0]["id"] if entries else None,
        sent=next((entry["sent"] for entry in entries if isinstance(entry.get("sent"), dict)), {}),
        last_active=str(last.get("now") or last.get("timestamp") or ""),
    )


def turns_after(session: Session, leaf: str | None) -> list[Turn]:
    """The turns added since `leaf`; none if the session has moved to a branch without it."""
    newer: list[Json] = []
    for entry in session.walk():
        if entry["id"] == leaf:
            return _replayed(session, newer, {}).turns
        newer.append(entry)
    return [] if leaf else _replayed(session, newer, {}).turns


def task_words(session: Session) -> set[str]:
    """What was said in the task under way: the last turn's messages, those that it continues, the replies they answer.

    They are read from the log, since a prompt does not show where a turn began, or how it ended.
    """
    words: set[str] = set()
    finished, start_found = 0, False
    for _, entries in islice(groupby(session.walk(), lambda entry: entry.get("turn_id")), MAX_TURNS):
        turn = _what_was_said(session, entries)
        if not turn.messages:
            continue
        is_finished = turn.finished and not turn.is_notice
        if is_finished and (start_found or finished == MAX_FINISHED_TURNS):
            break
        asked = [text_of(message) for message in turn.messages if message["role"] == "user"]
        words.update(asked)
        if turn.finished and finished < REPLIES_ANSWERED:
            words.add(text_of(turn.messages[-1]))
        if is_finished:
            finished += 1
            start_found = any(len(message) > FOLLOW_UP_CHARS for message in asked)
    return words


def _what_was_said(session: Session, newest_first: Iterator[Json]) -> Turn:
    """A turn without its steps, which are never all held at once."""
    said: list[Json] = []
    for entry in newest_first:
        if entry["type"] == "message":
            message = session.message_of(entry)
            if message["role"] != "tool" and not calls_of(message):
                said.append(entry)
        elif entry["type"] == "turn_end":
            said.append(entry)
    turns = _replayed(session, said, {}).turns
    return turns[0] if turns else Turn(None, "", [], outside=False)


def _replayed(session: Session, newest_first: list[Json], compaction: Json) -> History:
    """`compaction` is the entry whose summary stands for all that came before these."""
    history = History()
    last_reset = next((entry for entry in newest_first if entry["type"] in ("reset", "compaction")), None)
    for entry in reversed(newest_first):
        if entry["type"] == "message":
            _add_message(history.turns, entry, session.message_of(entry))
        elif entry["type"] == "turn_end" and history.turns and history.turns[-1].id == entry.get("turn_id"):
            history.turns[-1] = replace(history.turns[-1], finished=entry.get("status", "ok") == "ok")
        elif entry["type"] == "reset" and entry.get("reason") == PAUSE:
            history = history.after_pause(guest=session.name.startswith("guest:"))
        elif entry is last_reset:
            history = history.after_reset()
        if entry is compaction:
            history = _with_summary(session, history, entry)
    return history


def _add_message(turns: list[Turn], entry: Json, message: Message) -> None:
    if not turns or turns[-1].id != entry.get("turn_id"):
        turns.append(Turn(entry.get("turn_id"), entry["id"], [], False, entry.get("timestamp") or ""))
    turn = turns[-1]
    is_owners = message["role"] == "user" and (entry.get("owner") or not entry.get("outside"))
    if blocks(message):
        turn.messages.append(message)
    turns[-1] = replace(
        turn,
        outside=turn.outside or bool(entry.get("outside")),
        taint_source=turn.taint_source or str(entry.get("taint_source") or ""),
        finished=message["role"] == "assistant" and not calls_of(message),
        owners_words=(*turn.owners_words, text_of(message)) if is_owners else turn.owners_words,
        succeeded=turn.succeeded | _succeeded([message]) | _approved(entry),
    )


def _succeeded(messages: list[Message]) -> frozenset[str]:
    results = (result for message in messages for result in results_of(message))
    return frozenset(result["name"] for result in results if result["outcome"] == "success")


def _approved(entry: Json) -> set[str]:
    """A call that waited for approval has no result of its own. The next turn opens with how it ended."""
    approval = entry.get("approval")
    return {str(approval.get("tool"))} if isinstance(approval, dict) and approval.get("outcome") == "success" else set()


def _with_summary(session: Session, history: History, entry: Json) -> History:
    """One that was written during a turn is among the messages that it kept."""
    outside, time = bool(entry.get("outside")), str(entry.get("since") or entry.get("timestamp") or "")
    if kept := _kept(session, entry):
        source, during = str(entry.get("taint_source") or ""), is_mid_turn(entry)
        turn = Turn(entry.get("turn_id") if during else None, entry["id"], kept, outside, time, source, not during)
        history = replace(history, turns=[replace(turn, succeeded=_succeeded(kept)), *history.turns])
    if is_mid_turn(entry):
        return history
    return replace(history, summary=str(entry.get("summary", "")), summary_outside=outside, summary_time=time)


def _kept(session: Session, entry: Json) -> list[Message]:
    kept = entry.get("kept") or []
    place = f"{session.file}: entry {entry['id']}"
    return [check_message(message, place) for message in (kept if isinstance(kept, list) else [kept])]


def _is_notice(entry: Json) -> bool:
    return (entry.get("turn_id") or "").startswith("notice-")


def _since_summary(session: Session, locked: bool) -> tuple[list[Json], Json]:
    entries: list[Json] = []
    compaction: Json = {}
    # More than any prompt could hold, in a log that was imported or never got its summary.
    most = max(MIN_ENTRIES_READ, session.workspace.config.context.ceiling // MIN_TOKENS_AN_ENTRY)
    for entry in session.walk() if locked else _less_running_turn(session):
        if len(entries) >= most and entry.get("turn_id") != entries[-1].get("turn_id"):
            break
        entries.append(entry)
        if entry["type"] == "compaction" and not compaction:
            compaction = entry
        if compaction and compaction.get("firstKeptEntryId") in (entry["id"], None):
            break
    return entries, compaction


def _less_running_turn(session: Session) -> Iterable[Json]:
    entries = session.walk()
    if not (last := next(entries, None)):
        return
    if is_mid_turn(last) and session.is_busy():
        yield from dropwhile(lambda entry: entry.get("turn_id") == last.get("turn_id"), entries)
    else:
        yield last
        yield from entries


def unfinished_from(turns: list[Turn]) -> int:
    """Where the run of unfinished turns at the end begins; the length, if there is none."""
    start = len(turns)
    for index in reversed(range(len(turns))):
        if not turns[index].finished:
            start = index
        elif not turns[index].is_notice:
            break
    return start


def after_pause(turns: list[Turn], *, guest: bool) -> list[Turn]:
    """An unfinished task stays, and so does what was sent to the conversation since the owner last spoke."""
    start = unfinished_from(turns)
    # An unfinished turn may be a "yes" to the reply before it. A guest's taint never ends, so their words may stay.
    answered = start - 1 if start < len(turns) else None
    last_spoken = max((index for index, turn in enumerate(turns) if turn.owners_words), default=-1)
    left = []
    for index, turn in enumerate(turns):
        if index >= start or (turn.is_notice and index > last_spoken):
            left.append(turn)
        elif turn.outside and not guest and index != answered:
            left.append(_without_outside_text(turn))
        else:
            left.append(_without_results(turn))
    return left


def _without_results(turn: Turn) -> Turn:
    words: list[Message] = []
    leaving: list[Message] = []
    for message in turn.messages:
        if message["role"] == "tool" or calls_of(message) or is_stand_in(message):
            leaving.append(message)
        else:
            words.append(_without_attachments(message, turn))
    if all(map(is_stand_in, leaving)):
        return replace(turn, messages=[_without_attachments(message, turn) for message in turn.messages])
    reply = [words.pop()] if words and words[-1]["role"] == "assistant" else []
    return replace(turn, messages=[*words, stand_in(leaving, POINTER_TOKENS), *reply])


def _without_attachments(message: Message, turn: Turn) -> Message:
    attached = [block for block in blocks(message) if block["type"] == "image" or block.get("part") == "attachment"]
    if message_tokens([Message(role="user", content=attached)]) <= ATTACHMENT_TOKENS:
        return message
    note = f"[What was attached has left the prompt; {how_to_read(turn.id or '')}.]"
    said = [Text(type="text", text=text_of(message))] if text_of(message) else []
    return Message(role=message["role"], content=[Text(type="text", text=note, part="attachment"), *said])


def _without_outside_text(turn: Turn) -> Turn:
    """Even the arguments of its calls were written under outside text, so the pointer is to the whole."""
    words = [Message(role="user", content=said) for said in turn.owners_words if said]
    pointer = outside_pointer(turn.id or "", _what_was_done(turn))
    return replace(turn, messages=[*words, pointer], outside=False, taint_source="")


def _what_was_done(turn: Turn) -> list[str]:
    """Without this a request would look unanswered, and might be carried out again."""
    if turn.is_notice:
        return []
    said = ["You answered this at the time." if turn.finished else "That turn ended before its reply."]
    if names := tool_names(turn.succeeded):
        said.append(f"Tools that succeeded in it include: {', '.join(names)}.")
    return said


def outside_pointer(ref: str, done: Iterable[str] = ()) -> Message:
    gone = f"A part that held outside text has left the prompt; {how_to_read(ref)}."
    note = f"[{' '.join([*done, gone])}]"
    return Message(role="user", content=[Text(type="text", text=note, part="attachment")])
