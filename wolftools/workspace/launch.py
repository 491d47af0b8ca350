"""Starting a wolf command so that it outlives its starter, in a bare environment too."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from zlib import crc32

from wolftools.base.errors import WolfError, warn
from wolftools.base.names import random_id
from wolftools.base.text import lazy_regex
from wolftools.workspace.paths import Workspace

UNDER_SYSTEMD = "WOLF_SYSTEMD"  # Set by the units.
USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")

# Any name that systemd takes, less those by which it describes one unit.
_PASSED_ON = lazy_regex(
    r"(?!(?:INVOCATION_ID|JOURNAL_STREAM|NOTIFY_SOCKET|SYSTEMD_EXEC_PID|MANAGERPID|PWD)$)"
    r"(?!LISTEN_(?:PID|FD)|WATCHDOG_(?:PID|USEC)|TRIGGER_(?:UNIT|PATH|TIMER)|MEMORY_PRESSURE_)[A-Za-z_]\w*",
    re.ASCII,
)


def program(name: str) -> str:
    """The absolute path of a wolf command, from the installation that is running."""
    folders = [Path(sys.argv[0]).absolute().parent] if Path(sys.argv[0]).name.startswith("wolf") else []
    folders += [Path(sysconfig.get_path("scripts")), *map(Path, os.get_exec_path())]
    if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return os.path.abspath(found)
    raise WolfError(f"{name} is not installed beside {sys.argv[0]} or on PATH; install wolftools again")


def search_path() -> str:
    """The present PATH, with the wolf commands first and the usual folders last."""
    folders = [os.path.dirname(program("wolf-cron")), *filter(os.path.isabs, os.get_exec_path()), *USUAL_PATH]
    return os.pathsep.join(dict.fromkeys(folders))


def environment(workspace: Workspace) -> dict[str, str]:
    """This process's environment, with what cron and systemd leave out."""
    locale = {"LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"}
    # A workflow's step would hold its run open for as long as the child lives.
    inherited = {name: value for name, value in os.environ.items() if name not in ("WOLF_AGENT", "WOLF_FLOW_RUN")}
    ours = {"PATH": search_path(), "WOLF_WORKSPACE": str(workspace.root)}
    return {"HOME": str(Path.home())} | locale | inherited | ours


def start_detached(workspace: Workspace, name: str, *arguments: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [program(name), *arguments],
        env=environment(workspace),
        cwd=workspace.root,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def start_in_background(workspace: Workspace, name: str, *arguments: str) -> "subprocess.Popen[bytes] | None":
    """Under systemd, in a unit of its own, where it can be seen and stopped. Elsewhere, detached."""
    if os.environ.get(UNDER_SYSTEMD) and _start_unit(workspace, name, arguments):
        return None
    return start_detached(workspace, name, *arguments)


def start_dispatcher(workspace: Workspace, *options: str) -> "subprocess.Popen[bytes]":
    """Have a child of this process deal with the waiting events and messages."""
    argv = [program("wolf-flow"), "dispatch", "--when-due", *options, "-w", str(workspace.root)]
    return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def unit_prefix(workspace: Workspace, *command: str) -> str:
    """How the names of the transient units for this command and workspace begin."""
    label = "".join(c if c.isascii() and c.isalnum() else "-" for c in "-".join(command))
    return f"{label[:100]}-{crc32(os.fsencode(workspace.root)):08x}-"


def _start_unit(workspace: Workspace, name: str, arguments: tuple[str, ...]) -> bool:
    variables = environment(workspace)
    # By name alone, since anyone may read a command line. systemd-run looks the values up.
    passed = [f"--setenv={variable}" for variable in variables if _PASSED_ON.fullmatch(variable)]
    unit = unit_prefix(workspace, name, *(argument for argument in arguments if not argument.startswith("--")))
    options = ["--user", "--quiet", "--collect", f"--unit={unit}{random_id()}", "--property=UMask=0077"]
    options.append("--property=KillMode=process")  # It ends its own children, but for those meant to live on.
    try:
        subprocess.run(
            ["systemd-run", *options, *passed, "--", program(name), *arguments],
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=True,
            timeout=30,
        )
    except (OSError, subprocess.SubprocessError):
        warn(f"systemd-run could not start {name}, so it runs inside this unit; that takes systemd 250 or later")
        return False
    return True
