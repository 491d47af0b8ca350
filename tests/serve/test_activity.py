"""Snapshots, memory, usage and webhooks."""

import json

import pytest
from support.home import wait_for
from support.scheduling import HEARTBEAT


def test_snapshots_are_listed_opened_and_compared(daemon):
    first, second = (daemon.turn(message)["turn_id"] for message in ("apples", "pears"))
    other = daemon.turn("plums", session="other")["turn_id"]
    assert [snapshot["turn_id"] for snapshot in daemon.get("/api/snapshots", session="main")] == [second, first]
    assert daemon.get("/api/snapshots/last")["turn_id"] == other
    assert daemon.get(f"/api/snapshots/{first}")["message"] == "apples"
    assert "+pears" in daemon.get(f"/api/snapshots/{second}/diff", **{"from": first})["text"].split("\n")
    (usage,) = daemon.get("/api/usage", by="model")
    assert (usage["model"], usage["calls"]) == ("lab/test", 3)


def test_limit_shortens_any_list(daemon, wolf):
    for name in ("apples", "pears"):
        daemon.turn(name, session=name)
        wolf.run("wolf-send", name)
    wolf.write(HEARTBEAT, "## Daily (08:00)\nrun: true\n")
    for route in ("sessions", "inbox", "schedule", "commands", "settings", "files"):
        whole = daemon.get(f"/api/{route}")
        assert len(whole) > 1 and daemon.get(f"/api/{route}", limit=1) == whole[:1], route


def test_memory_is_searched_and_a_change_is_undone_once(shared):
    note = shared.home.run("wolf-memory", "add", "The roofer comes on Friday").record
    assert [match["source"] for match in shared.get("/api/search", q="when is the roofer due?")] == [note["path"]]
    (change,) = shared.get("/api/changes")
    assert shared.get("/api/changes/last/undo")["undoes"] == change["id"]
    assert shared.post(f"/api/changes/{change['id']}/undo")["undoes"] == change["id"]
    shared.post(f"/api/changes/{change['id']}/undo", 409)
    assert shared.get("/api/search", q="roofer") == []


def test_a_webhook_runs_its_workflow_once_and_taints_the_turn(daemon, wolf, model):
    wolf.write(
        "workflows/mail.py", "# on: webhook.mail\ndef run(event, context):\n    context.ask(event.data['subject'])\n"
    )
    sent = [
        daemon.http.post("/api/webhooks/mail", json={"subject": "Invoice 7"}, headers={"Idempotency-Key": "7"})
        for _ in range(2)
    ]
    assert [response.status_code for response in sent] == [202, 200]
    (run,) = wait_for(lambda: [run for run in daemon.get("/api/runs") if run["ended"]], 100)
    assert (run["status"], run["trigger"]["outside"], len(run["steps"])) == ("ok", True, 1)
    assert "Invoice 7" in json.dumps(model.requests)
    assert daemon.get("/api/snapshots/last")["tainted"]


def test_a_webhook_takes_plain_text_but_not_broken_json(shared):
    assert shared.http.post("/api/webhooks/ping", content="disk full").json()["data"] == {"text": "disk full"}
    assert shared.http.post("/api/webhooks/ping", content='{"a":').status_code == 400
    shared.post("/api/webhooks/two words", 400)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        *((path, 400) for path in ("usage?by=colour", "usage?since=soon", "jobs?limit=-1", "snapshots/last/diff")),
        ("checkpoints?limit=0", 400),
        *((path, 404) for path in ("snapshots/last", "jobs/nothing", "turns/nothing")),
    ],
)
def test_a_bad_question_gets_an_error_record(shared, path, status):
    assert shared.get(f"/api/{path}", status)["type"] == "error"
