"""Locks between processes and threads. The kernel frees one the moment its holder dies."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

POLL_SECONDS = 0.02


class Busy(Exception):
    """Someone else holds the lock."""


@contextmanager
def locked(path: Path, while_waiting: Callable[[], object] | None = None) -> Iterator[None]:
    """Hold a lock, not reentrantly. `while_waiting` runs between tries and may raise to give up."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    while True:
        try:
            lock.acquire(timeout=0 if while_waiting else 1, poll_interval=POLL_SECONDS)
            break
        except Timeout:
            if while_waiting:
                while_waiting()
                time.sleep(POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


def give_up() -> None:
    """Pass as `while_waiting` to raise Busy instead of waiting."""
    raise Busy


def is_held(path: Path) -> bool:
    """Only looks, so it works in a read-only workspace, and two who look at once do not see each other."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
