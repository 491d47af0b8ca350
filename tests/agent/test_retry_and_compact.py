"""/retry and /compact."""

import json
import threading

from support.chat import ChatTerminal
from support.daemon import Daemon
from support.home import wait_for
from support.model_server import Failure, Reply
from support.records import said

from wolftools.records.plans import PLAN_ONLY


def prompt(model):
    return json.dumps(model.requests[-1]["messages"])


def test_retry_asks_again_with_the_attachment_and_the_taint(wolf, model):
    model.script("Earlier answer", "First try", "Second try")
    wolf.run("wolf", "Earlier question")
    attachments = [{"name": "quote.txt", "text": "Slate is 40"}]
    wolf.run(
        "wolf-turn",
        stdin={"wolf": 1, "type": "request", "message": "Cost?", "attachments": attachments, "outside": True},
    )
    reply = wolf.run("wolf", "--json", "/retry").record
    assert (reply["text"], reply["outside"]) == ("Second try", True)
    roles = [message["role"] for message in model.requests[-1]["messages"]]
    assert roles == ["system", "user", "assistant", "user"] and "Earlier answer" in prompt(model)
    assert prompt(model).count("<attachment") == 1 and "Slate is 40" in prompt(model)


def test_retry_after_a_failure_sends_the_message_that_failed(wolf, model):
    assert "no message" in wolf.run("wolf", "/retry", status=2).err
    model.script("Kept answer", Failure(400), "At last")
    wolf.run("wolf", "Kept question")
    wolf.run("wolf", "Lost question", status=1)
    assert wolf.run("wolf", "/retry").out == "At last\n"
    assert "Kept answer" in prompt(model) and "Lost question" in json.dumps(model.requests[-1]["messages"][-1])


def test_compact_changes_nothing_on_failure_and_can_be_undone(wolf, model):
    model.script("A long answer", Failure(400, "not now"), "They chose slate.")
    wolf.run("wolf", "Which roof?")
    with Daemon(wolf) as daemon:
        chat = ChatTerminal(wolf, "--attach", daemon.url)
        chat.enter("/compact", "not now")
        chat.enter("/compact", "They chose slate.", "/undo brings")
        chat.leave()

    def history():
        return json.dumps(wolf.run("wolf-context", "next").record["messages"][:-1])

    assert "They chose slate." in history() and "A long answer" not in history()
    wolf.run("wolf", "/undo")
    assert "They chose slate." not in history() and "A long answer" in history()


def test_retry_keeps_what_was_said_to_the_running_turn_and_stays_a_plan(wolf, model):
    (wolf.cwd / "quote.txt").write_text("Slate is 40")
    model.script(Reply("First try", hold=(held := threading.Event())), "Steered", "Second try")
    turn = wolf.start("wolf", "--plan", "-f", "quote.txt", "Mend the roof")
    wait_for(lambda: model.requests)
    wolf.run("wolf", "/steer only the north side")
    held.set()
    wolf.finish(turn)
    assert not wolf.run("wolf", "--json", "/retry").record["outside"]
    (asked,) = said(model.requests[-1], "user")
    assert "Slate is 40" in asked and asked.endswith(f"Mend the roof\n\nonly the north side\n\n{PLAN_ONLY}")


def test_retry_finds_the_start_of_a_long_turn_and_keeps_a_steers_taint(wolf, model):
    model.script("No JSON", '{"cost": 40}', "Second try")
    wolf.run("wolf", "--schema", "cost int", "Cost?")
    *lines, end = map(json.loads, wolf.read("brain/conversations/main.jsonl").splitlines())
    for number in range(1000):
        lines.append(lines[-1] | {"id": f"step{number}", "parentId": lines[-1]["id"]})
    steer = {"id": "steer", "parentId": "step999", "message": {"role": "user", "content": "In euros"}, "outside": True}
    lines += [lines[-1] | steer, end | {"parentId": "steer"}]
    wolf.write("brain/conversations/main.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    assert wolf.run("wolf", "--json", "/retry").record["outside"]
    (asked,) = said(model.requests[-1], "user")
    assert asked.endswith("Cost?\n\nIn euros")
