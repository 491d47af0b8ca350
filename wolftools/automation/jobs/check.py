"""The command of `--until`: running it, and telling when a job has stopped getting anywhere."""

import re
from contextlib import closing
from zlib import crc32

from wolftools.automation.jobs.runs import Check, Run
from wolftools.base.control import Control
from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json
from wolftools.base.text import head_and_tail
from wolftools.tools.caller import Caller, Result
from wolftools.tools.registry.catalog import load_catalog
from wolftools.tools.registry.declarations import SHELL_TOOL
from wolftools.tools.sandbox import engine
from wolftools.tools.toolbox import Toolbox
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace

OUTPUT_CHARACTERS = 8000
MAX_WITHOUT_CHANGE = 3
MAX_WITH_THE_SAME_FAILURE = 6

_VARYING = re.compile(r"\d+[.:]\d+|\d+ ?m?s\b|0x[0-9a-f]+|\d{4,}|(?:/tmp|/dev/shm)/\S+")


class Checker:
    def __init__(self, workspace: Workspace, run: Run, caller: Caller, control: Control) -> None:
        events = Events(workspace, run.turn_id, caller.session)
        self._toolbox = Toolbox(workspace, load_catalog(workspace, events), events, control, None)
        self._run, self._caller, self._control = run, caller, control
        # It runs what the model wrote, so even the owner's own command does not leave the sandbox.
        self._confined = not run.terms.model_chose_check and bool(workspace.config.sandbox) and engine.starts(workspace)

    def refuse_if_unusable(self) -> None:
        """Before anything is spent. Nobody may be there to approve the check when it is due."""
        verdict = self._toolbox.check(SHELL_TOOL, self._arguments(), self._caller)
        if verdict.decision == "block" or (verdict.decision == "confirm" and not self._confined):
            remedy = "choose another, or allow it with a rule" if verdict.remember else "choose another"
            if verdict.remember and not self._run.terms.model_chose_check:
                remedy = f"there is no sandbox to confine it, so allow it with the rule {verdict.remember}"
            raise WolfError(f"the check cannot run unasked: {verdict.reason}; {remedy}")

    def run(self) -> Result:
        self.refuse_if_unusable()
        call = self._toolbox.call_confined if self._confined else self._toolbox.call
        with closing(self._toolbox):
            return call(SHELL_TOOL, self._arguments(), self._caller)

    def _arguments(self) -> Json:
        return {"command": self._run.terms.until, "timeout": max(round(self._control.seconds_left), 1) * 1000}


def note_result(run: Run, result: Result, files_before: str, files_after: str) -> Check:
    """The `files` stand for the state of the job's files. What the check itself writes is no progress."""
    check = run.check = run.check or Check()
    check.passed, check.runs = result.outcome == "success", check.runs + 1
    check.output = head_and_tail(result.output, OUTPUT_CHARACTERS, "run the check to see it all")
    failure = f"{crc32(_VARYING.sub('', result.output).encode(errors='replace')):08x}"
    check.without_change = check.without_change + 1 if files_before in check.seen else 0
    check.same_failure = check.same_failure + 1 if failure in check.seen else 0
    check.seen = sorted({*check.seen, files_before, files_after, failure})
    return check


def why_stuck(check: Check) -> str | None:
    if check.without_change >= MAX_WITHOUT_CHANGE:
        cause = f"the model said {check.without_change} more times that it was done, with no new change to a file"
    elif check.same_failure >= MAX_WITH_THE_SAME_FAILURE:
        cause = f"its last {check.same_failure} tries brought only failures that it had met before"
    else:
        return None
    return f"it stopped making progress: the check still fails, and {cause}"
