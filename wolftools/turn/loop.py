"""The turn: ask the model, run the tools that it calls, and go round until it has a reply."""

import gc
import re
import time
from collections.abc import Callable
from functools import cached_property, partial
from itertools import count
from typing import TYPE_CHECKING

from msgspec.structs import replace

from wolftools.base.control import Control, Stopped
from wolftools.base.errors import InputError, LimitError, WolfError
from wolftools.base.jsontext import Json, parse_json
from wolftools.base.names import random_id
from wolftools.base.text import clip
from wolftools.memory.formats.episodes import Step
from wolftools.models.calls import Answer, Prompt, PromptTooLong
from wolftools.models.client import Client
from wolftools.records.messages import (
    INTERRUPTED,
    Message,
    ToolCall,
    calls_of,
    closing_results,
    result_message,
    text_of,
)
from wolftools.records.stages import CallMade, Reply
from wolftools.tools.caller import UNANSWERED, Unanswered
from wolftools.tools.taint import from_call
from wolftools.turn.conversation import Conversation
from wolftools.turn.corrections import CUT_OFF, off_schema
from wolftools.turn.recording import Recording
from wolftools.turn.repeats import Repeats
from wolftools.turn.trimmer import Trimmer
from wolftools.workspace.events import Events
from wolftools.workspace.secrets import Secrets

if TYPE_CHECKING:
    from wolftools.turn.actions import Actions
RESTARTS = ("llm.request", "llm.retry", "llm.fallback")
SCHEMA_ATTEMPTS = 3
COLLECT_EVERY = 20  # Steps. Commands put off collecting garbage, and httpx leaves each request's body in a cycle.
STEP_CHARS = 3000  # More of a result than memory keeps. The session has the whole.

_FENCED = r"(?ms)^```[a-zA-Z]*[ \t]*\n(.*?)\n[ \t]*```"


class Stream:
    def __init__(self, listener: Callable[[Json], None] | None, passed_through: Json, secrets: Secrets) -> None:
        self._listener, self._passed_through, self._secrets = listener, passed_through, secrets
        self._pieces: list[str] = []
        self._held = ""  # The end of the text, while it could be the start of a key.
        self._held_thought = ""
        self.is_reply = True  # False while the model writes something else, which nobody is shown.

    def __call__(self, event: Json) -> None:
        if event["event"] == "llm.thought":
            self._think(event)
            return
        if self._held_thought and event["event"] not in RESTARTS:
            self._pass_on(event | {"event": "llm.thought", "id": random_id(), "data": {"text": self._held_thought}})
        self._held_thought = ""
        if event["event"] == "llm.delta":
            if not self.is_reply:
                return
            self._pieces.append(event["data"]["text"])
            ready, self._held = self._secrets.redact_so_far(self._held + event["data"]["text"])
            if ready:
                self._pass_on(event | {"data": {"text": ready}})
            return
        if event["event"] in RESTARTS:
            self._pieces.clear()
        elif self._held:
            self._pass_on(event | {"event": "llm.delta", "id": random_id(), "data": {"text": self._held}})
        self._held = ""
        self._pass_on(event)

    def take_partial(self) -> str:
        """The part of a reply that has arrived so far."""
        text = "".join(self._pieces)
        self._pieces.clear()
        return self._secrets.redact(text)

    def _think(self, event: Json) -> None:
        if self.is_reply:
            ready, self._held_thought = self._secrets.redact_so_far(self._held_thought + event["data"]["text"])
            if ready:
                self._pass_on(event | {"data": {"text": ready}})

    def _pass_on(self, event: Json) -> None:
        if self._listener:
            try:
                self._listener(event | self._passed_through)
            except BrokenPipeError:
                self._listener = None  # The reader has left; the turn is still worth recording.


class Loop:
    def __init__(
        self,
        conversation: Conversation,
        client: Client,
        start_actions: Callable[[], "Actions"],
        recording: Recording,
        *,
        stream: Stream,
        events: Events,
        control: Control,
    ) -> None:
        self.conversation, self.client, self.recording = conversation, client, recording
        self._start_actions = start_actions
        self.stream, self.events, self.control = stream, events, control
        self.workspace = events.workspace
        self.trimmer = Trimmer(conversation, recording, events, self._ask_aside)
        self.reply = Reply(turn_id=conversation.context.turn_id, **conversation.context.passed_through())
        self.steps: list[Step] = []  # Its calls, as memory keeps them.
        self._schema_attempts = 0

    @cached_property
    def actions(self) -> "Actions":
        return self._start_actions()

    @cached_property
    def _repeats(self) -> Repeats:
        return Repeats()

    def close(self) -> None:
        if "actions" in vars(self):
            self.actions.close()

    def run(self) -> None:
        """A stop or a limit ends the turn with what it has so far. Any other failure is raised."""
        try:
            self._step_until_reply()
        except (Stopped, KeyboardInterrupt):
            self._wind_up("stopped", "stopped", "the turn was stopped")
        except LimitError as limit:
            self._wind_up("limit", limit.code, str(limit))
        finally:
            self.reply.usage = self.client.meter.charged
            self.reply.outside = self.conversation.tainted
        if self.reply.pending and self.reply.status == "ok":
            advice = f"a call awaits your approval: wolf-tool approve {self.reply.pending[0]}"
            self.reply.end("pending", "pending", advice)

    def _step_until_reply(self) -> None:
        most = self.workspace.config.limits.steps
        self.reply.snapshot = self.conversation.snapshot()
        for step in count(1):
            answer = self._ask()
            if calls := calls_of(answer.message):
                self.actions.for_each(calls, self._act, lambda call: not self._repeats.refusal(call))
                self.events.emit("turn.step", step=step)
                self._repeats.end_step()
            elif self._is_final(answer) and self.recording.stop_listening():
                return
            for message in self.recording.steering():
                self._add(message)
                self._repeats.forget()
            if step % COLLECT_EVERY == 0:
                gc.collect()
            if step == most:
                raise LimitError(
                    f'no reply after {most} steps; say "go on", or raise "limits.steps"', code="step_limit"
                )

    def _ask(self) -> Answer:
        while True:
            self.control.check()
            self._trim()
            try:
                answer = self.client.complete(self.conversation.prompt)
                break
            except PromptTooLong:
                self.trimmer.room = self.conversation.tokens * 2 // 3
                if not self._trim():
                    raise
        self.stream.take_partial()
        real = self.conversation.with_real_calls(answer.message)
        message = self.workspace.secrets.redact(real)
        self.reply.model, self.reply.text = answer.model, text_of(message)
        self._add(message)
        return replace(answer, message=real)

    def _ask_aside(self, prompt: Prompt) -> Answer:
        """For what is no part of the reply, though the turn pays for it."""
        self.stream.is_reply = False
        try:
            return self.client.complete(prompt)
        finally:
            self.stream.is_reply = True

    def _act(self, call: ToolCall) -> None:
        self.control.check()
        began, started = time.monotonic(), self.workspace.now(self.conversation.context.now)
        step = partial(Step, call["name"], call["arguments"])
        self.steps.append(step("failed", INTERRUPTED, started))
        self.reply.tool_calls.append(made := CallMade(call["name"], call["arguments"], "failed"))
        if result := self._repeats.refusal(call):
            self.events.emit(
                "tool.completed",
                id=call["id"],
                tool=clip(call["name"], 80),
                outcome=result.outcome,
                output=result.output,
            )
        else:
            try:
                result = self.actions.perform(call)
            except Unanswered:
                self.steps[-1] = step("failed", UNANSWERED, started)
                self._add(result_message(call, "failed", UNANSWERED))
                raise
        made.outcome = result.outcome
        # Memory must not say that the owner denied what they have not yet seen.
        ending = "waiting" if result.pending else result.outcome
        self.steps[-1] = step(ending, result.output[:STEP_CHARS], started, time.monotonic() - began, result.attempts)
        if result.outside:
            self.conversation.taint(from_call(call))
        output = result.output + self._repeats.warning(call, result)
        self._add(result_message(call, result.outcome, output, result.images, result.pending))
        self.recording.progress(made, self.steps)
        if result.pending and result.pending not in self.reply.pending:
            self.reply.pending.append(result.pending)
        self._repeats.note(call, result, time.monotonic() - began)

    def _is_final(self, answer: Answer) -> bool:
        """False if the model must try again: to match the schema, or with the room that the owner has now given."""
        if answer.cut_off:
            if self.client.meter.check_room():
                self._add(Message(role="user", content=CUT_OFF))
                return False
            raise LimitError(answer.cut_off_reason, code="output_limit")
        schema = self.conversation.schema
        if schema is None or not (mismatch := self._take_data(schema)):
            return True
        self._schema_attempts += 1
        if self._schema_attempts >= SCHEMA_ATTEMPTS:
            problem = f"no reply matched the schema in {SCHEMA_ATTEMPTS} tries ({mismatch})"
            raise WolfError(f"{problem}; simplify it, or try a stronger model", code="schema")
        self._add(Message(role="user", content=off_schema(mismatch)))
        return False

    def _take_data(self, schema: Json) -> str | None:
        """Keep the reply's JSON, or say why it does not match."""
        from wolftools.tools.schema import violations  # Slow, and few turns have a schema.

        fenced = re.search(_FENCED, self.reply.text)
        try:
            data = parse_json(fenced[1] if fenced else self.reply.text, "the reply")
        except InputError as error:
            return error.problem
        if problems := violations(data, schema):
            return "; ".join(problems[:5])
        self.reply.data = data
        return None

    def _add(self, message: Message) -> None:
        """On disk first: a call is recorded before it runs, and a reply before it is reported."""
        self.recording.add(message)
        self.conversation.current.append(message)

    def _trim(self) -> bool:
        if trimmed := self.trimmer.trim_if_due():
            self.reply.snapshot = self.conversation.snapshot()
        return trimmed

    def _wind_up(self, status: str, code: str, reason: str) -> None:
        for message in closing_results(self.conversation.current):
            self._add(message)
        if said := self.stream.take_partial():
            self.reply.text = said
            self._add(Message(role="assistant", content=said))
        self.reply.end(status, code, reason)
