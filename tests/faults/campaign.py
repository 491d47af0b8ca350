"""Seeded faults against the installed commands. For a long run: PYTHONPATH=tests python -m faults.campaign 1000"""

import argparse
import random
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from faults import injectors, scenarios
from faults.world import World
from support.home import Home
from support.model_server import ModelServer

FAULTS_PER_WORKSPACE = 25


def survive(folder, seed, count):
    """Go on until `count` faults have taken hold in one workspace, and return them by scenario and kind."""
    rng, taken = random.Random(seed), Counter()
    with Home(folder) as home, ModelServer() as server:
        world = World(home, server)
        while taken.total() < count:
            injector = rng.choice(injectors.ALL)
            streams = injector is injectors.with_a_broken_stream
            scenario = rng.choice(scenarios.CALLING_THE_MODEL if streams else scenarios.ALL)
            try:
                taken[scenario.__name__, injector.__name__] += _one_fault(world, scenario, injector, rng)
            except AssertionError as failure:
                failure.add_note(f"seed {seed}: {scenario.__name__}, {injector.__name__}, in {folder}")
                raise
    return taken


def _one_fault(world, scenario, injector, rng):
    steps = scenario(world, random.Random(rng.random()))
    runs, took_hold = injector(world, next(steps), random.Random(rng.random()))
    with suppress(StopIteration):
        steps.send(runs)
    repeated = [name for name, times in world.counts().items() if times > 1 and name.startswith(("call-", "slot-"))]
    assert not repeated, f"ran twice: {repeated}"
    assert not world.server.violations, f"a request was malformed: {world.server.violations}"
    return took_hold


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=1, help="the first workspace's; each next one adds 1")
    options = parser.parse_args()
    taken, failures = Counter(), 0
    for seed in range(options.seed, options.seed - (-options.count // FAULTS_PER_WORKSPACE)):
        try:
            with tempfile.TemporaryDirectory() as folder:
                taken += survive(Path(folder), seed, FAULTS_PER_WORKSPACE)
        except AssertionError as failure:
            failures += 1
            print("FAILED", *getattr(failure, "__notes__", [seed]), failure, sep="\n", flush=True)
    for position in (0, 1):
        for name in sorted({key[position] for key in taken}):
            print(f"{sum(times for key, times in taken.items() if key[position] == name):5} {name}")
    print(f"{taken.total()} faults survived; {failures} workspaces failed")
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
