"""What a scheduled task leaves behind, where its result goes, and which machine runs it."""

import os
import shutil
import sys
import threading

import pytest
from support.home import Home, wait_for
from support.model_server import Failure, Reply, call
from support.projects import needs_bubblewrap
from support.scheduling import listed, outbox, schedule, sent, tick

DUE = "2090-01-01T08:00"


def test_a_task_with_nothing_to_say_leaves_nothing_to_recall(wolf, model):
    schedule(wolf, "")
    wolf.run("wolf-cron", "remind", "--task", "--now", "2090-01-01T07:00", "Daily (08:00)", "Check the kiln")
    model.script(Reply(calls=[call("memory_search", query="kiln")]), "NO_REPLY", "It is cold.")
    tick(wolf, DUE)
    assert len(model.requests) == 2
    assert not wolf.files("brain/hippocampus/episodes/*.md") and not wolf.files("brain/motor/tasks/*.md")
    assert not wolf.files("jobs/*") and not wolf.files("brain/conversations/job*")
    tick(wolf, "2090-01-02T08:00")
    assert "It is cold." in wolf.read("brain/hippocampus/episodes/*.md")


def test_a_task_is_a_job_with_a_plan_a_cost_and_a_stop_and_its_runs_do_not_pile_up(wolf, model):
    schedule(wolf, "")
    wolf.configure(jobs={"keep_runs": 1})
    when = ("--now", "2090-01-01T07:00", "Daily (08:00)")
    name = wolf.run("wolf-cron", "remind", "--task", "--apart", *when, "Check the kiln").record["id"]
    model.script(Reply(calls=[call("plan", steps=["Look"])]), Reply("never finished", hold=threading.Event()))
    ticking = wolf.start("wolf-cron", "tick", "--wait", "--now", DUE)
    wait_for(lambda: len(model.requests) == 2)
    run = wolf.run("wolf-job", "list").record
    assert (run["job_id"], run["status"], run["plan"]) == (name, "running", ["[ ] Look"]) and run["tokens"]
    wolf.run("wolf-job", "cancel", name)
    assert wolf.finish(ticking).record["status"] == "cancelled" and not sent(wolf)
    model.script(Reply(calls=[call("file_write", path="kiln.txt", content="cold")]), "It is cold.")
    tick(wolf, "2090-01-02T08:00")
    assert wolf.run("wolf-job", "list").record["summary"] == "It is cold."
    assert wolf.read("scratch/kiln.txt") == "cold"


def test_a_task_needs_no_git_and_a_guest_hears_no_reason_for_a_failure(wolf, model):
    schedule(wolf, "")
    guest = ("--guest", "--scope", "channel=club")
    name = wolf.run("wolf-cron", "remind", "--task", *guest, "Daily (08:00)", "Club news").record["id"]
    model.script("No news.", Failure(401, "bad key"), Failure(401, "bad key"))
    wolf.run("wolf-cron", "run", name, env={"PATH": os.path.dirname(sys.executable)})
    assert wolf.run("wolf-job", "list").record["outside"] and not wolf.run("wolf-memory", "list").out
    wolf.run("wolf-cron", "run", name, status=1)
    wolf.run("wolf-job", "resume", name, status=1)
    assert [text for text in sent(wolf) if "scheduled job" not in text] == [
        "No news.",
        "Reminder: Club news\n\nI could not carry this out.",
        f"The job {name} failed.",
    ]


@pytest.mark.parametrize("flags", [(), ("--apart",)])
def test_a_tasks_result_arrives_after_each_approval(wolf, model, flags):
    schedule(wolf, "")
    wolf.run("wolf-cron", "remind", "--task", *flags, DUE, "Write the reports")
    for name in ("a", "b"):
        model.script(Reply(calls=[call("file_write", path=f"~/{name}.txt", content="x")]), "Asked.")
    model.script("Both are written.")
    tick(wolf, DUE)
    for status in (3, 0):
        question = [message for message in outbox(wolf) if message.get("approval")][-1]
        wolf.run("wolf-tool", "approve", question["approval"], status=status)
    assert sent(wolf).count("Both are written.") == 1
    assert {message["task"] for message in outbox(wolf)} == {"Write the reports"}


def test_a_task_with_an_open_question_still_speaks_asks_what_is_new_and_hears_each_answer(wolf, model):
    schedule(wolf, "")
    wolf.run("wolf-cron", "remind", "--task", "--now", "2090-01-01T07:00", "Daily (08:00)", "Save the forecast")
    for day, (names, forecast) in enumerate([("a", "Rain."), ("a", "Snow."), ("bc", "Sun.")], 1):
        model.script(Reply(calls=[call("file_write", path=f"~/{name}", content="x") for name in names]), forecast)
        tick(wolf, f"2090-01-0{day}T08:00")
    _, *newest = [message["approval"] for message in outbox(wolf) if message.get("approval")]
    model.script("Saved one.", "Saved both.")
    for id, status in zip(newest, (3, 0), strict=True):
        wolf.run("wolf-tool", "approve", id, status=status)
    assert [text for text in sent(wolf) if "May I" not in text] == [
        "Rain.",
        "Snow.",
        "Sun.",
        "Saved one.",
        "Saved both.",
    ]


def test_a_job_that_a_task_starts_does_not_hold_up_the_conversation(wolf, model):
    schedule(wolf, "")
    wolf.run("wolf-cron", "remind", "--task", DUE, "Have clay researched")
    may_end = threading.Event()

    def answer(body):
        last = str(body["messages"][-1])
        if "running as the job" in last:
            return Reply("Clay shrinks.", hold=may_end)
        return "It shrinks." if "Clay shrinks." in last else "Started."

    model.script(Reply(calls=[call("job_run", task="research clay")]))
    model.default = answer
    assert tick(wolf, DUE)[0][1] == "succeeded"
    may_end.set()
    wait_for(lambda: sent(wolf) == ["Started.", "It shrinks."])


@needs_bubblewrap
def test_the_end_of_a_tasks_background_command_is_reported(wolf, model):
    schedule(wolf, "")
    wolf.configure(sandbox="auto")
    name = wolf.run("wolf-cron", "remind", "--task", DUE, "Start the build").record["id"]
    model.script(Reply(calls=[call("shell_exec", command="sleep 1; false", background=True)]), "Started.", "It failed.")
    wolf.run("wolf-cron", "run", name)
    wait_for(lambda: "It failed." in sent(wolf))


def test_one_of_two_synced_machines_runs_the_schedule(wolf, tmp_path_factory):
    def sync(source, target):
        shutil.rmtree(target.workspace / "brain", ignore_errors=True)
        shutil.copytree(source.workspace / "brain", target.workspace / "brain")

    ran = [("hello", "succeeded")]
    schedule(wolf, "## Hello | Daily (08:00)\nrun: echo hello\n")
    tick(wolf, "2090-01-01T07:00")
    with Home(tmp_path_factory.mktemp("laptop")) as laptop:
        laptop.run("wolf-init")
        sync(wolf, laptop)
        assert (tick(wolf, DUE), tick(laptop, "2090-01-01T07:00", DUE)) == (ran, [])
        (notice,) = sent(laptop)
        assert "wolf-service install" in notice
        laptop.run("wolf-service", "install", "--cron")
        sync(laptop, wolf)
        times = ("2090-01-01T09:00", "2090-01-02T08:00")
        assert (tick(wolf, *times), tick(laptop, *times)) == ([], ran)


def test_a_restored_workspace_says_everywhere_that_its_schedule_has_stopped(wolf):
    schedule(wolf, "## Hello | Daily (08:00)\nrun: echo hello\n")
    tick(wolf, "2090-01-01T07:00")
    backup = wolf.workspace.rename(wolf.path / "backup")
    shutil.copytree(backup, wolf.workspace, symlinks=True)
    for command in ("wolf status", "wolf-cron list", "wolf-service status", "wolf-doctor"):
        done = wolf.sh(command, status=None)
        assert "restored from a backup" in done.out + done.err, command
    assert (listed(wolf)["hello"]["status"], listed(wolf)["hello"]["next"]) == ("elsewhere", None)
    assert not tick(wolf, DUE) and "restored from a backup" in sent(wolf)[0]
    wolf.run("wolf-service", "install", "--cron")
    assert tick(wolf, "2090-01-01T09:00", "2090-01-02T08:00") == [("hello", "succeeded")]
    assert not wolf.run("wolf-cron", "list").err
