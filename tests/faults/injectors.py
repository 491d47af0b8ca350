"""Ways for a command to go wrong. Each runs a script, and returns how it ended and whether the fault took hold."""

import os
import resource
import signal
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from support.model_server import Failure, Raw

HOOK = Path(__file__).with_name("hook")
BREAKAGES = (
    lambda reply: replace(reply, cut=True),
    lambda reply: replace(reply, finish="length"),
    lambda reply: Raw(['data: {"choices": [{"delta": {"conte']),
    lambda reply: Raw(["<html>Bad gateway</html>"], content_type="text/html"),
    lambda reply: Raw([]),
    lambda reply: Failure(500, "overloaded"),
    lambda reply: Failure(429, "slow down", {"Retry-After": "0"}),
)


def start(world, script, env=None, **options):
    # Under a size limit Python would keep a truncated .pyc, and so spoil the installation.
    env = {"PYTHONDONTWRITEBYTECODE": "1"} | (env or {})
    return world.home.start("bash", "-o", "pipefail", "-c", script, env=env, **options)


def finish(world, process):
    return world.home.finish(process, status=None)


def killed_at_a_random_instant(world, script, rng):
    process = start(world, script)
    with suppress(subprocess.TimeoutExpired):
        process.wait(rng.uniform(0.08, 0.6))
    with suppress(ProcessLookupError):
        os.killpg(process.pid, rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
    done = finish(world, process)
    return [done], done.status != 0


def killed_between_two_writes(world, script, rng):
    return _hooked(world, script, "kill", rng)


def out_of_space_from_some_write_on(world, script, rng):
    return _hooked(world, script, "full", rng)


def _hooked(world, script, kind, rng):
    counter, nth = world.home.path / f"counter-{world.token()}", rng.randint(1, rng.choice([12, 40, 120]))
    counter.touch()
    done = finish(world, start(world, script, {"PYTHONPATH": str(HOOK), "FAULT": f"{kind} {nth} {counter}"}))
    reached = counter.stat().st_size >= nth
    counter.unlink()
    return [done], reached


def out_of_space_in_the_middle_of_a_write(world, script, rng):
    sizes = [path.stat().st_size for path in world.home.files("brain/co*/*")]
    limit = rng.choice([0, *sizes[-3:]]) + rng.randint(0, 1500)
    done = finish(
        world, start(world, script, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    )
    return [done], done.status != 0


def raced(world, script, rng):
    copies = [start(world, script) for _ in range(rng.randint(2, 3))]
    runs = [finish(world, process) for process in copies]
    assert all(done.status == 0 for done in runs), [done.err for done in runs]
    return runs, True


def with_a_broken_stream(world, script, rng):
    planned = [*rng.choices(BREAKAGES, k=rng.randint(1, 2)), *[lambda reply: reply] * rng.randint(0, 1)]
    world.breakages[:] = planned
    done = finish(world, start(world, script))
    broke = any(breakage in BREAKAGES for breakage in planned[len(world.breakages) :])
    world.breakages.clear()
    return [done], broke


ALL = (
    killed_at_a_random_instant,
    killed_between_two_writes,
    killed_between_two_writes,
    out_of_space_from_some_write_on,
    out_of_space_in_the_middle_of_a_write,
    raced,
    with_a_broken_stream,
)
