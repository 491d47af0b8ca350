"""Whether a sandbox starts on this machine, and which."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from wolftools.base.child import absolute_entries
from wolftools.base.errors import WolfError, warn
from wolftools.base.files import text_if_readable
from wolftools.base.paths import is_under, link_target, once_per_look, real
from wolftools.base.state import State, load_cache, save_state
from wolftools.tools.gate.home import caches
from wolftools.workspace.paths import Workspace, file_stamp
from wolftools.workspace.projects import trusted_projects

SEATBELT = "/usr/bin/sandbox-exec"
ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
JOIN = (sys.executable, "-I", "-S", str(Path(__file__).with_name("join.py")))
NSENTER = "/usr/bin/nsenter"


@dataclass(frozen=True)
class Engine:
    program: str | None
    problem: str | None = None  # Why it does not start, and the remedy.
    overlays: bool = False  # It can give a folder a private copy.
    loopback: bool = False  # Several commands can share a private network.
    nsenter: bool = False  # That program can enter it, which spares the start of a Python.


class _Trial(State):
    """The last start that worked, and all that it may have depended on."""

    circumstances: str
    overlays: bool
    loopback: bool
    nsenter: bool


def find_engine(workspace: Workspace) -> Engine:
    """By trying to start it."""
    if sys.platform == "darwin":
        return _try_seatbelt()
    if not (program := _bubblewrap(workspace)):
        return Engine(None, "bwrap is not installed; install bubblewrap")
    return _try_bubblewrap(program, tuple(map(real, caches())))


@once_per_look
def remembered_engine(workspace: Workspace) -> Engine:
    """Spares each new process the trial. If it is wrong, a command fails to start and never runs unconfined."""
    if sys.platform == "darwin" or not (program := _bubblewrap(workspace)):
        return find_engine(workspace)
    stamps = [file_stamp(program), file_stamp(NSENTER)]
    circumstances = repr([program, stamps, list(map(real, caches())), _own_restrictions()])
    trial = load_cache(_trial_file(workspace), _Trial)
    if trial and trial.circumstances == circumstances:
        return Engine(program, overlays=trial.overlays, loopback=trial.loopback, nsenter=trial.nsenter)
    engine = find_engine(workspace)
    if not engine.problem:
        trial = _Trial(circumstances, engine.overlays, engine.loopback, engine.nsenter)
        with suppress(WolfError, OSError):
            save_state(_trial_file(workspace), trial, durable=False)
    return engine


def forget_engine(workspace: Workspace) -> None:
    _try_bubblewrap.cache_clear()
    with suppress(OSError):
        _trial_file(workspace).unlink()


def _trial_file(workspace: Workspace) -> Path:
    return workspace.store / "cache/sandbox.json"


def _own_restrictions() -> list[object]:
    """A service or a container may forbid what a terminal allows, and a restart may change anything."""
    limits = re.findall(r"(?m)^(?:Uid|CapEff|NoNewPrivs|Seccomp\w*):.*", text_if_readable(Path("/proc/self/status")))
    settings = ("sys/kernel/random/boot_id", "sys/user/max_user_namespaces", "self/attr/current")
    namespaces = [link_target(f"/proc/self/ns/{kind}") for kind in ("user", "mnt")]
    return [*limits, *namespaces, *(text_if_readable(Path("/proc", name)) for name in settings)]


def _bubblewrap(workspace: Workspace) -> str | None:
    # A confined command could have left a program of that name wherever it may write.
    exposed = list(map(str, [real(workspace.scratch), *trusted_projects(workspace)]))
    folders = [name for name in (absolute_entries("PATH") or os.defpath).split(os.pathsep) if name]
    path = os.pathsep.join(name for name in folders if not is_under(real(name), exposed))
    return shutil.which("bwrap", path=path)


def starts(workspace: Workspace) -> bool:
    """If not, the owner is told, the first time."""
    if not (problem := remembered_engine(workspace).problem):
        return True
    with suppress(OSError):
        (workspace.store / "no-sandbox").touch(exist_ok=False)
        warn(f"no sandbox starts here, so commands that are not known to be harmless need approval: {problem}")
    return False


@cache
def _try_bubblewrap(program: str, folders: tuple[Path, ...]) -> Engine:
    plain = [program, *ISOLATION, "--perms", "0", "--tmpfs", "/dev/shm"]
    overlays = [word for path in map(str, folders) for word in ("--overlay-src", path, "--tmp-overlay", path)]
    sharing = [*JOIN, "new", "-", *plain, "--share-net"]
    if not _complaint([*sharing, *overlays]):
        return Engine(program, overlays=bool(overlays), loopback=True, nsenter=_nsenter_works(plain))
    if overlays and not _complaint([*plain, *overlays]):
        return Engine(program, overlays=True)
    if said := _complaint(plain):
        return Engine(program, f"{said}; allow bubblewrap to make user namespaces, as docs/projects.md describes")
    loopback = bool(overlays) and not _complaint(sharing)
    return Engine(program, loopback=loopback, nsenter=loopback and _nsenter_works(plain))


def nsenter_command(user: str, network: str) -> list[str]:
    """Given the files of two namespaces. It runs nothing unless it has entered both."""
    return [NSENTER, "--preserve-credentials", f"--user={user}", f"--net={network}", "--"]


def _nsenter_works(sandbox: list[str]) -> bool:
    waiting = [*JOIN, "new", "-", "/bin/sh", "-c", "echo; read _"]
    with subprocess.Popen(waiting, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        holder.stdout.readline()
        entering = nsenter_command(f"/proc/{holder.pid}/ns/user", f"/proc/{holder.pid}/ns/net")
        return not _complaint([*entering, *sandbox, "--share-net"])


@cache
def _try_seatbelt() -> Engine:
    said = _complaint([SEATBELT, "-p", "(version 1)(allow default)"])
    return Engine(SEATBELT, said and f"{said}; start wolf outside any other sandbox")


def _complaint(argv: list[str]) -> str | None:
    try:
        done = subprocess.run(
            [*argv, "/bin/sh", "-c", ":"],
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{argv[0]} did not run ({type(error).__name__})"
    said = " ".join(done.stderr.decode(errors="replace").split())[:200].rstrip(".")
    return (said or f"{argv[0]} failed") if done.returncode else None
