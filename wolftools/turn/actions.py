"""What happens to a tool call: it goes to the gate, or gets its recorded result in a replay."""

import dataclasses
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import cached_property
from itertools import takewhile
from typing import cast

from msgspec.structs import replace

from wolftools.base.control import Control
from wolftools.base.errors import WolfError
from wolftools.base.text import clip
from wolftools.context.late_tools import CALL_TOOL, described
from wolftools.context.nested import nested_instructions
from wolftools.context.selection import catalog_for, standing_tools
from wolftools.records.messages import Message, Outcome, ToolCall, calls_of, results_of
from wolftools.records.plans import is_planning
from wolftools.records.scope import runs_unattended
from wolftools.tools import taint
from wolftools.tools.caller import Caller, Result
from wolftools.tools.registry.catalog import Catalog
from wolftools.tools.toolbox import Toolbox
from wolftools.turn.conversation import Conversation
from wolftools.turn.options import TurnOptions
from wolftools.workspace.events import Events

MAX_OFFERED_AT_ONCE = 3  # More is a whole collection, of which the model can load what it wants.


class LiveActions:
    def __init__(self, conversation: Conversation, options: TurnOptions, events: Events, control: Control) -> None:
        self.conversation, self.options, self.events, self.control = conversation, options, events, control
        earlier_calls = (call["id"] for message in conversation.earlier for call in calls_of(message))
        self._before_taint = set() if conversation.tainted else set(earlier_calls)

    @cached_property
    def catalog(self) -> Catalog:
        return self.conversation.catalog or catalog_for(self.conversation.workspace, self.conversation.context.guest)

    @cached_property
    def toolbox(self) -> Toolbox:
        return Toolbox(
            self.conversation.workspace,
            self.catalog,
            self.events,
            self.control,
            self.options.ask,
            model=self.options.model,
            shows_progress=self.options.shows_progress,
            keeps_loopback=True,
        )

    def for_each(
        self, calls: list[ToolCall], act: Callable[[ToolCall], None], wanted: Callable[[ToolCall], bool]
    ) -> None:
        """`act` gets the calls in order, but neighbours that only read are all started at once."""

        def may_start(call: ToolCall) -> bool:
            offered = {tool["name"] for tool in self.conversation.tools}
            return wanted(call) and not self._refusal(call, offered) and self.toolbox.reads_freely(call, self._caller())

        while calls:
            group = (list(takewhile(may_start, calls)) if len(calls) > 1 else []) or calls[:1]
            with self.toolbox.side_by_side(group, self._caller()) if len(group) > 1 else nullcontext():
                for call in group:
                    act(call)
            calls = calls[len(group) :]

    def perform(self, call: ToolCall) -> Result:
        offered = {tool["name"] for tool in self.conversation.tools}
        if refusal := self._refusal(call, offered):
            self.events.emit(
                "tool.completed", id=call["id"], tool=clip(call["name"], 80), outcome="failed", output=refusal
            )
            return Result("failed", refusal)
        if self.conversation.tainted:
            self._before_taint.discard(call["id"])  # An id may come again, once its first call has left the prompt.
        else:
            self._before_taint.add(call["id"])
        caller = self._caller()
        if caller.tainted and not caller.unattended and taint.saves_owners_words(call, self.conversation.context):
            caller = dataclasses.replace(caller, tainted=False)
        result = self.toolbox.call(call["name"], call["arguments"], caller, call["id"])
        if result.loaded and not call["arguments"].get("file"):
            result = self._describing(result, result.loaded)
        if result.attempts and not caller.guest:
            result = self._with_instructions(call, result)
        return self._with_new_tools(result) if result.may_have_changed else result

    def close(self) -> None:
        if "toolbox" in vars(self):
            self.toolbox.close()

    def _with_instructions(self, call: ToolCall, result: Result) -> Result:
        conversation = self.conversation
        cwd, tokens = conversation.context.directory, conversation.budget.sections["project"]
        found = nested_instructions(conversation.workspace, cwd, call, conversation.messages, tokens)
        return replace(result, output=result.output + found)

    def _describing(self, result: Result, capabilities: Iterable[str]) -> Result:
        """The tools on offer never change in a turn, so the result tells of the new ones."""
        conversation = self.conversation
        text = described(self.catalog, capabilities, conversation.tools, conversation.budget.sections["tools"])
        if not text:
            return result
        return replace(result, output=f"{result.output}\n\n{conversation.workspace.secrets.redact(text)}")

    def _with_new_tools(self, result: Result) -> Result:
        """A tool that the call wrote can be used at once, and the model hears what is wrong with one that cannot."""
        known = set(self.catalog.problems)
        try:
            changed = self.catalog.become(catalog_for(self.conversation.workspace, self.conversation.context.guest))
        except WolfError:  # The call broke the config. The next turn will say so.
            return result
        result = self._describing(result, changed if len(changed) <= MAX_OFFERED_AT_ONCE else [])
        faults = [problem for source, problem in self.catalog.problems if (source, problem) not in known]
        said = "".join(f"\nIt cannot be used yet: {clip(fault, 500)}" for fault in faults[:MAX_OFFERED_AT_ONCE])
        return replace(result, output=result.output + self.conversation.workspace.secrets.redact(said))

    def _refusal(self, call: ToolCall, offered: set[str]) -> str | None:
        if "malformed" in call:
            return f"nothing ran: the arguments were cut off or not a valid JSON object: {clip(call['malformed'], 200)}"
        if call["name"] == CALL_TOOL["name"] and CALL_TOOL in self.conversation.tools:
            return 'nothing ran: give the "name" of a tool, and its "arguments"'
        # A standing tool is missing only if the user took it out of the record.
        withheld = {tool["name"] for tool in standing_tools(self.catalog)} - offered
        if self.conversation.context.bare or call["name"] in withheld or (withheld and not offered):
            return f"nothing ran: {clip(call['name'], 80)} is not offered in this turn"
        return None

    def _caller(self) -> Caller:
        context = self.conversation.context
        always = (capability for capability in self.catalog.capabilities.values() if capability.always)
        local_tools = {tool.name for capability in always for tool in capability.tools} | {"background_list"}
        return Caller(
            cwd=context.directory,
            session=context.session,
            turn_id=context.turn_id,
            scope=context.scope,
            guest=context.guest,
            tainted=self.conversation.tainted,
            taint_source=self.conversation.taint_source,
            prompt_text=taint.given_text(
                self.conversation.system, self.conversation.messages, self._before_taint, local_tools
            ),
            allow=self.options.allow,
            job_folder=self.options.job_folder,
            now=context.now,
            read_only=is_planning(context.message),
            unattended=self.options.unattended or runs_unattended(),
        )


class ReplayedActions:
    """Each call gets the next recorded result for the same tool and arguments."""

    def __init__(self, recorded: list[Message]) -> None:
        calls = {call["id"]: call for message in recorded for call in calls_of(message)}
        self._unused = [(calls[r["id"]], r) for message in recorded for r in results_of(message) if r["id"] in calls]

    def for_each(
        self, calls: list[ToolCall], act: Callable[[ToolCall], None], wanted: Callable[[ToolCall], bool]
    ) -> None:
        for call in calls:
            act(call)

    def perform(self, call: ToolCall) -> Result:
        for index, (made, result) in enumerate(self._unused):
            if (made["name"], made["arguments"]) == (call["name"], call["arguments"]):
                del self._unused[index]
                return Result(cast(Outcome, result["outcome"]), result["output"], may_have_changed=True)
        return Result("denied", "not run: this is a replay, and no result was recorded for this call")

    def close(self) -> None:
        pass


Actions = LiveActions | ReplayedActions
