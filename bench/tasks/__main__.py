"""Everyday tasks, each judged by its outcome. docs/tasks.md has the method.

python bench/tasks -w ~/.wolffish/workspace
python bench/tasks --url http://127.0.0.1:8080/v1 -j 4 'fix-*' log-cause
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from statistics import median

import assistant
import chores
import coding
import lengthy
import weeks
from trial import MODEL_KEYS, Agent, Task, Trial, write_files

EVERYDAY = [*coding.TASKS, *chores.TASKS, *assistant.TASKS]
TASKS = [*EVERYDAY, *lengthy.TASKS, *weeks.TASKS]


def attempt(task: Task, agent: Agent, folder: Path) -> dict:
    with Trial(task, agent, folder) as trial:
        trial.prepare()
        started = time.monotonic()
        trial.converse()
        seconds = round(time.monotonic() - started, 1)
        usage = trial.records("wolf-usage")
        return {
            "task": task.name,
            "passed": bool(task.check(trial)),
            "approvals": len(trial.questions),
            "calls": sum(day["calls"] for day in usage),
            "tokens": sum(day["input"] + day["output"] for day in usage),
            "cached": sum(day["cached"] for day in usage),
            "read_again": len(trial.reads) - len(set(trial.reads)),
            "seconds": seconds,
            **{name: getattr(trial, name) for name in ("tools", "questions", "errors", "reply", "faults")},
            "turns": [asdict(turn) for turn in trial.turns],
        }


def verify(task: Task, agent: Agent, folder: Path) -> dict:
    """With no model: the check must fail on an agent that only repeats the request, and pass on the solution."""
    with Trial(task, agent, folder) as trial:
        trial.prepare()
        for moment in task.moments:
            write_files(trial.cwd, moment.files)
        trial.reply = f"Done: {task.messages[-1]}"
        idle = bool(task.check(trial))
        write_files(trial.cwd, task.answer())
        trial.reply, trial.tools, trial.turns = trial.must(task.solution), list(task.calls), list(task.turns)
        solved = bool(task.check(trial))
    return {"task": task.name, "passed": solved and not idle, "idle": idle, "solved": solved}


def line(result: dict) -> str:
    if "idle" in result:
        idle, solved = ("passes" if result[name] else "fails" for name in ("idle", "solved"))
        facts = f"{idle} with nothing done, {solved} when solved"
    else:
        facts = "{approvals:2} approvals {calls:3} calls {tokens:7} tokens {seconds:6.0f} s".format(**result)
        facts += "".join(f"  {str(error)[:100]!r}" for error in result["errors"][:1])
        if calls := [str(turn["calls"]) for turn in result["turns"] if turn["said"]]:
            facts += f"  calls by message: {' '.join(calls)}"
        facts += "".join(f"\n  not so: {fault}" for fault in result["faults"])
    return f"{result['task']:22} {'ok  ' if result['passed'] else 'FAIL'} {facts}"


def summary(results: list[dict]) -> str:
    text = f"{sum(result['passed'] for result in results)} of {len(results)} passed"
    for name in ("approvals", "calls", "tokens"):
        if values := [result[name] for result in results if name in result]:
            text += f"; {name}: median {median(values):g}, in all {sum(values)}"
    return text


def model_settings(options: argparse.Namespace) -> dict:
    config = {}
    if options.workspace:
        stored = json.loads((options.workspace / "brain/config.json").read_text(encoding="utf-8-sig"))
        config = {key: stored[key] for key in MODEL_KEYS if key in stored}
    if options.url:
        server = {"api": "openai", "base_url": options.url, "context_window": options.window}
        return {"model": f"bench/{options.model or 'model'}", "providers": {"bench": server | {"timeout": 3600}}}
    return config | ({"model": options.model} if options.model else {})


def main() -> None:
    parser = argparse.ArgumentParser("python bench/tasks", None, __doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("names", nargs="*", metavar="TASK", help="names or globs; by default, all but long-* and week-*")
    add("--bin", type=Path, default=Path(sys.executable).parent, help="the folder of the installed commands")
    add("-w", "--workspace", type=Path, help="take the model, providers and keys from this workspace")
    add("-m", "--model", help="PROVIDER/NAME, embedded/REPOSITORY or a GGUF file; with --url, the server's name for it")
    add("--url", help="an OpenAI-compatible server")
    add("--window", type=int, default=128_000, help="that server's context window")
    add("--budget", type=int, help="the most tokens in a prompt; by default, as shipped")
    add("-j", "--jobs", type=int, default=1, help="how many tasks run side by side")
    add("--seconds", type=float, default=3600, help="the most time for a turn")
    add("--keep", type=Path, metavar="DIR", help="keep each task's home, and results.jsonl, in this folder")
    add("--unconfined", action="store_true", help="do without bubblewrap: the model's commands run with your rights")
    add("--verify", action="store_true", help="test the checks themselves, with no model")
    add("--list", action="store_true", help="print the tasks")
    options = parser.parse_args()

    if unknown := [name for name in options.names if not any(fnmatch(task.name, name) for task in TASKS)]:
        parser.error(f"no task matches {unknown[0]}; see --list")
    tasks = [task for task in TASKS if any(fnmatch(task.name, name) for name in options.names or "*")]
    if not (options.names or options.list):
        tasks = EVERYDAY
    if options.list:
        return print("\n".join(f"{task.name:22} {' / '.join(task.messages)}" for task in tasks))
    config = {"model": "none/none"} if options.verify else model_settings(options)
    if not config.get("model"):
        parser.error("name a model with -w, -m or --url")
    if not (options.bin / "wolf").exists():
        parser.error(f"{options.bin} has no wolf command; give --bin the bin/ of an installation")
    if not options.unconfined and not shutil.which("bwrap"):
        parser.error("install bubblewrap, or pass --unconfined on a machine that you can throw away")
    if options.keep and (taken := [task.name for task in tasks if (options.keep / task.name).exists()]):
        parser.error(f"{options.keep / taken[0]} exists; remove it, or keep this run elsewhere")
    if options.budget:
        config["context"] = {"budget": options.budget}
    agent = Agent(options.bin.resolve(), config, options.workspace, not options.unconfined, options.seconds)

    results = []
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(options.jobs) as pool:
        root = (options.keep or Path(temporary)).resolve()
        running = [pool.submit(verify if options.verify else attempt, task, agent, root / task.name) for task in tasks]
        try:
            for done in as_completed(running):
                results.append(done.result())
                print(line(results[-1]), flush=True)
                with open(root / "results.jsonl", "a", encoding="utf-8") as file:
                    print(json.dumps(results[-1]), file=file)
        finally:
            pool.shutdown(cancel_futures=True)
    print(summary(results))
    sys.exit(options.verify and not all(result["passed"] for result in results))


main()
