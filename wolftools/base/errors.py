"""Failures that a user can put right, each with its exit status."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from shlex import join

from wolftools.base.text import visible


class WolfError(Exception):
    """Something failed. `problem` names the file or thing, and `fix` says what to do. The message holds both."""

    status = 1
    code = "failed"

    def __init__(self, message: str, *, code: str | None = None, fix: str | None = None) -> None:
        super().__init__(f"{message}; {fix}" if fix else message)
        self.problem = message  # Without the `fix`, for a reader whom that does not help.
        self.fix = fix
        if code:
            self.code = code


class InputError(WolfError):
    """Bad usage, or a bad file or record."""

    status = 2
    code = "bad_input"


class LimitError(WolfError):
    """Refused by the gate, or over a limit."""

    status = 3
    code = "limit"


_OS_REMEDIES = {
    errno.ENOSPC: "free some disk space and try again",
    errno.EDQUOT: "free some of your disk quota and try again",
    errno.EFBIG: "free some space or raise the file size limit, and try again",
    errno.EACCES: "check its owner and permissions",
    errno.EROFS: "use a writable file system",
    errno.EISDIR: "a file belongs here, so move the folder away",
    errno.ELOOP: "point the link at a real file, or delete it",
}


def from_os_error(error: OSError, path: object = None) -> WolfError:
    """Reword an operating system failure so that it names the file and the fix."""
    where = path or error.filename
    if not where and error.errno == errno.ENOENT and _lost_working_directory():
        return WolfError("the working directory no longer exists", fix="cd to another and try again", code="io")
    remedy = _OS_REMEDIES.get(error.errno or 0)
    reason = error.strerror or str(error)
    return WolfError(f"{where}: {reason}" if where else reason, fix=remedy, code="io")


def _lost_working_directory() -> bool:
    try:
        os.getcwd()
    except FileNotFoundError:
        return True
    return False


def missing_extra(extra: str, purpose: str) -> WolfError:
    """The error for an optional library that is not installed, with the line that installs it."""
    from importlib.metadata import requires
    from importlib.util import find_spec

    wanted = [line.partition(";") for line in requires("wolftools") or []]
    packages = [name.strip() for name, _, marker in wanted if marker.replace('"', "'").endswith(f"'{extra}'")]
    installer = [sys.executable, "-m", "pip", "install"]
    if not find_spec("pip"):
        installer = ["uv", "pip", "install", "--python", sys.executable]
    problem, fix = f"{purpose} needs the extra '{extra}'", f"Install it with:\n  {join(installer + packages)}"
    error = WolfError(f"{problem}. {fix}", code="missing_extra")
    error.problem, error.fix = problem, fix
    return error


_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
_printed: set[str] = set()
_prints = False


def warn(message: str) -> None:
    """Report a problem and carry on. A running turn makes it an event, and a command prints it, once."""
    if listener := _listener.get():
        listener(message)
    if _prints and message not in _printed:
        _printed.add(message)
        print(f"wolf: {visible(message)}", file=sys.stderr, flush=True)


def print_warnings() -> None:
    """Our commands call this. In someone else's program, standard error is not ours."""
    global _prints
    _prints = True


def prints_warnings() -> bool:
    return _prints


@contextmanager
def warnings_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Pass on each warning of this thread, once."""
    heard: set[str] = set()

    def once(message: str) -> None:
        if message not in heard:
            heard.add(message)
            listener(message)

    token = _listener.set(once)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings. Whoever was listening still hears them."""
    noted: list[str] = []
    listener = _listener.get()

    def note(message: str) -> None:
        noted.append(message)
        if listener:
            listener(message)

    with warnings_to(note):
        yield noted
