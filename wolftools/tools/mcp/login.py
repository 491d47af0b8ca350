"""Logging in to an MCP server, and out, in a child that has the SDK."""

import os
import subprocess
from importlib.util import find_spec
from typing import Literal

from wolftools.base.child import PYTHON
from wolftools.base.errors import InputError, WolfError, missing_extra
from wolftools.base.jsontext import to_json
from wolftools.tools.mcp import entries
from wolftools.workspace.paths import Workspace


def change_login(workspace: Workspace, key: str, action: Literal["login", "logout"]) -> None:
    if not find_spec("mcp"):
        raise missing_extra("mcp", "An MCP server")
    if not entries.is_remote(entries.entry_of(workspace, key)):
        raise InputError(f"the MCP server {key} is a program, and has no login", fix='give it its keys under "env"')
    server = entries.connection(workspace, key, workspace.root)
    environment = workspace.secrets.environment() | {entries.SERVER_VARIABLE: to_json(server)}
    reading, writing = os.pipe()  # For its failure, which is masked before it is shown.
    argv = [*PYTHON, "wolftools.tools.mcp.login_host", action, str(writing)]
    # It shares our terminal, for a pasted address and for Ctrl-C. A browser's chatter must stay out of our records.
    with open(reading, "rb") as said, subprocess.Popen(argv, env=environment, stdout=2, pass_fds=[writing]) as child:
        os.close(writing)
        failure = said.read().decode(errors="replace")
    if child.returncode:
        raise WolfError(workspace.secrets.redact(failure) or f"the {action} was interrupted")
