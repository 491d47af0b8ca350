"""1,000 queued events must drain with none lost or repeated, and a turn must pay little to announce itself."""

import json
import os
import random
import signal
import subprocess
import time
from collections import Counter
from statistics import median

from harness import Home, fresh_home, report, seconds

from wolftools.workspace.paths import Workspace
from wolftools.workspace.queue import announce

EVENTS = 1000
PROGRAM = "#!/bin/sh\n# on: bench\ncat >> seen\n"
FUNCTION = "# on: bench\ndef run(event, context):\n    context.send(str(event.data['n']))\n"


def fill_queue(home: Home) -> None:
    """Each event is emitted twice, under the same id."""
    for _ in range(2):
        home.run("wolf-flow", "emit", "bench", "--lines", "--id", "n", stdin=[{"n": n} for n in range(EVENTS)])


def check(label: str, numbers: list[int]) -> None:
    counts = Counter(numbers)
    lost, repeated = EVENTS - len(counts), len(numbers) - len(counts)
    report(f"{label}: lost, repeated, in order", f"{lost}, {repeated}, {numbers == sorted(numbers)}")
    if lost or repeated:
        raise SystemExit(f"{label}: not every event took effect exactly once")


def drain_with_two_dispatchers() -> None:
    with fresh_home() as home:
        script = home.write("workflows/record", PROGRAM)
        script.chmod(0o755)
        fill_queue(home)
        taken = seconds(home, "wolf-flow dispatch >/dev/null & wolf-flow dispatch >/dev/null; wait")
        bare = seconds(home, f"for n in $(seq {EVENTS}); do echo $n | {script}; done")
        check("two dispatchers", [json.loads(line)["data"]["n"] for line in home.read("seen").splitlines()])
        report(f"{EVENTS} events, seconds", taken)
        report("  as a multiple of a shell loop over the same script", taken / bare)


def drain_through_kills() -> None:
    with fresh_home() as home:
        home.write("workflows/tell.py", FUNCTION)
        fill_queue(home)
        chance, kills = random.Random(1), 0
        while True:
            dispatcher = home.start("wolf-flow", "dispatch", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            try:
                dispatcher.wait(chance.uniform(0.3, 1.5 + kills / 50))
                break
            except subprocess.TimeoutExpired:
                os.killpg(dispatcher.pid, signal.SIGKILL)
                dispatcher.wait()
                kills += 1
        check(f"killed {kills} times", [int(m["text"]) for m in home.run("wolf-send", "--pending").records])


def announce_to_nobody() -> None:
    with fresh_home() as home:
        workspace, samples = Workspace(home.workspace), []
        for _ in range(201):
            started = time.perf_counter()
            announce(workspace, "agent_end", {"tags": {}})
            samples.append(time.perf_counter() - started)
        report("announcing an event that no workflow wants, ms", median(samples) * 1000)


if __name__ == "__main__":
    drain_with_two_dispatchers()
    drain_through_kills()
    announce_to_nobody()
