"""The one table of slash commands, through the HTTP API, wolf and the chat."""

import json
import threading

import pytest
from support.chat import ChatTerminal, last_said
from support.daemon import Daemon
from support.home import REPOSITORY, wait_for
from support.model_server import Reply, call

from wolftools.agent.commands import COMMANDS

GUEST = {"guest": True, "scope": {"channel": "web"}}


@pytest.fixture
def daemon(wolf, model):
    with Daemon(wolf) as daemon:
        yield daemon


def history(model):
    return json.dumps(model.requests[-1]["messages"][1:-1])


def test_a_posted_command_runs_and_answers_in_the_shape_of_a_reply(daemon, model):
    turn = daemon.turn("alpha", meta={"n": 1})
    reply = daemon.turn("/new", meta={"n": 2})
    assert reply.keys() == turn.keys() | {"command"}
    assert (reply["command"], reply["status"], reply["meta"], len(model.requests)) == ("new", "ok", {"n": 2}, 1)
    daemon.turn("beta")
    assert history(model) == "[]"
    assert "●  2  beta → ok" in daemon.turn("/branch")["text"]
    assert daemon.turn("/new roof")["session"] == "roof"
    assert "no turn to undo" in daemon.turn("/undo", 400, session="roof")["message"]
    assert '"model"' in daemon.turn("/model lab/other", 400)["message"]
    for name in COMMANDS.keys() - {"steer", "job-workspace", "new", "retry", "plan", "compact"}:
        assert daemon.turn(f"/{name}")["command"] == name
    assert len(model.requests) == 2


def test_literal_and_outside_text_and_macros_reach_the_model(daemon, wolf, model):
    attached = {"attachments": [{"name": "n", "text": "t"}]}
    for message, fields in [
        ("/new", {"literal": True}),
        ("/new", {"outside": True}),
        ("/new", attached),
        (" /new", {}),
    ]:
        assert "command" not in daemon.turn(message, **fields)
        assert "/new" in last_said(model.requests[-1])
    wolf.write("prompts/undo.md", "Say how to undo it.")
    daemon.turn("/undo")
    assert last_said(model.requests[-1]).endswith("Say how to undo it.")
    assert {row["name"] for row in daemon.get("/api/commands")} == COMMANDS.keys() - {"undo"}


def test_a_guest_gets_only_the_commands_of_its_own_session(daemon, wolf, model):
    wolf.write("prompts/undo.md", "The owner's macro.")
    daemon.turn("the owner's words")
    daemon.turn("a guest's words", **GUEST)
    listed = [word[1:] for word in daemon.turn("/help", **GUEST)["text"].split() if word.startswith("/")]
    assert listed == ["new", "undo", "stop", "steer", "help"]
    for name in COMMANDS.keys() - listed:
        assert daemon.turn(f"/{name}", **GUEST)["text"].startswith("Only my owner")
    assert "undone" in daemon.turn("/undo", session="main", **GUEST)["text"]
    assert daemon.turn("/new main", **GUEST)["session"].startswith("guest:")
    daemon.turn("again")
    assert "the owner's words" in history(model) and len(model.requests) == 3


@pytest.mark.parametrize("command", ["/undo", "/retry", "/new"])
def test_a_turn_takes_its_approval_off_the_branch_and_brings_it_back(wolf, model, command):
    model.script(Reply(calls=[call("shell_exec", command="touch made")]))
    asked = wolf.run("wolf-turn", "make it", status=None).record
    (approval,) = asked["pending"]
    wolf.run("wolf", "meanwhile")
    wolf.run("wolf", "/undo")
    assert wolf.run("wolf-tool", "pending").record["id"] == approval

    wolf.run("wolf", command)
    assert not wolf.run("wolf-tool", "pending").records
    assert "withdrawn" in wolf.run("wolf-tool", "approve", approval, status=2).err
    assert not (wolf.cwd / "made").exists()

    wolf.run("wolf", f"/branch {asked['turn_id']}")
    wolf.run("wolf-tool", "approve", approval)
    assert (wolf.cwd / "made").exists()


def test_a_script_that_starts_each_turn_afresh_keeps_its_approvals(wolf, model):
    model.script(Reply(calls=[call("shell_exec", command="touch made")]))
    (approval,) = wolf.run("wolf-turn", "make it", status=None).record["pending"]
    wolf.run("wolf", "--new", "another")
    wolf.run("wolf", "/undo")
    assert wolf.run("wolf-tool", "pending").record["id"] == approval


def test_stop_and_steer_overtake_the_running_turn(daemon, wolf, model):
    assert daemon.turn("/stop")["text"] == "Nothing is running."
    model.script(Reply("thinking", hold=threading.Event()))
    running = wolf.start("wolf", "-n", "--json", "take your time")
    wait_for(lambda: model.requests)
    assert daemon.turn("/undo", 409)["code"] == "busy"
    assert daemon.turn("/steer hurry")["command"] == "steer" and wolf.files("store/inbox/*/*.json")
    daemon.turn("/stop")
    assert wolf.finish(running, status=1).record["status"] == "stopped"
    assert daemon.turn("/steer /new")["text"] == "ok" and last_said(model.requests[-1]).endswith("/new")


def test_the_chat_stops_a_turn_with_a_command_and_lets_a_macro_keep_its_name(wolf, model):
    wolf.write("brain/identity/user.md", "# User\n\nThe owner keeps bees.\n")
    wolf.write("prompts/steer.md", "Name a breed of cattle.")
    wolf.write("prompts/new.md", "Say what is new.")
    model.script(Reply("thinking", hold=threading.Event()))
    chat = ChatTerminal(wolf)
    chat.enter("take your time", "thinking")
    wait_for(lambda: model.requests)
    chat.enter("/stop", "tokens in")
    chat.enter("/undo", "undone")
    chat.turn("/steer")
    assert last_said(model.requests[-1]).endswith("Name a breed of cattle.")
    chat.turn("/new")
    assert last_said(model.requests[-1]).endswith("Say what is new.")


def test_wolf_runs_a_command_only_when_it_is_typed_as_arguments(wolf, model):
    wolf.run("wolf", "alpha")
    assert "undone" in wolf.run("wolf", "/undo").out and len(model.requests) == 1
    assert "--session" in wolf.run("wolf", "/new roof", status=2).err
    for arguments, piped in [
        (["--", "/undo"], None),
        (["--raw", "/undo"], None),
        (["--lines"], "/undo\n"),
        ([], "/undo"),
    ]:
        assert wolf.run("wolf", *arguments, stdin=piped).out == "ok\n"
        assert last_said(model.requests[-1]).endswith("/undo")
    assert [len(request["messages"]) for request in model.requests] == [2, 2, 4, 6, 8]


def test_the_manual_names_every_command_and_those_of_guests():
    page = (REPOSITORY / "man/man7/wolf-commands.7").read_text()
    for name, row in COMMANDS.items():
        entry = page.partition(f".It Ic /{name}")[2].partition("\n")
        assert entry[1] and ("guests too" in entry[0]) == row.guests
