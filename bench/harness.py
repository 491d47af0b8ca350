"""What the benchmarks share: a throwaway home, and commands timed in turn so that load hits all alike."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.home import Home


@dataclass(frozen=True)
class Timing:
    milliseconds: float  # Median wall time.
    megabytes: float  # The largest resident size of any one process.

    def __str__(self) -> str:
        return f"{self.milliseconds:.0f} ms, {self.megabytes:.0f} MB"


@contextmanager
def fresh_home() -> Iterator[Home]:
    """A home folder with a default workspace, but for embeddings: "auto" would depend on the extras installed."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Home(Path(folder)) as home:
        home.run("wolf-init")
        home.configure(ras={"semantic": False})
        yield home


def seconds(home: Home, script: str) -> float:
    started = time.perf_counter()
    _run(home, ["bash", "-o", "pipefail", "-c", script])
    return time.perf_counter() - started


def megabytes(home: Home, script: str) -> float:
    # A child's peak starts at its parent's size, so a small Python is put in between.
    probe = (
        "import os, sys; "
        "child = os.posix_spawnp('bash', ['bash', '-o', 'pipefail', '-c', sys.argv[1] + ' >/dev/null'], os.environ); "
        "_, status, usage = os.wait4(child, 0); print(usage.ru_maxrss); sys.exit(bool(status))"
    )
    peak = int(_run(home, [sys.executable, "-S", "-c", probe, f"{{ {script}; }}"]))
    return peak / (1024 * 1024 if sys.platform == "darwin" else 1024)


def cpu_and_megabytes(home: Home, script: str) -> tuple[float, float]:
    """Of one run. The seconds of a process that nothing waits for are not counted."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = megabytes(home, script)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def compare(scripts: dict[str, tuple[Home, str]], rounds: int = 21) -> dict[str, Timing]:
    """Time shell scripts round-robin, after one run of each to warm its caches."""
    samples: dict[str, list[float]] = {name: [] for name in scripts}
    for _ in range(rounds + 1):
        for name, (home, script) in scripts.items():
            samples[name].append(seconds(home, script))
    return {name: Timing(median(samples[name][1:]) * 1000, megabytes(*scripts[name])) for name in scripts}


def report(label: str, value: object) -> None:
    print(f"{label:<58} {value:.2f}" if isinstance(value, float) else f"{label:<58} {value}", flush=True)


def _run(home: Home, argv: list[str]) -> bytes:
    with open(os.devnull) as nothing:
        done = subprocess.run(argv, env=home.env, cwd=home.cwd, stdin=nothing, capture_output=True, check=False)
    if done.returncode:
        raise SystemExit(f"{argv[-1]}: exit {done.returncode}\n{done.stderr.decode()}")
    return done.stdout
