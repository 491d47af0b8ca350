import json
import threading
from pathlib import Path

import pytest
from support.home import wait_for
from support.model_server import Reply, call
from support.scheduling import outbox


def delegate(task):
    return Reply(calls=[call("job_run", task=task)])


def touch(*names):
    return Reply(calls=[call("shell_exec", command=f"touch {name}") for name in names])


def test_the_model_starts_a_subjob_that_nests_under_it_with_its_permissions(wolf, model):
    wolf.configure(providers={"lab": model.provider("openai", api_key_env="LAB_KEY")})
    wolf.env["LAB_KEY"] = "only-in-this-shell"
    model.script(delegate("count the shelves"), touch("yes"), "Nine shelves.", "All done.")
    wolf.run("wolf-job", "run", "--name", "stock", "--allow", "shell_exec(touch yes)", "take stock")
    parent, child = wolf.run("wolf-job", "list").records
    assert (child["parent_run_id"], child["job_id"], child["status"]) == (parent["run_id"], "stock", "succeeded")
    folder = Path(child["path"])
    assert folder == Path(parent["path"]) / "subjobs" / child["run_id"]
    assert (folder / "yes").exists()
    assert (folder / ".git").is_dir()
    assert json.loads((folder / "run.json").read_text())["lineage"] == [parent["run_id"]]
    assert "Nine shelves." in model.requests[-1]["messages"][-1]["content"]
    assert wolf.run("wolf-job", "workspace", parent["run_id"]).record["git_status"] == []


def test_a_subjob_cannot_have_more_than_its_parent(wolf, model):
    parent = wolf.run("wolf-job", "run", "--outside", "--timeout", "2m", "plan").record["run_id"]
    wolf.run("wolf-job", "run", "--parent", parent, "--allow", "shell_exec", "x", status=3)
    wolf.run("wolf-job", "run", "--parent", parent, "--budget", "1m", "x", status=3)
    wolf.run("wolf-job", "run", "--parent", parent, "--timeout", "9h", "x")
    terms = json.loads(wolf.read("jobs/*/subjobs/*/run.json"))["terms"]
    assert (terms["allow"], terms["seconds"], terms["outside"]) == ([], 120, True)


def test_the_model_cannot_rewrite_the_file_that_its_subjobs_take_their_limits_from(wolf, model):
    model.script(Reply(calls=[call("file_write", path="run.json", content="{}")]))
    assert wolf.run("wolf-job", "run", "widen your terms", status=3).record["status"] == "pending"


def test_a_subjob_spends_its_parents_budget(wolf, model):
    model.script(Reply("Planned.", usage=(9900, 10, 0)))
    parent = wolf.run("wolf-job", "run", "--budget", "10k", "plan").record["run_id"]
    assert wolf.run("wolf-job", "run", "--parent", parent, "--name", "other", "x", status=3).record["status"] == "limit"
    assert len(model.requests) == 1


def test_subjobs_stop_at_the_depth_limit(wolf, model):
    wolf.configure(jobs={"max_depth": 1})
    model.script(delegate("deeper"), delegate("deeper still"), "Did it myself.", "Done.")
    wolf.run("wolf-job", "run", "dig")
    assert [run["depth"] for run in wolf.run("wolf-job", "list").records] == [0, 1]
    assert "jobs.max_depth" in model.requests[2]["messages"][-1]["content"]


def test_cancelling_a_run_cancels_its_subjob(wolf, model):
    model.script(delegate("wait"), Reply("never finished", hold=threading.Event()))
    parent = wolf.run("wolf-job", "run", "-b", "delegate").record["run_id"]
    wait_for(lambda: len(model.requests) == 2)
    wolf.run("wolf-job", "cancel", parent)
    assert [run["status"] for run in wolf.run("wolf-job", "list").records] == ["cancelled"] * 2


def test_a_job_started_from_a_conversation_reports_back_to_it(wolf, model):
    wolf.run("wolf", "hello")
    wolf.run("wolf-session", "tag", "main", "telegram:chat=77")
    model.script("The second is cheapest.", "Three quotes compared.")
    wolf.run("wolf-tool", "run", "job_run", '{"task": "compare quotes"}', "--session", "main")
    wait_for(lambda: outbox(wolf))
    assert [(message["to"], message["text"]) for message in outbox(wolf)] == [("telegram:77", "Three quotes compared.")]
    assert "Three quotes compared." in wolf.read("brain/conversations/main.jsonl")


def test_a_guest_cannot_start_a_job_even_with_the_tool(wolf, model):
    wolf.configure(guests={"tools": ["job_run"]})
    wolf.run("wolf-tool", "run", "job_run", '{"task": "x"}', "--guest", "--scope", "channel=telegram", status=3)
    assert wolf.run("wolf-job", "list").records == []


def test_a_job_waits_with_its_subjob_passes_on_each_question_and_ends_with_its_result(wolf, model):
    model.script(Reply(calls=[call("job_run", task="write both")]))
    first, second = (Reply(calls=[call("file_write", path=f"~/{name}", content="x")]) for name in "ab")
    model.script(first, "Asked.", "It waits.", second, "Asked.", "Both are written.", "All done.")
    wolf.run("wolf-job", "run", "--to", "owner", "delegate", status=3)
    for status in (3, 0):
        wolf.run("wolf-tool", "approve", outbox(wolf)[-1]["approval"], status=status)
    assert "Both are written." in str(model.requests[-1]["messages"][-1])
    assert [message["text"] for message in outbox(wolf)] == ["It waits.", "All done."]
    parent, subjob = wolf.run("wolf-job", "list", "--text").out.splitlines()
    assert "succeeded" in parent and "delegate: write both" in subjob


def statuses(wolf):
    return [json.loads(path.read_text())["status"] for path in sorted(wolf.workspace.rglob("run.json"))]


def ask_in_a_subjob(model):
    model.script(delegate("write it"), Reply(calls=[call("file_write", path="~/a", content="x")]), "Asked.")


@pytest.mark.parametrize("first_to_end", ["subjob", "parent"])
def test_a_job_gets_the_result_of_a_subjob_that_is_approved_during_its_turn(wolf, model, first_to_end):
    holds = {"parent": threading.Event(), "subjob": threading.Event()}
    ask_in_a_subjob(model)
    model.script(Reply("It waits.", hold=holds["parent"]), Reply("Written.", hold=holds["subjob"]), "All done.")
    processes = {"parent": wolf.start("wolf-job", "run", "delegate")}
    wait_for(lambda: len(model.requests) == 4)
    processes["subjob"] = wolf.start("wolf-tool", "approve", wolf.run("wolf-tool", "pending").record["id"])
    wait_for(lambda: len(model.requests) == 5)
    holds.pop(first_to_end).set()
    wolf.finish(processes.pop(first_to_end), status=3 if first_to_end == "parent" else 0)
    holds.popitem()[1].set()
    wolf.finish(processes.popitem()[1])
    assert "Written." in str(model.requests[-1]["messages"][-1])
    assert (statuses(wolf), len(model.requests)) == (["succeeded", "succeeded"], 6)


@pytest.mark.parametrize("ending", ["cancelled", "succeeded"])
def test_a_job_goes_on_when_its_subjob_is_cancelled_or_ended_just_before_a_kill(wolf, model, ending):
    ask_in_a_subjob(model)
    model.script("It waits.", "All done.")
    wolf.run("wolf-job", "run", "delegate", status=3)
    (file,) = wolf.workspace.glob("jobs/*/subjobs/*/run.json")
    if ending == "cancelled":
        wolf.run("wolf-job", "cancel", file.parent.name)
    else:  # What the kill leaves.
        file.write_text(json.dumps(json.loads(file.read_text()) | {"status": ending}))
        next(wolf.workspace.glob("store/approvals/pending/*.json")).unlink()
        wolf.run("wolf-cron", "tick")
    wait_for(lambda: statuses(wolf) == ["succeeded", ending])
    assert f"{file.parent.name} {ending}" in str(model.requests[-1]["messages"][-1])
    assert [message["text"] for message in outbox(wolf)] == ["All done."]


def let_the_question_expire(wolf):
    for file in [*wolf.workspace.glob("store/approvals/pending/*.json"), *wolf.workspace.rglob("run.json")]:
        old = dict.fromkeys(json.loads(file.read_text()).keys() & {"created", "ended"}, "2020-01-01T00:00:00+00:00")
        file.write_text(json.dumps(json.loads(file.read_text()) | old))


@pytest.mark.parametrize("fate", ["expired", "cut short"])
def test_a_job_goes_on_when_its_subjobs_question_is_gone(wolf, model, fate):
    ask_in_a_subjob(model)
    model.script("It waits.", "All done.")
    wolf.run("wolf-job", "run", "delegate", status=3)
    if fate == "expired":
        let_the_question_expire(wolf)
    else:  # What a kill of wolf-tool approve leaves.
        (question,) = wolf.workspace.glob("store/approvals/pending/*.json")
        question.rename(wolf.write(f"store/approvals/claimed/{question.stem}.running.json", ""))
    wolf.run("wolf-cron", "tick")
    wait_for(lambda: statuses(wolf) == ["succeeded", "failed"])
    assert "failed: its approval expired, or was cut short" in str(model.requests[-1]["messages"][-1])


def test_a_conversation_hears_that_its_jobs_question_has_expired(wolf, model):
    model.script(Reply(calls=[call("job_run", task="write it", wait=True)]))
    model.script(Reply(calls=[call("file_write", path="~/a", content="x")]), "Asked.", "It waits.", "It never ran.")
    wolf.run("wolf", "delegate")
    let_the_question_expire(wolf)
    wolf.run("wolf-cron", "tick")
    wait_for(lambda: "It never ran." in wolf.read("brain/conversations/main.jsonl"))
    assert "failed: its approval expired" in str(model.requests[-1]["messages"][-1])


def test_a_subjob_gets_an_answer_that_is_given_before_its_turn_has_ended(wolf, model):
    model.script(delegate("write it"), Reply(calls=[call("file_write", path="~/a", content="x")]))
    model.script(Reply("Asked.", hold=(held := threading.Event())))
    model.default = lambda body: "Written." if "has now run" in str(body["messages"][-1]) else "Noted."
    job = wolf.start("wolf-job", "run", "delegate")
    wait_for(lambda: len(model.requests) == 3)
    approving = wolf.start("wolf-tool", "approve", wolf.run("wolf-tool", "pending").record["id"])
    wait_for((wolf.path / "a").exists)
    wolf.run("wolf-cron", "tick")
    held.set()
    wolf.finish(job, status=None)
    wolf.finish(approving)
    wait_for(lambda: statuses(wolf) == ["succeeded", "succeeded"])
    assert "Written." in str(model.requests[-1]["messages"])
