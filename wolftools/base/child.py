"""Child processes: each in a group of its own, watched while it runs, and ended if its parent dies."""

import os
import selectors
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, NoReturn

from wolftools.base import limits
from wolftools.base.control import POLL_SECONDS, Control
from wolftools.base.errors import WolfError, warn

if TYPE_CHECKING:
    from subprocess import Popen

PYTHON = (sys.executable, "-P", "-m")  # Without -P, a json.py in the working folder would be imported.
GRACE_SECONDS = 2
KEPT_ERROR_BYTES = 4000
PIPE_BYTES = limits.MEGABYTE  # The most that a pipe can hold.

# Its input ends when we die, however we die, and it then ends the child's group.
_WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep "$1" && kill -s KILL -- "-$0"'


class ChildFailure(Exception):
    """The child crashed, hung or printed garbage."""


def absolute_entries(variable: str, environment: Mapping[str, str] = os.environ) -> str:
    """A search path less its relative entries, through which a file that the model wrote could get run."""
    return os.pathsep.join(filter(os.path.isabs, environment.get(variable, "").split(os.pathsep)))


def follow(pipes: Sequence[int], has_ended: Callable[[], bool], *, to_eof: bool = False) -> Iterator[dict[int, bytes]]:
    """What has arrived on each pipe, perhaps nothing, at least every POLL_SECONDS until a process ends.

    Whatever it left running may hold the pipes open for ever, so only `to_eof` waits for them to close.
    """
    pause = 0.0001
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while True:
            ended = not (to_eof and selector.get_map()) and has_ended()
            arrived = {}
            if selector.get_map():
                for key, _ in selector.select(0 if ended else POLL_SECONDS):
                    arrived[key.fd] = os.read(key.fd, PIPE_BYTES)
                    if not arrived[key.fd]:
                        selector.unregister(key.fd)
            elif not ended:  # Pipes mostly close a moment before their process ends.
                time.sleep(pause := min(pause * 1.5, POLL_SECONDS / 2))
            yield arrived
            if ended:
                return


class Child:
    """A program and all that it starts. Unless `end` or `release` comes first, they end when this process does."""

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path | None,
        environment: dict[str, str],
        *,
        stdin: int | IO[bytes] | None = None,
        stdout: int | IO[bytes] | None = None,
        stderr: int | IO[bytes] | None = None,
        pass_fds: Sequence[int] = (),
        grace: float = GRACE_SECONDS,
    ) -> None:
        """A stream that is not given is a pipe. `grace` is the seconds between asking it to end and killing it."""
        import subprocess  # A workflow's step, and a turn that calls no tool, start sooner without it.

        stdin, stdout, stderr = (subprocess.PIPE if stream is None else stream for stream in (stdin, stdout, stderr))
        self._process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            bufsize=0,
            start_new_session=True,
            pass_fds=pass_fds,
        )
        self._grace, self._watchdog = grace, _watch(self._process.pid, grace)
        self._said = b""

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """After an error all of it is ended. Otherwise it has exited, and what it left in the background lives on."""
        if error:
            self.end()
        else:
            self.release()

    @property
    def status(self) -> int | None:
        return self._process.poll()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def descriptors(self) -> list[int]:
        """Its three pipes, and then the one that keeps it alive, in whichever process holds that open."""
        pipes = (self._process.stdin, self._process.stdout, self._process.stderr, self._watchdog.stdin)
        return [pipe.fileno() for pipe in pipes if pipe]

    @property
    def complaint(self) -> str:
        return _complaint(self._said)

    def output(self, *, to_eof: bool = False) -> Iterator[bytes]:
        """What it prints until it exits. Silence gives an empty piece every POLL_SECONDS, for checking limits."""
        printed, said = (pipe.fileno() if pipe else -1 for pipe in (self._process.stdout, self._process.stderr))
        for arrived in follow([p for p in (printed, said) if p >= 0], lambda: self.status is not None, to_eof=to_eof):
            self._said = (self._said + arrived.get(said, b""))[-KEPT_ERROR_BYTES:]
            yield arrived.get(printed, b"")

    def stragglers(self, seconds: float) -> Iterator[bytes]:
        """Once it has exited, what the rest of its group prints, until that has ended too or the time is up."""
        assert self._process.stdout
        deadline, pipe = time.monotonic() + seconds, self._process.stdout.fileno()
        for arrived in follow([pipe], lambda: time.monotonic() > deadline or not self.group_runs):
            yield arrived.get(pipe, b"")

    @property
    def group_runs(self) -> bool:
        return _group_runs(self.pid)

    def exchange(self, request: bytes, seconds: float, control: Control, *, to_the_end: bool) -> bytes:
        """Send a request. Return the next line, or with `to_the_end` all that it prints until it exits."""
        self.send(request, last=to_the_end)
        return _answer(self.output(), seconds, control, to_the_end=to_the_end)

    def send(self, data: bytes, *, last: bool) -> None:
        assert self._process.stdin
        # From a thread, since the child may print before it has read everything, or never read.
        threading.Thread(target=_send, args=(os.dup(self._process.stdin.fileno()), data), daemon=True).start()
        if last:
            self._process.stdin.close()

    def end(self) -> None:
        """End the whole group, politely at first."""
        if self._process.stdin:
            self._process.stdin.close()
        if _signal_group(self._process.pid, signal.SIGTERM):
            deadline = time.monotonic() + self._grace
            while self.status is None and time.monotonic() < deadline:
                time.sleep(0.002)
            _signal_group(self._process.pid, signal.SIGKILL)
        self.release()

    def release(self) -> None:
        """Once it has exited, let what it left in the background live on."""
        self._watchdog.kill()
        with self._process, self._watchdog:  # Closes their pipes and reaps them.
            pass


class Pipes:
    """The pipes of a child, perhaps another process's, that answers each line with a line."""

    def __init__(self, requests: int, answers: int, errors: int) -> None:
        self._requests, self._answers, self._errors = requests, answers, errors
        self._said = b""
        self.owes_answer = False

    def ask(self, request: bytes, seconds: float, control: Control) -> bytes:
        self.owes_answer = True
        threading.Thread(target=_send, args=(os.dup(self._requests), request), daemon=True).start()
        answer = _answer(self._output(), seconds, control, to_the_end=False)
        if not answer.endswith(b"\n"):
            raise ChildFailure(f"it ended with no answer: {_complaint(self._said) or 'it said nothing'}")
        self.owes_answer = False
        return answer

    def _output(self) -> Iterator[bytes]:
        closed: list[float] = []  # Its last words may come a moment after its output closes.
        for arrived in follow([self._answers, self._errors], lambda: bool(closed) and time.monotonic() > closed[0]):
            self._said = (self._said + arrived.get(self._errors, b""))[-KEPT_ERROR_BYTES:]
            if arrived.get(self._answers) == b"":
                closed.append(time.monotonic() + POLL_SECONDS)
            yield arrived.get(self._answers, b"")


def _answer(output: Iterator[bytes], seconds: float, control: Control, *, to_the_end: bool) -> bytes:
    deadline, received = time.monotonic() + seconds, bytearray()
    for piece in output:
        received += piece
        control.check()
        if len(received) > limits.RECORD_BYTES:
            raise ChildFailure(f"it printed more than {limits.RECORD_BYTES // limits.MEGABYTE} MB")
        if not to_the_end and received.endswith(b"\n"):
            break
        if time.monotonic() > deadline:
            raise ChildFailure(f"it gave no answer within {seconds:g} seconds and was ended")
    return bytes(received)


def _complaint(said: bytes) -> str:
    """The end of what was written to standard error, in whole words: half a key could not be masked."""
    text = said.decode(errors="replace")
    return (text if len(said) < KEPT_ERROR_BYTES else text.partition(" ")[2]).strip()


def run_program(argv: Sequence[str], *, stdin: bytes = b"", env: dict[str, str] | None = None, seconds: float) -> int:
    """Run a program and return its exit status. At the time limit, or if we die, it ends with all that it started."""
    with open(os.devnull, "wb") as nowhere:
        return run_child(argv, None, os.environ | (env or {}), Control(seconds), stdin=stdin, stdout=nowhere, stderr=2)


def run_child(
    argv: Sequence[str],
    cwd: Path | None,
    environment: dict[str, str],
    control: Control,
    *,
    stdin: bytes,
    stdout: int | IO[bytes],
    stderr: int | IO[bytes],
    check: Callable[[], object] = lambda: None,
) -> int:
    """Run a program to its end, and return its exit status. `check` is called as it runs, and may raise."""
    from tempfile import TemporaryFile  # Slow to import.

    with TemporaryFile() as given:
        given.write(stdin)
        given.seek(0)
        with Child(argv, cwd, environment, stdin=given, stdout=stdout, stderr=stderr) as child:
            for _ in child.output():
                if child.status is None:
                    control.check()
                check()
    assert child.status is not None
    return child.status


@contextmanager
def group_ends_with_us() -> Iterator[None]:
    """For a Worker that starts programs in its own group: they end even if it and its parent are killed together."""
    with _watch(os.getpgrp()) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()


def _watch(leader: int, grace: float = GRACE_SECONDS) -> "Popen[bytes]":
    import subprocess

    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, str(leader), str(grace)],
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _send(descriptor: int, request: bytes) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGPIPE})
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(request)


def _group_runs(leader: int) -> bool:
    """Linux lets one signal a process that has ended but is not reaped."""
    if not _signal_group(leader, 0):
        return False
    return sys.platform != "linux" or any(_runs_in(name, leader) for name in os.listdir("/proc"))


def wait_for_group(leader: int, seconds: float = 10) -> None:
    """After a kill, until the last of them can write no more."""
    deadline = time.monotonic() + seconds
    while _group_runs(leader) and time.monotonic() < deadline:
        time.sleep(0.002)


def _runs_in(pid: str, group: int) -> bool:
    with suppress(OSError, ValueError):
        if os.getpgid(int(pid)) == group:
            return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] != b"Z"
    return False


def _signal_group(leader: int, number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
        return True
    return False


def fork() -> int:
    """On macOS, asking the system for its proxies crashes a forked process. Python asks unless a variable names any."""
    pid = os.fork()
    if not pid and sys.platform == "darwin":
        os.environ["no_proxy"] = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "localhost"
    return pid


class Worker:
    """A function in a forked process, which cannot outlive its parent or take it down.

    Forking costs a few milliseconds where a new Python costs a hundred. The parent must have no threads.
    """

    def __init__(self, function: Callable[[], object]) -> None:
        lifeline = _lifeline()
        self.done_signal, held_by_child = os.pipe()  # Becomes readable as the child ends.
        sys.stdout.flush()
        sys.stderr.flush()
        self._started = time.monotonic()
        self._pid = fork()
        if not self._pid:
            _live(function, *lifeline)
        os.close(held_by_child)

    @property
    def age(self) -> float:
        return time.monotonic() - self._started

    def poll(self, *, block: bool = False) -> int | None:
        """The exit status, once. A signal makes it negative."""
        pid, status = os.waitpid(self._pid, 0 if block else os.WNOHANG)
        if not pid:
            return None
        os.close(self.done_signal)
        if status:
            _signal_group(self._pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(status)

    def kill(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        self.poll(block=True)


@cache
def _lifeline() -> tuple[int, int]:
    """A pipe that only the parent holds open, so that it reads as ended when the parent has."""
    return os.pipe()


def _live(function: Callable[[], object], lifeline: int, parents_end: int) -> NoReturn:
    status = 1
    try:
        os.close(parents_end)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Whatever the parent does about it.
        os.setsid()  # With no terminal, a turn leaves its approvals pending instead of asking.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # Standard output belongs to the parent's records.
        threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()
        function()
        status = 0
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else 1
    except (WolfError, OSError) as error:
        warn(str(error))
    except Exception as error:
        warn(f"{type(error).__name__}: {error}")
    finally:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status)


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)
