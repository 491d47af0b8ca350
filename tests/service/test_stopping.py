"""Shutdowns, stops and kills: what ends, what lives on, and who is told."""

import json
import os
import re
import signal
import subprocess
import threading
from contextlib import suppress

import pytest
from support.home import REPOSITORY, wait_for
from support.model_server import Reply
from support.scheduling import listed, schedule, sent

UNITS = REPOSITORY / "contrib/systemd"
HOLDER = "mkfifo held; sleep 60 <>held & wait"
SLOW = f"#!/bin/sh\n# on: slow\necho $PPID > worker\ntest -e hurry && exec touch finished\n{HOLDER}\n"


def is_held(fifo):
    with suppress(OSError):
        os.close(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))
        return True
    return False


def queue_only(wolf, *command):
    """Run a command as under systemd, whose unit for the work the test then plays."""
    (wolf.path / "fakes/systemd-run").write_text("#!/bin/sh\n")
    (wolf.path / "fakes/systemd-run").chmod(0o755)
    return wolf.run(*command, env={"WOLF_SYSTEMD": "1"})


def signal_when(wolf, condition, *command, number=signal.SIGTERM):
    process = wolf.start(*command)
    wait_for(condition)
    process.send_signal(number)
    return wolf.finish(process, status=None, timeout=20)


def test_a_shutdown_interrupts_a_command_and_the_owner_hears_once(wolf):
    schedule(wolf, f"## Often | Every (10m)\nrun: {HOLDER}\n")
    queue_only(wolf, "wolf-cron", "tick", "--now", "2030-01-01T00:01")
    queue_only(wolf, "wolf-cron", "tick", "--now", "2030-01-01T00:12")
    signal_when(wolf, lambda: is_held(wolf.workspace / "held"), "wolf-cron", "work", "often")
    queue_only(wolf, "wolf-cron", "tick", "--now", "2030-01-01T00:13")
    assert listed(wolf)["often"]["status"] == "interrupted"
    (told,) = sent(wolf)
    assert '"Often" was interrupted' in told and not is_held(wolf.workspace / "held")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_next_tick_carries_on_an_entrys_run_and_repeats_no_condition(wolf, model, number):
    model.script(Reply("never finished", hold=threading.Event()), "Done.")
    schedule(wolf, "## Often | Every (10m)\ntail: log\nif: cat >>seen\n\nThink.\n")
    log = wolf.write("log", "")
    wolf.sh("wolf-cron tick --now 2030-01-01T00:01; wolf-cron tick --wait --now 2030-01-01T00:12")
    log.write_text("first\n")
    queue_only(wolf, "wolf-cron", "tick", "--now", "2030-01-01T00:22")
    signal_when(wolf, lambda: model.requests, "wolf-cron", "work", "often", number=number)
    log.write_text("first\nsecond\n")
    wolf.run("wolf-cron", "tick", "--wait", "--now", "2030-01-01T00:32")
    assert (sent(wolf), wolf.read("seen")) == (["Done."], "first\n")
    assert wolf.run("wolf-job", "list").record["status"] == "succeeded"
    wolf.run("wolf-cron", "tick", "--wait", "--now", "2030-01-01T00:33")
    assert wolf.read("seen") == "first\nsecond\n"


def test_a_shutdown_does_not_wait_for_a_reminders_turn_and_the_next_tick_finishes_it(wolf, model):
    model.script(Reply("never finished", hold=threading.Event()), "Done.")
    schedule(wolf, "")
    name = wolf.run("wolf-cron", "remind", "--task", "in 1m", "do it", "--now", "2030-01-01T00:00").record["id"]
    queue_only(wolf, "wolf-cron", "tick", "--now", "2030-01-01T00:02")
    signal_when(wolf, lambda: model.requests, "wolf-cron", "work", name)
    wolf.run("wolf-cron", "tick", "--wait", "--now", "2030-01-01T00:03")
    assert sent(wolf) == ["Done."]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_whoever_waits_for_a_background_job_hears_that_it_was_interrupted(wolf, model, number):
    model.script(Reply("never finished", hold=threading.Event()))
    schedule(wolf, "")
    run = queue_only(wolf, "wolf-job", "run", "--background", "--to", "owner", "think").record
    signal_when(wolf, lambda: model.requests, "wolf-job", "work", run["run_id"], number=number)
    wolf.sh("wolf-cron tick --now 2030-01-01T00:00; wolf-cron tick --now 2030-01-02T00:00")
    (told,) = sent(wolf)
    assert "was interrupted" in told and f"wolf-job resume {run['run_id']}" in told


def test_a_conversation_whose_waking_was_shut_down_goes_on_afterwards(wolf, model):
    model.script("The finding.", Reply("never finished", hold=threading.Event()), "The report.")
    run_id = wolf.run("wolf-job", "run", "-n", "think").record["run_id"]
    group = {"version": 1, "session": "main", "turn_id": None, "cwd": str(wolf.cwd), "scope": {}, "allow": []}
    wolf.write("store/awaited/main.json", json.dumps(group | {"runs": [run_id]}))
    signal_when(wolf, lambda: len(model.requests) == 2, "wolf-job", "wake", "main")
    wolf.run("wolf-job", "wake", "main")
    assert sent(wolf) == ["The report."] and "The finding." in json.dumps(model.requests[-1])


@pytest.mark.parametrize("command", [("wolf-flow", "dispatch"), ("wolf-integration", "run")])
def test_a_stop_ends_a_workflow_at_once_and_the_run_resumes(wolf, command):
    wolf.write("workflows/slow.sh", SLOW).chmod(0o755)
    listener = "class Quiet(Integration):\n    def listen(self):\n        time.sleep(600)\n"
    wolf.write("integrations/quiet.py", f"import time\nfrom wolftools.api import Integration\n{listener}")
    wolf.run("wolf-flow", "emit", "slow")
    signal_when(wolf, lambda: is_held(wolf.workspace / "held"), *command)
    wait_for(lambda: not is_held(wolf.workspace / "held"))
    wolf.write("hurry", "")
    assert wolf.run("wolf-flow", "dispatch").record["status"] == "ok" and wolf.files("finished")


@pytest.mark.parametrize(("ending", "pauses"), [("success 0", False), ("signal TERM", False), ("exit-code 2", True)])
def test_only_a_dispatcher_that_failed_makes_its_unit_pause(ending, pauses):
    script = re.search(r"(?m)^ExecStopPost=/bin/sh -c '(.*)'", (UNITS / "wolf-flow@.service").read_text())[1]
    variables = dict(zip(("SERVICE_RESULT", "EXIT_STATUS"), ending.split(), strict=True))
    script = "sleep() { echo paused; }; " + script.replace("$$", "$")
    assert bool(subprocess.check_output(["/bin/sh", "-c", script], env=variables)) == pauses


def test_no_unit_takes_background_commands_down_with_it():
    kills = {path.name: re.findall(r"(?m)^KillMode=(.*)", path.read_text()) for path in UNITS.glob("*.service")}
    assert kills == {f"wolf-{name}@.service": ["process"] for name in ("cron", "flow", "integration", "serve")}


def test_a_workflows_program_ends_when_worker_and_dispatcher_are_killed_together(wolf):
    wolf.write("workflows/slow.sh", SLOW).chmod(0o755)
    wolf.run("wolf-flow", "emit", "slow")
    dispatcher = wolf.start("wolf-flow", "dispatch")
    wait_for(lambda: is_held(wolf.workspace / "held"))
    dispatcher.send_signal(signal.SIGSTOP)
    os.kill(int(wolf.read("worker")), signal.SIGKILL)
    dispatcher.kill()
    wait_for(lambda: not is_held(wolf.workspace / "held"), 10)


def test_a_channels_command_ends_when_its_sender_is_killed(wolf):
    wolf.configure(integrations={"command": {"run": HOLDER}})
    signal_when(wolf, lambda: is_held(wolf.cwd / "held"), "wolf-send", "hi", number=signal.SIGKILL)
    wait_for(lambda: not is_held(wolf.cwd / "held"), 10)


def test_a_channels_command_ends_whole_at_its_time_limit(wolf):
    wolf.write("integrations/command.py", wolf.read("integrations/command.py").replace("SECONDS = 60", "SECONDS = 1"))
    wolf.configure(integrations={"command": {"run": HOLDER}})
    assert "time limit" in wolf.run("wolf-send", "hi", timeout=20).record["error"]
    wait_for(lambda: not is_held(wolf.cwd / "held"), 10)
