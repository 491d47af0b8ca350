"""Ending work early: at its time limit, or because someone asked."""

import time
from collections.abc import Callable

from wolftools.workspace.errors import LimitError

POLL_SECONDS = 0.1


class Stopped(Exception):
    """Someone asked for the work to stop. Ctrl-C arrives as KeyboardInterrupt instead."""


class Control:
    """Anything that waits calls `check` at least every POLL_SECONDS."""

    def __init__(self, seconds: float | None = None, stop_requested: Callable[[], bool] = lambda: False) -> None:
        self._seconds = seconds
        self._deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        self._stop_requested = stop_requested

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def extend(self, seconds: float) -> None:
        """Give back time that was spent waiting for a person."""
        self._deadline += seconds

    def check(self) -> None:
        if self._stop_requested():
            raise Stopped
        if self.seconds_left <= 0:
            raise LimitError(f"the time limit of {self._seconds:g} seconds was reached", code="time_limit")

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, POLL_SECONDS))
