"""The private loopback that a project's confined commands share.

No process is kept for it. Each such command holds its namespaces open, as does the turn that ran it, and the next
takes them from there. So they end with the last of those, however that ends.
"""

import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from wolftools.base.errors import WolfError
from wolftools.tools.sandbox.engine import JOIN, Engine, nsenter_command
from wolftools.tools.sandbox.marks import Mark, marks, one_at_a_time

START_SECONDS = 20


class Loopback:
    def __init__(self, network: str) -> None:
        self._is_closed = False
        with one_at_a_time():  # Or two commands that start together would each make their own.
            borrowed = next(filter(None, map(_borrow, marks(network, "loopback"))), None)
            self._namespaces = borrowed or _make()
            places = [f"/proc/{os.getpid()}/fd/{number} {os.fstat(number).st_ino}" for number in self._namespaces]
            self._mark = Mark(network, "loopback", "\n".join(places))

    def entering(self, engine: Engine) -> tuple[list[str], list[int]]:
        """The words to put before a program, and the descriptors that it must inherit."""
        user, network = self._namespaces
        if engine.nsenter:
            return nsenter_command(f"/proc/self/fd/{user}", f"/proc/self/fd/{network}"), self._namespaces
        return [*JOIN, f"{user},{network}", "-"], self._namespaces

    def new_socket(self) -> socket.socket:
        """It listens or connects on this loopback, though its owner is outside."""
        with one_at_a_time():
            if self._is_closed:  # A thread of the proxy has outlived its command.
                raise WolfError("the command has ended")
            again, inside = _join(self._namespaces)
        _close_all(again)
        return inside

    def close(self) -> None:
        with one_at_a_time():
            self._is_closed = True
            self._mark.release()
            _close_all(self._namespaces)


def _make() -> list[int]:
    namespaces, unused = _join([])
    unused.close()
    return namespaces


def _join(namespaces: list[int]) -> tuple[list[int], socket.socket]:
    """Have join.py enter these, or else make new ones. Returns them, and a socket from within."""
    ours, theirs = socket.socketpair()
    said = ""
    with ours, theirs, suppress(OSError, ValueError, subprocess.TimeoutExpired):
        argv = [*JOIN, ",".join(map(str, namespaces)) or "new", str(theirs.fileno())]
        passed = [*namespaces, theirs.fileno()]
        done = subprocess.run(argv, cwd="/", pass_fds=passed, capture_output=True, timeout=START_SECONDS, check=False)
        said = done.stderr.decode(errors="replace").strip()
        ours.setblocking(False)
        user, network, inside = socket.recv_fds(ours, 1, 3)[1]
        for number in (user, network, inside):
            os.set_inheritable(number, False)
        return [user, network], socket.socket(fileno=inside)
    raise WolfError(said or "the project's network did not start")


def _borrow(mark: Path) -> list[int] | None:
    """The inodes tell whether the holder has died since, and its number gone to another process."""
    opened: list[int] = []
    with suppress(OSError):
        places = [line.split() for line in mark.read_text().splitlines()]
        for path, _ in places:
            opened.append(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
        if [str(os.fstat(number).st_ino) for number in opened] == [inode for _, inode in places]:
            return opened
    _close_all(opened)
    return None


def _close_all(descriptors: list[int]) -> None:
    for number in descriptors:
        os.close(number)
