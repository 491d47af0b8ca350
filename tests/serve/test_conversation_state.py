"""How a conversation, its approvals and its changes stand, as the daemon tells it to any client."""

import json
import threading

from support.daemon import Daemon
from support.home import wait_for
from support.model_server import Failure, Reply, call


def state(daemon, session="main"):
    return daemon.get(f"/api/conversations/{session}")


def outcomes(daemon):
    return [ending["outcome"] for entry in state(daemon)["entries"] for ending in entry.get("endings", [])]


def running(*commands):
    return Reply(calls=[call("shell_exec", command=command) for command in commands])


def answer(daemon, approval, choice):
    """Without waiting for what follows."""
    frames = daemon.frames("POST", f"/api/approvals/{approval}", choice=choice)
    next(frames)
    return frames


def pause_a_turn(daemon, model):
    model.script(Reply(["So far", " so good."], hold=(release := threading.Event())))
    frames = daemon.frames("POST", "/api/turns", message="meanwhile")
    next(record for _, record in frames if record.get("event") == "llm.delta")
    return release


def test_an_answer_counts_when_it_is_given_though_a_turn_is_running(daemon, wolf, model):
    model.script(running("echo x >> yes", "echo x >> no", "echo x >> stopped"), "May I?")
    yes, no, stopped = daemon.turn("do these")["pending"]
    release = pause_a_turn(daemon, model)
    answers = [answer(daemon, yes, "once"), answer(daemon, no, "deny")]
    assert "approved already" in daemon.post(f"/api/approvals/{yes}", 404, choice="deny")["message"]
    assert "denied already" in wolf.run("wolf-tool", "approve", no, status=2).err
    assert outcomes(daemon) == ["queued", "denied", "pending"]
    assert [approval["id"] for approval in daemon.get("/api/approvals")] == [stopped]
    release.set()
    assert [list(frames)[-1][1]["status"] for frames in answers] == ["ok", "ok"]

    pause_a_turn(daemon, model)
    frames = answer(daemon, stopped, "once")
    daemon.post("/api/sessions/main/stop")
    assert list(frames)[-1][1]["code"] == "stopped"
    assert outcomes(daemon) == ["success", "denied", "not_run"]
    assert {path.name: path.read_text() for path in wolf.cwd.iterdir()} == {"yes": "x\n"}
    daemon.turn("and now?")
    assert "stopped before it began" in json.dumps(model.requests[-1])

    daemon.post("/api/sessions/main/branch", target=state(daemon)["entries"][0]["turn_id"])
    assert outcomes(daemon) == ["success", "denied", "not_run"]


def test_a_kill_during_an_approved_command_is_told_to_the_owner_and_the_model(daemon, wolf, model):
    model.script(running("touch half; sleep 60", "touch behind", "touch refused"), "May I?")
    pending = daemon.turn("do these")["pending"]
    streams = [answer(daemon, id, choice) for id, choice in zip(pending, ("once", "once", "deny"), strict=True)]
    wait_for((wolf.cwd / "half").exists)
    assert outcomes(daemon) == ["running", "queued", "denied"]
    assert daemon.http.delete("/api/sessions/main").status_code == 409
    daemon.process.kill()
    daemon.process.wait()
    for stream in streams:
        stream.close()
    wolf.run("wolf", "-s", "main", "what happened?")  # Before any daemon is back.
    told = json.dumps(model.requests[-1])
    assert all(words in told for words in ("may have partly run", "stopped before it began", "was denied"))
    with Daemon(wolf) as again:
        assert outcomes(again) == ["interrupted", "not_run", "denied"]
        assert sum("may have partly run" in record["text"] for record in again.get("/api/inbox")) == 1
    assert [path.name for path in wolf.cwd.iterdir()] == ["half"]


def test_a_failure_after_an_approval_stays_and_only_one_client_carries_on(daemon, wolf, model):
    model.script(running("echo done | tee -a made"), "May I?", Failure(401, "bad key"))
    (approval,) = daemon.turn("make it")["pending"]
    wolf.write("store/checkpoints/checkpoints.db", "damaged " * 50)  # That keeps no approved call from running.
    daemon.post(f"/api/approvals/{approval}", 502, choice="once")
    last = state(daemon)["entries"][-1]
    assert (last["approval"]["outcome"], last["approval"]["failure"]["status"]) == ("success", "failed")
    assert "bad key" in last["approval"]["failure"]["reason"]
    daemon.turn("Carry on.", leaf=last["id"])
    assert "has now run: success" in json.dumps(model.requests[-1])
    assert daemon.turn("Carry on.", 409, leaf=last["id"])["code"] == "conflict"
    daemon.post("/api/sessions/main/undo", 409, leaf=last["id"])
    daemon.post("/api/sessions/main/branch", 409, target=None, leaf=last["id"])
    assert daemon.http.request("DELETE", "/api/sessions/main", json={"leaf": last["id"]}).status_code == 409
    assert (wolf.cwd / "made").read_text() == "done\n"

    log = wolf.files("brain/conversations/main.jsonl")[0]  # As an earlier version wrote it.
    entries = [json.loads(line.replace(f',"pending":"{approval}"', "")) for line in log.read_text().splitlines()]
    log.write_text("".join(json.dumps({k: v for k, v in e.items() if k != "approval"}) + "\n" for e in entries))
    assert outcomes(daemon) == ["success"]


def test_an_undo_takes_back_only_what_was_shown(daemon, wolf, model):
    model.script(Reply(calls=[call("file_write", path=name, content=name) for name in "abc"]), "May I?")
    reply = daemon.turn("write three")
    undo = f"/api/checkpoints/{reply['turn_id']}/undo"

    def approve(number):
        daemon.post(f"/api/approvals/{reply['pending'][number]}", choice="once")
        return state(daemon)["checkpoints"]

    (shown,), (now,) = approve(0), approve(1)
    assert daemon.post(undo, 409, version=shown["version"])["code"] == "conflict"
    assert sorted(path.name for path in wolf.cwd.iterdir()) == ["a", "b"]
    stamp = daemon.get("/api/pulse")["stamp"]
    assert state(daemon) and daemon.get("/api/pulse")["stamp"] == stamp
    (wolf.cwd / "a").write_text("mine")
    assert daemon.post(undo, 409, version=now["version"])["code"] == "collision"
    daemon.post(undo, version=now["version"], force=True)
    daemon.post(undo, 409, version=now["version"])
    assert daemon.get("/api/pulse")["stamp"] != stamp
    late = approve(2)[0]
    assert (late["paths"], late["undone"]) == ([str(wolf.cwd / "c")], False)
    daemon.post(f"/api/checkpoints/{late['turn_id']}/undo")
    assert not list(wolf.cwd.iterdir())


def test_the_folder_the_plan_warnings_and_subjobs(daemon, wolf, model, tmp_path):
    wolf.write("brain/identity/soul.md", "Be kind. " * 9000)
    wolf.run("wolf", "-n", "-s", "shell", "hello")
    steps = [{"text": "Ask", "status": "done"}, {"text": "Compare", "status": "in_progress"}]

    def reply(request):
        if "running as the job" in json.dumps(request["messages"]):
            return Reply(["Endless", "…"], hold=threading.Event())
        if request["messages"][-1]["role"] == "tool":
            return "Started."
        return Reply(calls=[call("plan", steps=steps), call("job_run", task="Compare the quotes", wait=False)])

    model.default = reply
    attachments = [{"name": "quotes.txt", "text": "4,200"}]
    (warning,) = daemon.turn("compare them", cwd=str(tmp_path), attachments=attachments)["warnings"]
    now = state(daemon)
    assert "soul.md" in warning and list(now["warnings"].values()) == [[warning]]
    assert list(state(daemon, "shell")["warnings"].values()) == [[warning]]
    assert (now["folder"], now["plan"]) == (str(tmp_path), ["[x] Ask", "[>] Compare"])
    assert now["entries"][0]["attached"] == ["quotes.txt"]
    wait_for(lambda: [run["status"] for run in daemon.get("/api/subjobs/main")] == ["running"])
    assert daemon.get("/api/subjobs/other") == [] and state(daemon, "other")["folder"] == str(wolf.cwd)
    assert daemon.post("/api/sessions/main/stop")["stopped"]
    wait_for(lambda: not daemon.get("/api/subjobs/main"))

    model.script(Reply(calls=[call("memory_search", query="roof")]), Failure(401, "bad key"))
    daemon.turn("/plan the roof", 502, session="other")
    assert "Change nothing" in state(daemon, "other")["carry_on"] and now["carry_on"] == "Carry on."
