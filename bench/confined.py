"""One confined command that writes, as a step of a running turn, against bare bubblewrap and bash.

The project has 500 files, and then 20,000. The two are timed in turn, so that load hits both alike.
Counting programs needs strace.
"""

import re
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import median

from harness import Home, fresh_home, report
from support.model_server import ModelServer, Reply, call

SIZES = (500, 20_000)
FILES_IN_EACH = 20
STEPS = 15


def make_project(home: Home, files: int) -> None:
    for number in range(files // FILES_IN_EACH):
        (folder := home.cwd / f"module{number}").mkdir()
        for file in range(FILES_IN_EACH):
            (folder / f"file{file}.py").write_text(f"value = {number} * {file}\n" * 40)
    home.sh("git init && git add --all")
    home.run("wolf-project", "trust")


def bare_seconds(home: Home) -> float:
    box = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    box += ["--bind", str(home.cwd), str(home.cwd)]
    started = time.perf_counter()
    subprocess.run([*box, "bash", "-c", "echo bare > made"], cwd=home.cwd, check=True)
    return time.perf_counter() - started


def writing(number: int) -> Reply:
    return Reply(calls=[call("shell_exec", command=f"echo {number} > made")])


def searching(number: int) -> Reply:
    return Reply(calls=[call("shell_exec", command=f"grep -rc value module{number}")])


def reading(number: int) -> Reply:
    return Reply(calls=[call("file_read", path="module0/file1.py", endLine=number)])


def timed_turn(home: Home, server: ModelServer, step: Callable[[int], Reply]) -> tuple[float, float]:
    """The medians of a step, from the model's answer to its next request, and of a bare command."""
    asked, answered, bare = [], [], []

    def answer(_: object) -> Reply | str:
        asked.append(time.perf_counter())
        bare.append(bare_seconds(home))
        answered.append(time.perf_counter())
        return step(len(asked)) if len(asked) <= STEPS else "done"

    server.default = answer
    calls = home.run("wolf", "--json", "--new", "go", timeout=600).record["tool_calls"]
    assert [made["outcome"] for made in calls] == ["success"] * STEPS, calls
    steps = [end - start for start, end in zip(answered, asked[1:], strict=False)]
    return median(steps[1:]), median(bare)


def programs(home: Home, server: ModelServer, steps: int) -> Counter[str]:
    server.script(*map(writing, range(steps)), "done")
    home.run("strace", "-f", "-z", "-e", "trace=execve", "-o", home.path / "trace", "wolf", "--new", "go", timeout=600)
    return Counter(Path(name).name for name in re.findall(r'execve\("([^"]+)"', (home.path / "trace").read_text()))


def measure(files: int) -> None:
    kinds = {"a confined command that writes": writing, "one that searches": searching, "reading a file": reading}
    with fresh_home() as home, ModelServer() as server:
        home.configure(model="lab/test", providers={"lab": server.provider("openai")}, sandbox="auto")
        make_project(home, files)
        time.sleep(3)  # A checkpoint reads again whatever has only just changed.
        for name, kind in kinds.items():
            step, bare = timed_turn(home, server, kind)
            report(f"{files} files, {name}", f"{step * 1000:.0f} ms, {step / bare:.1f} times {bare * 1000:.1f} bare")
        if shutil.which("strace") and files == SIZES[0]:
            started = programs(home, server, 3) - programs(home, server, 2)
            report(f"Programs that start: {', '.join(started.elements())}", started.total())


if __name__ == "__main__":
    for size in SIZES:
        measure(size)
