"""A progress bar on standard error: drawn in place on a terminal, and a few plain lines elsewhere."""

import sys
import time

WIDTH = 30
QUIET_SECONDS = 0.3  # Work that ends sooner needs no bar.


class ProgressBar:
    def __init__(self, label: str) -> None:
        self._label = label
        self._on_terminal = sys.stderr.isatty()
        self._next_time = time.monotonic() + QUIET_SECONDS
        self._drawn = False

    def __call__(self, done: int, total: int) -> None:
        finished = done == total
        if time.monotonic() < self._next_time and not (finished and (self._drawn or self._on_terminal)):
            return
        self._next_time, self._drawn = time.monotonic() + (0.1 if self._on_terminal else 2), True
        line = f"{self._label} [{'#' * (WIDTH * done // total):-<{WIDTH}}] {100 * done // total}% {done}/{total} files"
        start, end = ("\r", "\n" * finished) if self._on_terminal else ("", "\n")
        print(start + line, end=end, file=sys.stderr, flush=True)
