"""Parents, subjobs, a job's branch, and the waking of a conversation."""

import json
from pathlib import Path

from faults.scenarios import scenario, succeeded
from support.home import wait_for
from support.model_server import call

KILLS = ("killed_at_a_random_instant", "killed_between_two_writes")


def _runs(home, name):
    return home.run("wolf-job", "list", "--name", name).records


def _come_to_rest(home, name):
    wait_for(lambda: all(run["status"] != "running" for run in _runs(home, name)))


def _trusted_repository(home, name):
    root = home.cwd / f"repository-{name}"
    commit = "git -c user.name=P -c user.email=p@example.org commit -qm Start"
    home.sh(f"git init -q {root} && cd {root} && echo a >a && git add a && {commit} && echo mine >>a")
    home.run("wolf-project", "trust", str(root))
    return root


@scenario(writes=200, only=KILLS)
def subjobs(world, rng):
    home, name, asked = world.home, world.token(), world.token()
    errands = [f"errand {world.token()} now" for _ in range(2)]
    world.calls[asked] = [call("job_run", task=errand) for errand in errands]
    yield f"wolf-job run -n --name {name} --allow shell_exec 'share out {asked}'"
    _come_to_rest(home, name)
    for run in _runs(home, name):
        if run["status"] != "succeeded":
            assert home.run("wolf-job", "resume", run["run_id"]).record["status"] == "succeeded"
    tasks = [run["task"] for run in _runs(home, name)]
    assert len(tasks) == len(set(tasks)), "a subjob was started twice"
    world.calls.pop(asked, None)


@scenario(writes=160, only=KILLS)
def branch(world, rng):
    home, name, asked = world.home, world.token(), world.token()
    root = _trusted_repository(home, name)
    index = (root / ".git/index").read_bytes()
    world.calls[asked] = [call("file_write", path="b", content="the job's")]
    yield f"wolf-job run -n --name {name} --in {root} --until true --allow 'shell_exec(true)' 'write {asked}'"
    _come_to_rest(home, name)
    for run in _runs(home, name):
        if run["status"] != "succeeded":
            run = home.run("wolf-job", "resume", run["run_id"]).record
        branches = home.run("git", "-C", str(root), "branch", "--list", "wolf-job/*").out.split()
        assert branches == ([run["branch"]] if run["branch"] else []), "a branch is lost, or was made twice"
    assert ((root / "a").read_text(), (root / ".git/index").read_bytes()) == ("a\nmine\n", index)
    assert not (root / "b").exists()
    home.run("git", "-C", str(root), "fsck", "--no-dangling")
    world.calls.pop(asked, None)


@scenario(writes=40, only=KILLS)
def waking(world, rng):
    """A job has ended, and the process that wakes its conversation is struck."""
    home, session, result, answer = world.home, world.token(), world.token(), world.token()
    world.replies[:] = [result]
    run_id = home.run("wolf-job", "run", "-n", "think").record["run_id"]
    group = {"version": 1, "session": session, "turn_id": None, "cwd": str(home.cwd), "scope": {}, "allow": []}
    file = home.write(f"store/awaited/{session}.json", json.dumps(group | {"runs": [run_id]}))
    world.replies[:] = [answer] * 3
    runs = yield f"wolf-job wake {session}"
    assert not (succeeded(runs) and file.exists())
    home.run("wolf-job", "wake", session)
    home.run("wolf-send", "--flush")
    world.replies.clear()
    log = home.read(f"brain/conversations/{session}.jsonl")
    assert log.count("<attachment name=") == 1, "the result was lost, or given twice"
    assert 1 <= world.counts()[f"sent-{answer}"] <= 2, "the reply was lost, or repeated with no crash to blame"
    assert not file.exists()


@scenario(writes=330, only=(*KILLS, "out_of_space_from_some_write_on"))
def patch(world, rng):
    """A subjob's branch goes with its parent's copy, so its `changes.patch` is all that is left of its work."""
    home, name, asked, passed_on = world.home, world.token(), world.token(), world.token()
    root = _trusted_repository(home, name)
    world.calls[asked] = [call("job_run", task=f"write {passed_on}", **{"in": "."})]
    world.calls[passed_on] = [call("file_write", path="b", content="the subjob's\n")]
    yield f"wolf-job run -n --name {name} --in {root} 'hand on {asked}'"
    _come_to_rest(home, name)
    for run in _runs(home, name):
        if run["status"] != "succeeded" and not run["parent_run_id"]:
            assert home.run("wolf-job", "resume", run["run_id"]).record["status"] == "succeeded"
    parent, *subjobs = _runs(home, name) or [None]
    for subjob in subjobs:
        file = Path(subjob["path"], "changes.patch")
        assert file.exists() or not subjob["branch"], "a subjob's work is lost"
        if file.exists():
            home.run("git", "-C", str(root), "apply", "--check", str(file))
            assert str(file) in parent["report"], "the owner is not told of a subjob's work"
        for written in home.files(f"jobs/copies/{subjob['run_id']}/**/b"):
            assert subjob["run_id"] in parent["report"], f"the owner is not told of {written}"
    for token in (asked, passed_on):
        world.calls.pop(token, None)
