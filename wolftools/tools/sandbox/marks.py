"""What the processes that work in one project tell each other about its network.

A mark is a locked file in the runtime folder, which no confined command can see. It lapses when its holder dies.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from wolftools.base.errors import WolfError
from wolftools.base.locks import is_held, locked, take
from wolftools.base.names import random_id
from wolftools.base.paths import real
from wolftools.tools.caller import Caller
from wolftools.tools.gate.project_files import trusted_project
from wolftools.workspace.paths import Workspace
from wolftools.workspace.runtime import runtime_folder

if TYPE_CHECKING:
    from wolftools.tools.sandbox.loopback import Loopback

# A command or a turn holds its loopback open; a tainted turn runs there; a background command has fetched something.
Kind = Literal["loopback", "tainted", "fetched"]

KEPT_SECONDS = 24 * 3600


def network_name(workspace: Workspace, caller: Caller) -> str | None:
    """Each trusted project has a network, and so has each job that works in one."""
    project = trusted_project(workspace, caller)
    if not project or not runtime_folder():
        return None
    return sha256(os.fsencode(f"{real(workspace.root)}\0{real(caller.job_folder or project)}")).hexdigest()[:24]


class Mark:
    def __init__(self, network: str, kind: Kind, text: str = "") -> None:
        self._path = _folder() / f"{network}.{kind}.{random_id()}"
        self._file = open(self._path, "xb", buffering=0)  # noqa: SIM115  (It is the lock.)
        self._file.write(text.encode())
        take(self._file.fileno())

    def release(self, *, leave_trace: bool = False) -> None:
        with self._file, suppress(OSError):
            if leave_trace:
                os.utime(self._path)
            else:
                self._path.unlink()


def marks(network: str, kind: Kind, since: float = math.inf) -> list[Path]:
    """Those that are held, and those that left a trace since that time."""
    found = []
    for entry in list(os.scandir(_folder())):
        with suppress(FileNotFoundError):
            changed = entry.stat().st_mtime
            if entry.name.startswith(f"{network}.{kind}.") and (changed >= since or is_held(Path(entry))):
                found.append(Path(entry))
            elif changed < time.time() - KEPT_SECONDS and not is_held(Path(entry)):
                os.unlink(entry)
    return found


@contextmanager
def one_at_a_time() -> Iterator[None]:
    with locked(_folder()):
        yield


def _folder() -> Path:
    if not (runtime := runtime_folder()):
        raise WolfError("the folder for this user's sockets has gone; see wolf-doctor")
    (runtime / "networks").mkdir(exist_ok=True)
    return runtime / "networks"


class TurnMarks:
    """A turn's part: it bars the proxy while it is tainted, and learns what a background command has fetched."""

    def __init__(self, workspace: Workspace, *, keeps_loopback: bool) -> None:
        self._workspace, self._began, self._keeps_loopback = workspace, time.time(), keeps_loopback
        self._held: dict[str, Mark] = {}
        self._loopbacks: dict[str, Loopback] = {}

    def keep_open(self, network: str, opening: Callable[[str], "Loopback"]) -> None:
        """Making a loopback takes longer than most commands, so the turn's next finds this one."""
        if self._keeps_loopback and network not in self._loopbacks:
            self._loopbacks[network] = opening(network)

    def taint(self, caller: Caller) -> None:
        network = network_name(self._workspace, caller)
        if network and network not in self._held:
            self._held[network] = Mark(network, "tainted")

    def has_fetched(self, caller: Caller) -> bool:
        """If so, any result may quote it: from the command's log, its files or its port."""
        network = network_name(self._workspace, caller)
        return bool(network and marks(network, "fetched", self._began))

    def release(self) -> None:
        while self._held:
            self._held.popitem()[1].release()
        while self._loopbacks:
            self._loopbacks.popitem()[1].close()
