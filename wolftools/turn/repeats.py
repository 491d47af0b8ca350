"""Noticing a model that is stuck: on a call that fails, or on calls that bring nothing new."""

import json
import os
import re
from collections import Counter

from msgspec.structs import replace

from wolftools.base.errors import LimitError
from wolftools.base.jsontext import Json
from wolftools.base.text import clip, lazy_regex
from wolftools.records.messages import ToolCall
from wolftools.tools.caller import Result

MAX_RUNS = 2
MAX_IN_A_ROW = 3  # With no success of any kind between them.
MAX_REFUSALS = 2

# Steps in a row that bring nothing new.
WARN_AT = 3
END_AT = 6
WARN_POLLING_AT = 100
LEAST_WAIT_SECONDS = 1

WARNING = (
    "\n[You are repeating yourself: these calls gave the same results before. Do something else, or tell the owner "
    "where you are stuck, or the turn will be ended. To wait for something, sleep between looks.]"
)

_REMARKS = ("description", "reason", "explanation", "comment", "purpose", "justification", "thought")
_SLEEP = lazy_regex(r"\bsleep\s+[\"']?(\$|[\d.]*[1-9])")
_TIME = lazy_regex(
    r"(?<![\w.])(\d{4}-\d\d-\d\dT)?\d\d?:\d\d(:\d\d([.,]\d+)?|(?![:\d]))"  # The clock.
    r"|(?<![\w.])(\d+m)?\d+(\.\d+)? ?(ns|µs|us|ms|s|secs?|(milli)?seconds?|mins?|minutes?)\b"  # A duration.
    r"|(?<![\w.])[12]\d{9}(\d{3}){0,3}(\.\d+)?\b"  # Since the epoch.
    r"|(?<=/)(output|outside)/[\w-]+\.txt"  # A long result is kept under the time's name.
)


class Repeats:
    def __init__(self) -> None:
        self._failures: dict[str, list[Result]] = {}  # Since the last change.
        self._in_a_row: Counter[str] = Counter()
        self._tried: set[str] = set()
        self._known: set[int] = set()  # Each call of the turn with its result.
        self._step: set[int] = set()
        self._step_waited = False
        self._stale_steps: list[frozenset[int]] = []  # Since the last news, or the last wait.
        self._waits = 0  # Since the last news.

    def refusal(self, call: ToolCall) -> Result | None:
        """What to answer instead of running the call."""
        failures = self._failures.get(_key(call), [])
        if len(failures) < MAX_RUNS:
            return None
        last = failures[MAX_RUNS - 1]
        if last.pending:
            return last
        said = "not run: this call has failed twice, and nothing has changed since. Try another way, or tell the owner"
        return replace(last, output=f"{said}. It said: {clip(last.output, 500)}", attempts=0, may_have_changed=False)

    def warning(self, call: ToolCall, result: Result) -> str:
        """What to tell the model after this result."""
        if len(self._stale_steps) + 1 >= WARN_AT and _fingerprint(call, result) in self._known:
            return WARNING
        return ""

    def note(self, call: ToolCall, result: Result, seconds: float) -> None:
        """Raises LimitError once the model is plainly stuck on a failure."""
        self._step.add(_fingerprint(call, result))
        if _waited(call, result, seconds) and self._waits < WARN_POLLING_AT:
            self._step_waited = True
            self._forget_failures()
        else:
            self._note_outcome(_key(call), result)

    def end_step(self) -> None:
        """Raises LimitError once the model goes round in a circle. One that only reads its files again may go on."""
        step, waited = frozenset(self._step), self._step_waited
        self._step, self._step_waited = set(), False
        if not step <= self._known:
            self._known |= step
            self._stale_steps, self._waits = [], 0
        elif waited:
            self._stale_steps, self._waits = [], self._waits + 1
        else:
            circles = step <= frozenset().union(*self._stale_steps)
            self._stale_steps.append(step)
            if circles and len(self._stale_steps) >= END_AT:
                raise LimitError(
                    f"the model only repeated its calls for {len(self._stale_steps)} steps, with the same results; "
                    "tell it what to try instead",
                    code="repeated",
                )

    def forget(self) -> None:
        """The owner has spoken, so a retry is no longer a repeat."""
        self._forget_failures()
        self._stale_steps, self._waits = [], 0

    def _note_outcome(self, key: str, result: Result) -> None:
        # A command can change things and then fail. Two that keep failing in turn change nothing.
        if result.may_have_changed and (result.outcome == "success" or key not in self._tried):
            self._forget_failures()
        self._tried.add(key)
        if result.outcome == "success":
            self._in_a_row.clear()
            self._failures.pop(key, None)
            return
        failures = self._failures.setdefault(key, [])
        failures.append(result)
        self._in_a_row[key] += 1
        if self._in_a_row[key] >= MAX_IN_A_ROW or len(failures) >= MAX_RUNS + MAX_REFUSALS:
            reason = f"the model repeated a failing call {len(failures)} times: {clip(key, 200)}"
            raise LimitError(f"{reason}: {clip(failures[0].output, 200)}", code="repeated_failure")

    def _forget_failures(self) -> None:
        self._failures.clear()
        self._in_a_row.clear()


def _key(call: ToolCall) -> str:
    """Calls with one key do the very same."""
    arguments = call.get("malformed") or json.dumps(_arguments(call), sort_keys=True, ensure_ascii=False)
    return f"{call['name']} {arguments}"


def _arguments(call: ToolCall) -> Json:
    command = call["arguments"].get("command")
    if call["name"] != "shell_exec" or not isinstance(command, str):
        return call["arguments"]
    from wolftools.tools.gate.shell_syntax import ShellLine  # A turn with no command does without the gate.

    words = (token.text for token in ShellLine(command).tokens if token.kind not in ("space", "comment"))
    return call["arguments"] | {"command": " ".join(words).strip()}


def _gist(call: ToolCall, result: Result) -> Json:
    """The arguments, less what made no difference to a call with this result."""
    if result.invalid:  # The result says what is wrong with them.
        return {}
    arguments = dict(_arguments(call))
    if result.outcome == "success":
        arguments.pop("timeout", None)
    # In a call that writes, spacing or a description may be the very change. A command says for itself what it does.
    may_write = result.may_have_changed or bool(result.pending)
    if may_write and "command" not in arguments:
        return arguments
    # A remark that is the only argument is what the call is about.
    arguments = {name: value for name, value in arguments.items() if name not in _REMARKS} or arguments
    if may_write:
        return arguments
    if isinstance(path := arguments.get("path"), str):
        arguments["path"] = os.path.normpath(path)
    return {name: value.split() if isinstance(value, str) else value for name, value in arguments.items()}


def _fingerprint(call: ToolCall, result: Result) -> int:
    asked = call.get("malformed") or json.dumps(_gist(call, result), sort_keys=True)
    output = "" if result.pending else _TIME.sub("", result.output)  # Each variation waits under an id of its own.
    return hash((call["name"], asked, result.outcome, output, repr(result.images)))


def _waited(call: ToolCall, result: Result, seconds: float) -> bool:
    """Whether the call let time pass on purpose, as one does when polling."""
    if not result.attempts:
        return False
    if _SLEEP.search(str(_arguments(call).get("command", ""))):
        return True
    return seconds >= LEAST_WAIT_SECONDS and bool(re.search(r"\b(wait|sleep)\b", _key(call).replace("_", " ")))
