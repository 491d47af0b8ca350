"""The one path of every tool call: check, judge, ask, run, record."""

import time
from dataclasses import replace

from wolftools.capabilities import rules
from wolftools.capabilities.approval import Ask, Choice, Question
from wolftools.capabilities.calls import Caller, Result
from wolftools.capabilities.catalog import Catalog
from wolftools.capabilities.declarations import Tool
from wolftools.capabilities.gate import Verdict, judge
from wolftools.capabilities.outputs import for_the_model, note_feedback
from wolftools.capabilities.pending import keep_pending
from wolftools.capabilities.runner import Reply, Runner
from wolftools.capabilities.schema import violations
from wolftools.workspace.control import Control, Stopped
from wolftools.workspace.errors import InputError, LimitError, WolfError
from wolftools.workspace.events import Events
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.messages import Outcome
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import clip

ATTEMPTS = 3
RETRY_SECONDS = 0.2
EVENT_CHARACTERS = 500


class Toolbox:
    def __init__(
        self, workspace: Workspace, catalog: Catalog, events: Events, control: Control, ask: Ask | None
    ) -> None:
        self._workspace = workspace
        self._catalog = catalog
        self._events = events
        self._control = control
        self._ask = ask
        self._runner = Runner(workspace, control)

    def check(self, name: str, arguments: Json, caller: Caller) -> Verdict:
        """The gate's verdict on a call, which is not run. A call that could never run is an InputError."""
        tool, arguments = self._validated(name, arguments)
        return judge(self._workspace, self._catalog.patterns, tool, arguments, caller)

    def call(self, name: str, arguments: Json, caller: Caller) -> Result:
        """Raises only Stopped, KeyboardInterrupt or the time limit, and only once the tool has ended."""
        return self._call(name, arguments, caller, self._ask)

    def answer(self, question: Question, caller: Caller, choice: Choice) -> Result:
        """Finish a call that was kept for the owner. The gate judges it again, as things stand now."""
        if choice == "deny":
            return self._refuse(question.tool, question.arguments, "denied", "the owner said no")

        def ask(now: Question) -> Choice:
            if now.subject != question.subject:
                raise WolfError(f"it would now act on {now.subject}, which is not what was approved")
            return choice

        return self._call(question.tool, question.arguments, caller, ask)

    def _call(self, name: str, arguments: Json, caller: Caller, ask: Ask | None) -> Result:
        try:
            if caller.guest and name not in self._catalog.tools:
                return self._refuse(name, arguments, "blocked", "this tool is not granted to guests")
            tool, arguments = self._validated(name, arguments)
            verdict = judge(self._workspace, self._catalog.patterns, tool, arguments, caller)
            if verdict.decision == "block":
                return self._refuse(name, arguments, "blocked", verdict.reason)
            if not tool.available:
                raise WolfError(f"{name} is unavailable: {tool.problem}")
            if verdict.decision == "confirm" and (
                refusal := self._seek_approval(tool, arguments, caller, verdict, ask)
            ):
                return refusal
            return self._run(tool, arguments, caller, verdict)
        except LimitError:
            raise
        except (WolfError, OSError) as error:
            result = self._refuse(name, arguments, "failed", str(error))
            return replace(result, invalid=isinstance(error, InputError))

    def _validated(self, name: str, arguments: Json) -> tuple[Tool, Json]:
        tool = self._catalog.tools.get(name)
        if not tool:
            from difflib import get_close_matches

            close = get_close_matches(name[:80], self._catalog.tools)
            hint = f"did you mean {' or '.join(close)}?" if close else "use one of those listed"
            raise InputError(f"there is no tool called {name[:80]!r}; {hint}", code="unknown_tool")
        # Models write null for what they mean to leave out.
        required = tool.parameters.get("required", ())
        arguments = {key: value for key, value in arguments.items() if value is not None or key in required}
        if faults := violations(arguments, tool.parameters):
            raise InputError(f"the arguments of {name} do not fit: {'; '.join(faults)}", code="bad_arguments")
        return tool, arguments

    def _seek_approval(
        self, tool: Tool, arguments: Json, caller: Caller, verdict: Verdict, ask: Ask | None
    ) -> Result | None:
        """None if the owner approves; otherwise the result that says why not."""
        question = self._question(tool, arguments, caller, verdict)
        if ask is None:
            pending = keep_pending(self._workspace, question, caller)
            record = pending.record(self._workspace)
            self._events.emit("approval.pending", **{k: v for k, v in record.items() if k not in ("wolf", "type")})
            reason = f"{verdict.reason}. It waits for the owner, who can run: wolf-tool approve {pending.id}"
            return replace(self._refuse(tool.name, arguments, "denied", reason), pending=pending.id)

        asked = time.monotonic()
        choice = ask(question)
        self._control.extend(time.monotonic() - asked)
        self._events.emit("approval.answered", tool=tool.name, choice=choice, reason=verdict.reason)
        if choice == "deny":
            return self._refuse(tool.name, arguments, "denied", f"the owner said no ({verdict.reason})")
        if question.rule and choice == "always":
            rules.allow_always(self._workspace, question.rule)
        elif question.rule and choice == "session" and caller.session:
            rules.allow_in_session(self._workspace, caller.session, question.rule)
        return None

    def _question(self, tool: Tool, arguments: Json, caller: Caller, verdict: Verdict) -> Question:
        subject, effect = verdict.findings.subject, tool.effect_of(arguments)
        if effect == "write_file":
            from wolftools.capabilities.files import preview_write

            preview = preview_write(subject, arguments)
        elif effect == "shell":
            others = {key: value for key, value in arguments.items() if key not in ("command", "cwd")}
            preview = f"# in {caller.cwd}{f', with {to_json(others)}' if others else ''}\n{subject}"
        else:
            preview = to_json(arguments, indent=2)
        redact = self._workspace.secrets.redact
        rule = verdict.remember if redact(verdict.remember) == verdict.remember else None  # No key in the config.
        return Question(tool.name, arguments, redact(verdict.reason), redact(preview), subject, rule, caller.session)

    def _run(self, tool: Tool, arguments: Json, caller: Caller, verdict: Verdict) -> Result:
        for warning in verdict.warnings:
            self._events.emit("safety.warned", tool=tool.name, reason=warning)
        self._events.emit("tool.started", tool=tool.name, arguments=self._brief(arguments), rule=verdict.rule)
        started, attempts = time.monotonic(), 1
        try:
            reply = self._attempt(tool, arguments, caller, verdict)
            while reply.retryable and tool.repeatable and attempts < ATTEMPTS:
                self._control.sleep(RETRY_SECONDS * attempts)
                reply, attempts = self._attempt(tool, arguments, caller, verdict), attempts + 1
        except (Stopped, KeyboardInterrupt, LimitError):
            self._record(tool.name, arguments, Result("failed", "interrupted, outcome unknown", attempts=attempts))
            raise

        outside = reply.outside or tool.outside or verdict.findings.outside
        original = verdict.findings.subject if tool.effect_of(arguments) == "read_file" else None
        output = for_the_model(self._workspace, reply.output, outside=outside, original=original)
        loaded = (arguments["name"],) if tool.runner == "builtin" and reply.outcome == "success" else ()
        result = Result(reply.outcome, output, reply.images, outside, loaded=loaded, attempts=attempts)
        self._record(tool.name, arguments, result, time.monotonic() - started, verdict.decision == "confirm")
        return result

    def _attempt(self, tool: Tool, arguments: Json, caller: Caller, verdict: Verdict) -> Reply:
        if tool.runner == "builtin":
            return Reply("success", self._load(arguments["name"], arguments.get("file")))
        capability = self._catalog.capabilities[tool.capability]
        reply = self._runner.run(capability, tool, arguments, caller, approved=bool(verdict.findings.concerns))
        if reply.crashed:
            error = self._brief(reply.output)
            self._events.emit("capability.error", capability=capability.name, tool=tool.name, error=error)
        return reply

    def _load(self, name: str, file: str | None) -> str:
        from wolftools.capabilities.loading import introduction, read_reference

        if name not in self._catalog.capabilities:
            raise InputError(
                f"there is no capability {name[:80]!r}; choose from {', '.join(self._catalog.capabilities)}"
            )
        capability = self._catalog.capabilities[name]
        return read_reference(self._workspace, capability, file) if file else introduction(capability)

    def _refuse(self, name: str, arguments: Json, outcome: Outcome, reason: str) -> Result:
        prefix = "" if outcome == "failed" else f"{outcome.capitalize()}: "
        result = Result(outcome, for_the_model(self._workspace, prefix + reason))
        self._record(name, arguments, replace(result, output=result.output.removeprefix(prefix)))
        return result

    def _record(self, name: str, arguments: Json, result: Result, seconds: float = 0, approved: bool = False) -> None:
        outcome = "approved" if approved and result.outcome == "success" else result.outcome
        note_feedback(self._workspace, name, arguments, outcome, result.output)
        self._events.emit(
            "tool.completed",
            tool=clip(name, 80),
            outcome=result.outcome,
            output=self._brief(result.output),
            attempts=result.attempts,
            durationMs=round(seconds * 1000),
        )

    def _brief(self, value: object) -> object:
        """A value cut down for the event log. Masking comes first, or half a key could get by."""
        if isinstance(value, dict):
            return {key: self._brief(member) for key, member in value.items()}
        return clip(self._workspace.secrets.redact(value), EVENT_CHARACTERS) if isinstance(value, str) else value
