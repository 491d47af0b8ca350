"""Keeping a turn's prompt small: old steps leave it in batches, once the model has written a summary of them."""

from collections.abc import Callable
from functools import cached_property

from msgspec.structs import replace

from wolftools.base.errors import LimitError, WolfError
from wolftools.base.text import fit_middle
from wolftools.context.budget import is_long_after_pause
from wolftools.context.trimming import Division, divide
from wolftools.models.calls import Answer, Prompt
from wolftools.records.messages import Message, calls_of, message_tokens, text_of
from wolftools.sessions.history import PAUSE, task_words
from wolftools.sessions.pointers import is_stand_in
from wolftools.sessions.session import Session
from wolftools.turn.conversation import Conversation
from wolftools.turn.recording import Recording
from wolftools.workspace.events import Events

MIN_BATCH_STEPS = 4  # Or large results would each cost a summary.
NEARLY_FULL = 0.85  # Above this, the next step may leave no room to ask for a summary.
MAX_SUMMARY_TOKENS = 3000
KEPT_AFTER_PAUSE = 800
ASK = (
    "Older messages and tool results are about to leave your prompt. Write a summary of what you still need from "
    "them, in at most {words} words: what is done, every finding with its exact names, numbers and paths, what failed, "
    "and what is left. It replaces any earlier summary, so repeat what matters of that. The task, the plan and the "
    "newest results stay. Call no tool, and reply with the summary alone."
)


class Trimmer:
    def __init__(
        self, conversation: Conversation, recording: Recording, events: Events, ask: Callable[[Prompt], Answer]
    ) -> None:
        self.conversation, self.recording, self.events, self._ask = conversation, recording, events, ask
        self.budget = conversation.budget
        self.room = self.budget.usable  # Lowered if the provider turns out to take less.
        self._not_before = 0  # After a summary has failed: the size at which it is asked for again.
        self._paused = conversation.context.reset == PAUSE

    def trim_if_due(self) -> bool:
        """True if the prompt is smaller now. Without a summary, nothing leaves while there is room for it."""
        tokens, messages = self.conversation.tokens, self.conversation.messages
        must = tokens > self.room
        paused, self._paused = self._paused and is_long_after_pause(self.conversation.earlier), False
        if not must and (tokens < self._not_before or not (paused or self._has_grown(tokens))):
            return False
        room = self.room - (tokens - message_tokens(messages))
        keep = min(self.budget.kept_steps, room // 6)
        division = divide(messages, self._task(), min(keep, KEPT_AFTER_PAUSE) if paused else keep)
        is_news = not all(map(is_stand_in, division.leaving))
        if not must and not (is_news if paused else self._is_worth_it(division, tokens)):
            return False
        summary = self._summary(division, room) if is_news else ""
        if not (summary or must):
            self._not_before = tokens + min(self.budget.batch, self.room // 4) // 2
            return False
        kept = division.trimmed(room, summary)
        if message_tokens(kept) >= message_tokens(messages):
            self._not_before = tokens + keep
            return False
        self._not_before = 0
        self.conversation.shrink_to(kept)
        self.recording.trimmed(summary, message_tokens(messages))
        self.events.emit("context.shrunk", tokens=self.conversation.tokens)
        return True

    def _has_grown(self, tokens: int) -> bool:
        return tokens > self.room * NEARLY_FULL or self._is_a_batch(self.conversation.messages)

    def _is_worth_it(self, division: Division, tokens: int) -> bool:
        """The cache is written again afterwards, so a little is not worth dropping."""
        if tokens > self.room * NEARLY_FULL:
            return message_tokens(division.leaving) > self.room // 4
        return self._is_a_batch(division.leaving)

    def _is_a_batch(self, messages: list[Message]) -> bool:
        steps = [message for message in messages if calls_of(message)]
        results = [message for message in messages if message["role"] == "tool"]
        return len(steps) >= MIN_BATCH_STEPS and message_tokens(steps + results) >= self.budget.batch

    def _task(self) -> set[str]:
        said = (text_of(message) for message in self.conversation.current if message["role"] == "user")
        return self._logged_task | set(filter(None, said))

    @cached_property
    def _logged_task(self) -> set[str]:
        context = self.conversation.context
        return set() if context.bare else task_words(Session(self.conversation.workspace, context.session))

    def _summary(self, division: Division, room: int) -> str:
        """Empty if the model gave none. The request is the prompt as it stands, so the provider has it cached."""
        size = min(max(room // 8, 100), MAX_SUMMARY_TOKENS)
        ask = Message(role="user", content=ASK.format(words=size // 3))
        prompt = self.conversation.prompt
        # If not all fit, the newest are not shown: they stay anyway. An earlier summary must be, as this replaces it.
        shown = _steps_within(self.conversation.messages, room - message_tokens([ask]))
        unseen = self.conversation.messages[shown:]
        if any(map(is_stand_in, unseen)) or all(message in unseen for message in division.leaving):
            return ""
        try:
            answer = self._ask(replace(prompt, messages=[*prompt.messages[:shown], ask], schema=None))
        except LimitError:
            raise
        except WolfError:
            return ""
        if answer.cut_off or calls_of(answer.message):
            return ""
        summary = self.conversation.workspace.secrets.redact(text_of(answer.message).strip())
        return fit_middle(summary, max(size, room // 4), "the summary was too long")


def _steps_within(messages: list[Message], room: int) -> int:
    """How many of the first messages fit, with no call parted from its results."""
    whole = 0
    for index, message in enumerate(messages):
        if message["role"] != "tool":
            whole = index
        room -= message_tokens([message])
        if room < 0:
            return whole
    return len(messages)
