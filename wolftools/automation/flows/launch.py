"""Starting wolf commands without counting on PATH."""

import os
import subprocess
import sys
import sysconfig

from wolftools.workspace.paths import Workspace


def start_dispatcher(workspace: Workspace) -> "subprocess.Popen[bytes]":
    argv = [sys.executable, "-P", "-m", "wolftools", "flow", "dispatch", "-w", str(workspace.root)]
    return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def command_environment(workspace: Workspace) -> dict[str, str]:
    """What a user's script needs in order to find the wolf commands and this workspace, under cron too."""
    folders = [*os.environ.get("PATH", os.defpath).split(os.pathsep), "/usr/local/bin"]
    return {
        "WOLF_WORKSPACE": str(workspace.root),
        "PATH": os.pathsep.join(dict.fromkeys([sysconfig.get_path("scripts"), *folders])),
    }
