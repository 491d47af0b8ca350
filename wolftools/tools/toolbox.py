"""The one path of every tool call: check, judge, ask, run, record."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace as with_fields
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

from msgspec.structs import replace

from wolftools.base.control import POLL_SECONDS, Control, Stopped
from wolftools.base.errors import InputError, LimitError, WolfError, warn
from wolftools.base.jsontext import Json, to_json
from wolftools.base.names import random_id
from wolftools.base.paths import one_look
from wolftools.records.messages import INTERRUPTED, Outcome, ToolCall
from wolftools.records.scope import DEFAULT_SESSION
from wolftools.tools import hooks
from wolftools.tools.approvals import Claim, Settled, keep_pending
from wolftools.tools.caller import (
    UNANSWERED,
    WAITING,
    AlreadyWaiting,
    Ask,
    Caller,
    Choice,
    NotKept,
    Question,
    Result,
    Unanswered,
)
from wolftools.tools.folding import folded
from wolftools.tools.gate.effects import effect_of
from wolftools.tools.gate.project_files import trusted_project
from wolftools.tools.gate.question import check_unchanged, question_for, reason_to_ask
from wolftools.tools.gate.rules import Proposal, allow_always, allow_in_session
from wolftools.tools.gate.verdict import Verdict, judge, without_undo
from wolftools.tools.mcp import servers
from wolftools.tools.registry.catalog import Catalog, load_catalog
from wolftools.tools.registry.declarations import Capability, Tool
from wolftools.tools.registry.withdrawn import current_call
from wolftools.tools.run.hints import argument_advice, command_advice
from wolftools.tools.run.journal import Journal
from wolftools.tools.run.load_capability import introduction, read_reference
from wolftools.tools.run.progress import Progress, show_edit
from wolftools.tools.run.results import for_the_model, masks_for
from wolftools.tools.run.runner import Reply, Runner
from wolftools.tools.sandbox.marks import TurnMarks
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import change_hosts, trust

ATTEMPTS = 3
MAX_AT_ONCE = 8
RETRY_SECONDS = 0.2


class _HelperFailed(Exception):
    """A tool's preview or preconditions refused the call, or broke. Either way nothing is asked, and nothing runs."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class _Judged(NamedTuple):
    call: Proposal
    verdict: Verdict
    reply: Future[Reply] | None = None  # If it was started ahead of its turn.


class Toolbox:
    def __init__(
        self,
        workspace: Workspace,
        catalog: Catalog,
        events: Events,
        control: Control,
        ask: Ask | None,
        *,
        model: str | None = None,
        shows_progress: bool = False,
        keeps_loopback: bool = False,  # From one command to the next, until `close`.
    ):
        self._workspace = workspace
        self._catalog = catalog
        self._events = events
        self._control = control
        self._ask = ask
        self._shows_progress = shows_progress
        self._model = model  # Its window decides how much of a result it sees.
        self._journal = Journal(workspace, events)
        self._runner = Runner(workspace, control)
        self._marks = TurnMarks(workspace, keeps_loopback=keeps_loopback)
        self._judged: dict[str, _Judged] = {}  # Calls that are about to be made, so that none is judged twice.

    def check(self, name: str, arguments: Json, caller: Caller) -> Verdict:
        """The gate's verdict on a call, which is not run. A call that could never run is an InputError."""
        try:
            return self._verdict(self._proposal(name, arguments, caller))
        except _HelperFailed as failure:
            raise InputError(self._workspace.secrets.redact(failure.reply.output)) from None

    def call(self, name: str, arguments: Json, caller: Caller, id: str | None = None) -> Result:
        """Raises only Stopped, KeyboardInterrupt or the time limit, and only once the tool has ended.

        The call's events carry its `id`, which is made up unless the model gave one.
        """
        self._journal = Journal(self._workspace, self._events, id or random_id())
        if not self._shows_progress:
            return self._call(name, arguments, caller)
        id, tool = self._journal.call_id, self._catalog.tools.get(name)
        shown = self._workspace.secrets.redact(arguments)
        self._events.stream("tool.called", id=id, tool=name, arguments=shown, effect=tool and tool.effect_of(arguments))
        result = self._call(name, arguments, caller)
        self._events.stream("tool.result", id=id, outcome=result.outcome, output=result.output)
        return result

    def close(self) -> None:
        """Once the turn has ended."""
        self._marks.release()

    def call_confined(self, name: str, arguments: Json, caller: Caller) -> Result:
        """Run a command of the owner's own in the sandbox, and no further, whatever it seems to need. A block holds."""
        self._journal = Journal(self._workspace, self._events, random_id())
        call = self._proposal(name, arguments, caller)
        verdict = judge(call, self._catalog.patterns)
        if verdict.decision == "block":
            return self._refuse(name, arguments, "blocked", verdict.reason)
        findings = with_fields(verdict.findings, sandboxed=True, concerns=[], new_hosts=[], despite_taint=False)
        if caller.tainted:
            self._marks.taint(caller)
        return self._run(call, Verdict("allow", "sandbox", "it runs in the sandbox", findings), asked=True)

    def reads_freely(self, tool_call: ToolCall, caller: Caller) -> bool:
        """Whether a call only reads or works apart, and needs no approval whatever the calls before it bring in."""
        if hooks.has_hook(self._workspace, hooks.BEFORE):  # No call may start before the hook has seen it.
            return False
        with suppress(InputError, OSError):
            call = self._proposal(tool_call["name"], tool_call["arguments"], caller)
            effect = effect_of(call.tool, call.arguments)
            may_only_read = effect.only_reads or effect.works_apart or effect.checkpoint == "command"
            is_ready = call.tool.available and not call.tool.asks
            if may_only_read and is_ready and call.tool.runner in ("python", "executable"):
                verdict = judge(call, self._catalog.patterns)
                self._judged[_key(call)] = _Judged(call, verdict)
                is_apart = effect.works_apart or _only_reads(call, verdict)
                return verdict.decision == "allow" and is_apart and not verdict.findings.asks_if_tainted
        return False

    @contextmanager
    def side_by_side(self, calls: list[ToolCall], caller: Caller) -> Iterator[None]:
        """Start the calls that `reads_freely` has just passed, so that `call` finds their replies ready."""
        abandoned, pool = Event(), ThreadPoolExecutor(MAX_AT_ONCE)
        other = Toolbox(self._workspace, self._catalog, self._events, Control(None, abandoned.is_set), None)
        try:
            keys = [_key(self._proposal(call["name"], call["arguments"], caller)) for call in calls]
            self._judged = {key: self._judged[key] for key in keys}
            for key, (call, verdict, _) in self._judged.items():
                self._judged[key] = _Judged(call, verdict, pool.submit(other._attempt, call, verdict))
            yield
        finally:
            self._judged = {}
            abandoned.set()
            pool.shutdown(cancel_futures=True)

    def answer(self, question: Question, caller: Caller, choice: Choice) -> Result:
        """Finish a call that was kept for the owner. The gate judges it again, as things stand now."""
        if choice == "deny":
            return self._refuse(question.tool, question.arguments, "denied", "the owner said no")
        return self._call(question.tool, question.arguments, caller, shown=question, choice=choice)

    def check_unaided(self, name: str, arguments: Json, caller: Caller) -> Verdict:
        """Refuse a call that needs an approval, or one of the owner's rules."""
        verdict = self.check(name, arguments, caller)
        if concerns := verdict.findings.concerns:
            raise InputError(f"it must be able to run confined and unasked, but {concerns[0].reason}")
        return verdict

    def whole_output(self, name: str, arguments: Json, caller: Caller) -> str:
        """Masked but not cut, and not logged as the agent's doing: for a call that no model made."""
        verdict, call = self.check_unaided(name, arguments, caller), self._proposal(name, arguments, caller)
        try:
            reply = self._attempt(call, verdict)
        except NotKept as obstacle:
            raise WolfError(f"it did not run, as it could not be undone: {obstacle}") from None
        return masks_for(call, verdict.findings.line, reply.output).hide(reply.output)

    def refresh(self, capability: Capability, caller: Caller) -> Capability:
        """Start an MCP server to learn its tools, for this catalog and later ones."""
        listing = Tool(capability.name, capability.name, runner="mcp")
        reply = self._runner.run(capability, Proposal(self._workspace, listing, {}, caller))
        if reply.outcome != "success":
            self._journal.crashed(listing, reply.output)
            raise WolfError(self._workspace.secrets.redact(reply.output))
        self._catalog.update(servers.remember_tools(self._workspace, capability.server, json.loads(reply.output)))
        return self._catalog.capabilities[capability.name]

    def _call(
        self, name: str, arguments: Json, caller: Caller, shown: Question | None = None, choice: Choice = "deny"
    ) -> Result:
        """`choice` is the owner's answer to the question that was `shown` earlier, if one was."""
        try:
            if caller.tainted:
                self._marks.taint(caller)
            if name not in self._catalog.tools:
                if caller.guest:
                    return self._refuse(name, arguments, "blocked", "this tool is not granted to guests")
                self._look_for(name, caller)
            call = self._proposal(name, arguments, caller)
            arguments = call.arguments
            _, verdict, started = self._judge(call)
            objection = verdict.reason if verdict.decision == "block" else hooks.objection(call, self._control)
            if verdict.decision == "block" or objection:
                return self._refuse(name, arguments, "blocked", objection)
            if not call.tool.available:
                raise WolfError(f"{name} is unavailable: {call.tool.problem}")
            effect_of(call.tool, arguments).refuse_placeholders(call, verdict.findings)
            if shown:  # Even if a rule has allowed it since: the owner is answering what they saw.
                self._events.emit("approval.answered", tool=name, choice=choice, reason=shown.reason)
                return self._run_as_shown(call, verdict, shown, choice)
            if verdict.decision == "allow":
                return self._run_unasked(call, verdict, started)
            return self._ask_and_run(call, verdict)
        except AlreadyWaiting as earlier:
            return self._hold(name, arguments, "an earlier call of this job is not answered yet", earlier.id)
        except LimitError:
            raise
        except _HelperFailed as failure:
            result = self._refuse(name, arguments, "failed", failure.reply.output)
            return replace(result, invalid=failure.reply.invalid, outside=failure.reply.outside)
        except (WolfError, OSError) as error:
            return replace(self._refuse(name, arguments, "failed", str(error)), invalid=isinstance(error, InputError))

    def _judge(self, call: Proposal) -> _Judged:
        earlier = self._judged.pop(_key(call), None)
        # Once this call has run, a verdict on another holds only if that has started too.
        self._judged = {key: judged for key, judged in self._judged.items() if judged.reply}
        if earlier and (earlier.reply or earlier.call.caller == call.caller):
            return earlier
        return _Judged(call, self._verdict(call))

    def _verdict(self, call: Proposal) -> Verdict:
        verdict = judge(call, self._catalog.patterns)
        if call.tool.asks and call.tool.available and verdict.decision != "block":
            return judge(call, self._catalog.patterns, reason_to_ask(call, self._run_helper))
        return verdict

    def _run_unasked(self, call: Proposal, verdict: Verdict, started: Future[Reply] | None) -> Result:
        try:
            return self._run(call, verdict, asked=False, started=started)
        except NotKept as obstacle:
            verdict = without_undo(call, verdict, str(obstacle))
        return self._run(call, verdict, asked=True) if verdict.decision == "allow" else self._ask_and_run(call, verdict)

    def _ask_and_run(self, call: Proposal, verdict: Verdict) -> Result:
        question = question_for(call, verdict, self._run_helper)
        if not self._ask:
            return self._keep(question, call.caller)
        if self._shows_progress:
            show_edit(self._events, self._journal.call_id, call, verdict.findings)
        asked = time.monotonic()
        try:
            choice = self._ask(question)
        except EOFError:
            return self._unanswered(call, "denied")
        except (Stopped, KeyboardInterrupt):
            self._unanswered(call, "failed")
            raise Unanswered from None
        finally:
            self._control.extend(time.monotonic() - asked)
        self._events.emit("approval.answered", tool=question.tool, choice=choice, reason=question.reason)
        if choice == "deny":
            reason = f"the owner said no (it needed approval: {verdict.reason})"
            return self._refuse(question.tool, call.arguments, "denied", reason)
        now = self._verdict(call)
        if now.decision == "block":
            return self._refuse(question.tool, call.arguments, "blocked", now.reason)
        return self._run_as_shown(call, with_fields(verdict, findings=now.findings), question, choice)

    def _unanswered(self, call: Proposal, outcome: Outcome) -> Result:
        """Scripts know only four outcomes, so it is the output that tells this from a refusal or a failure."""
        result = Result(outcome, UNANSWERED)
        self._journal.completed(call.tool.name, call.arguments, result)
        return result

    def _run_as_shown(self, call: Proposal, verdict: Verdict, shown: Question, choice: Choice) -> Result:
        """For a call that the owner has approved. `verdict` has the findings as things stand after their answer."""
        now = question_for(call, verdict, self._run_helper)
        check_unchanged(shown, now, call.caller.cwd)
        project = trusted_project(self._workspace, call.caller)
        if project and shown.hosts and choice == "always":
            change_hosts(self._workspace, project, add=shown.hosts)
        if shown.trustable and choice == "trust":
            trust(self._workspace, Path(shown.trustable))
            if call.caller.session == DEFAULT_SESSION:
                warn("a new chat here opens the project's own session; this one stays in main: give -s main")
            verdict = self._verdict(call)  # A command may need no way out of the sandbox now.
        elif now.rule and choice == "always":
            allow_always(self._workspace, now.rule)
        elif now.rule and choice == "session" and now.session:
            allow_in_session(self._workspace, now.session, now.rule)
        return self._run(with_fields(call, arguments=call.arguments | (shown.pinned or {})), verdict, asked=True)

    def _look_for(self, name: str, caller: Caller) -> None:
        """An unknown name may belong to an MCP server that has not been asked for its tools since it gained one."""
        for capability in list(self._catalog.capabilities.values()):
            if capability.server and name.startswith(f"{capability.name}_"):
                self.refresh(capability, caller)

    def _proposal(self, name: str, arguments: Json, caller: Caller) -> Proposal:
        tool = self._catalog.tools.get(name)
        if not tool:
            close = get_close_matches(name[:80], self._catalog.tools)
            hint = f"did you mean {' or '.join(close)}?" if close else "see wolf-tool list"
            raise InputError(f"there is no tool called {name[:80]!r}; {hint}", code="unknown_tool")
        # Models write null for what they mean to leave out.
        required = tool.parameters.get("required", ())
        arguments = {key: value for key, value in arguments.items() if value is not None or key in required}
        if faults := _faults_in(arguments, tool.parameters):
            said = f"the arguments of {name} do not fit: {'; '.join(faults)}"
            advice = argument_advice(arguments, tool.parameters)
            raise InputError(f"{said}. {advice}" if advice else said, code="bad_arguments")
        if effect_of(tool, arguments).quotes_its_file and "path" in tool.parameters.get("properties", ()):
            arguments.setdefault("path", ".")  # The gate must see what will be read.
        return Proposal(self._workspace, tool, arguments, caller)

    def _run_helper(self, call: Proposal, function: str) -> str:
        reply = self._runner.run(self._catalog.capabilities[call.tool.capability], call, helper=function)
        if reply.crashed:
            self._journal.crashed(call.tool, reply.output)
        if reply.outcome != "success":
            raise _HelperFailed(reply)
        return reply.output

    def _keep(self, question: Question, caller: Caller) -> Result:
        pending = keep_pending(self._workspace, replace(question, trustable=None), caller)
        self._events.emit("approval.pending", **pending.shown(self._workspace))
        return self._hold(question.tool, question.arguments, question.reason, pending.id)

    def _hold(self, name: str, arguments: Json, reason: str, id: str) -> Result:
        """To scripts the outcome stays "denied", which `pending` tells from a refusal."""
        said = f"{WAITING}{reason}. It waits for the owner, who can run: wolf-tool approve {id}"
        result = Result("denied", for_the_model(self._workspace, said), pending=id)
        self._journal.completed(name, arguments, result)
        return result

    def _run(self, call: Proposal, verdict: Verdict, *, asked: bool, started: Future[Reply] | None = None) -> Result:
        tool, arguments, findings = call.tool, call.arguments, verdict.findings
        self._journal.started(tool, arguments, verdict.rule, verdict.warnings)
        progress = None
        if self._shows_progress:
            progress = Progress(
                self._events, self._journal.call_id, call, findings, asked=verdict.decision == "confirm"
            )
            self._runner.on_output = progress.add
        began, attempts = time.monotonic(), 1
        try:
            while started and not wait([started], POLL_SECONDS).done:
                self._control.check()
            reply = started.result() if started else self._attempt(call, verdict, asked)
            while reply.retryable and tool.repeatable and attempts < ATTEMPTS:
                self._control.sleep(RETRY_SECONDS * attempts)
                reply, attempts = self._attempt(call, verdict, asked), attempts + 1
        except (Stopped, KeyboardInterrupt, LimitError):
            interrupted = Result("failed", INTERRUPTED, attempts=attempts)
            self._journal.completed(tool.name, arguments, interrupted, seconds=time.monotonic() - began)
            raise

        with one_look():
            outside = reply.outside or tool.outside or findings.outside or self._marks.has_fetched(call.caller)
            if outside:
                self._marks.taint(call.caller)
            output = self._output(call, verdict, reply, outside)
        waited = "sleep" in str(arguments.get("command", ""))  # Meanwhile a server may have come up.
        result = Result(
            reply.outcome,
            output,
            reply.images,
            outside,
            loaded=(arguments["name"],) if tool.runner == "builtin" else (),
            attempts=attempts,
            may_have_changed=waited or not _only_reads(call, verdict),
        )
        seconds = time.monotonic() - began
        if progress:
            progress.end(result.output, succeeded=result.outcome == "success")
        if comment := hooks.comment(call, result, self._control):
            comment = for_the_model(self._workspace, comment, masks_for(call, findings.line, comment), outside=outside)
            result = replace(result, output=f"{result.output}\n\n{comment}")
        self._journal.completed(tool.name, arguments, result, seconds=seconds, asked=verdict.decision == "confirm")
        return result

    def _output(self, call: Proposal, verdict: Verdict, reply: Reply, outside: bool) -> str:
        text, arguments, findings = reply.output or "(no output)", call.arguments, verdict.findings
        if reply.misfit and (advice := argument_advice(arguments, call.tool.parameters)):
            text = f"{text}. {advice}"
        elif reply.outcome == "failed" and findings.line and not call.caller.guest:
            text += command_advice(call, findings.line, text)
        if findings.line and findings.only_looks:  # As with cat. What another command prints may exist nowhere else.
            text = folded(text)
        masks = masks_for(call, findings.line, text)
        if not effect_of(call.tool, arguments).quotes_its_file or "pattern" in arguments:  # A search picks its lines.
            return for_the_model(self._workspace, text, masks, outside=outside, model=self._model)
        start = arguments.get("startLine")
        first = max(int(start), 1) if isinstance(start, int | float) else 1
        return for_the_model(
            self._workspace,
            text,
            masks,
            outside=outside,
            original=findings.subject,
            first_line=first,
            model=self._model,
        )

    def _attempt(self, call: Proposal, verdict: Verdict, asked: bool = False) -> Reply:
        if call.tool.runner == "builtin":
            return Reply("success", self._load(call.arguments["name"], call.arguments.get("file"), call.caller))
        capability, findings = self._catalog.capabilities[call.tool.capability], verdict.findings
        run = partial(self._runner.run, capability, approved=bool(findings.concerns), sandboxed=findings.sandboxed)
        checkpoint = effect_of(call.tool, call.arguments).checkpoint
        if findings.sandboxed or (checkpoint and not _only_reads(call, verdict)):
            from wolftools.tools.run.guarded import GuardedCall  # Most calls need neither a database nor a sandbox.

            guarded = GuardedCall(call, findings, run, self._marks, unasked=not (asked or findings.concerns))
            reply = guarded.command(self._control) if checkpoint == "command" else guarded.write(self._control)
        else:
            reply = run(call)
        if reply.crashed:
            self._journal.crashed(call.tool, reply.output)
        return reply

    def _load(self, name: str, file: str | None, caller: Caller) -> str:
        capability = self._catalog.capabilities.get(name)
        if not capability:
            raise InputError(
                f"there is no capability {name[:80]!r}; there are: {', '.join(self._catalog.capabilities)}"
            )
        if file:
            return read_reference(self._workspace, capability, file)
        return introduction(self.refresh(capability, caller) if capability.server and not caller.guest else capability)

    def _refuse(self, name: str, arguments: Json, outcome: Outcome, reason: str) -> Result:
        result = Result(outcome, for_the_model(self._workspace, reason))
        self._journal.completed(name, arguments, result)
        return result if outcome == "failed" else replace(result, output=f"{outcome.capitalize()}: {result.output}")


def settle(workspace: Workspace, claim: Claim, caller: Caller, events: Events, control: Control) -> Settled:
    """Carry out the answer to an approval: run its call if that was approved."""
    id, question, approve = claim.pending.id, claim.pending.question, claim.choice != "deny"
    catalog = load_catalog(workspace, events)
    if question.tool not in catalog.tools:
        question = _with_current_tool(question)
    toolbox = Toolbox(workspace, catalog, events, control, None)
    if approve:
        claim.reach("running")
    try:
        result, interrupted = toolbox.answer(question, caller, claim.choice), False
    except (Stopped, KeyboardInterrupt):
        result, interrupted = Result("failed", INTERRUPTED, attempts=1), True
    settled = Settled(id, question.tool, question.arguments, caller, approve, result, interrupted)
    claim.reach(settled.outcome)
    events.emit("approval.settled", id=id, tool=question.tool, approved=approve, outcome=result.outcome)
    return settled


def _with_current_tool(question: Question) -> Question:
    """A call may have waited since before its tool was withdrawn."""
    name, arguments = current_call(question.tool, question.arguments)
    preconditions = question.preconditions and {
        f"the tool {name}" if key == f"the tool {question.tool}" else key: value
        for key, value in question.preconditions.items()
    }
    return replace(question, tool=name, arguments=arguments, preconditions=preconditions)


def _key(call: Proposal) -> str:
    return to_json([call.tool.name, call.arguments])


def _only_reads(call: Proposal, verdict: Verdict) -> bool:
    return verdict.findings.only_reads(call.arguments)


def _faults_in(arguments: Json, parameters: Json) -> list[str]:
    from wolftools.tools.schema import unknown_arguments, violations  # jsonschema is slow to import.

    return violations(arguments, parameters) + unknown_arguments(arguments, parameters)
