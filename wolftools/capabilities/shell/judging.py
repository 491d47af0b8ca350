"""The gate's view of a shell command."""

from wolftools.capabilities.calls import Caller
from wolftools.capabilities.concerns import Findings, Weight
from wolftools.workspace.paths import Workspace


def examine_command(workspace: Workspace, command: str, cwd: str, caller: Caller) -> Findings:
    findings = Findings(command, "", "")
    findings.add(Weight.ANY_RULE, "shell.unknown", "it is not known to be harmless")
    return findings
