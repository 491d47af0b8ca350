"""A long turn keeps a small prompt and its task; late tools and pauses spare the cache."""

import json
import os
import random
import re
import signal
from datetime import datetime, timedelta

import pytest
from support.model_server import APIS, Failure, Reply, call, stall
from support.records import entries, everything, request, said, tool_names

from wolftools.sessions.incoming import steer
from wolftools.workspace.paths import Workspace

TASK = "Read every part of the ledger in order, and report each sum that does not add up."
ASKS_FOR_SUMMARY = "Write a summary"
UNSIGNED = r', "cache_control": \{.*?\}|, "reasoning_content": " "'  # A marker, and the filler for no thought.
SEEDS = range(int(os.environ.get("WOLF_TEST_SEEDS", "4")))
KILN = "---\nname: kiln\ndescription: The pottery oven\ntriggers: [firing]\n---\nHeat it slowly.\n"
KILN_TOOL = 'def kiln_heat(celsius: int) -> str:\n    """Set a temperature."""\n    return f"at {celsius}"\n'
PAGE = 'from wolftools.api import tool\n\n@tool(effect="read", outside=True)\ndef page():\n    return "STRANGER"\n'


def messages_of(body):
    return body.get("messages") or body["input"]


def wants_summary(body):
    return ASKS_FOR_SUMMARY in everything(messages_of(body)[-1])


def in_days(days):
    return (datetime.now() + timedelta(days)).isoformat()


class Reader:
    """A model that reads one file a step, and keeps in a summary the findings that it can see."""

    def __init__(self, home, steps, size=6000):
        self.texts = [f"part{n}. {'FINDING-' + str(n) if n < 2 else ''} ".ljust(size, "x") for n in range(steps)]
        for number, text in enumerate(self.texts):
            (home.cwd / f"{number}.txt").write_text(text)
        self.read = 0
        self.summary = lambda body: "Found " + " ".join(sorted(set(re.findall(r"FINDING-\d", everything(body)))))

    def __call__(self, body):
        if wants_summary(body):
            return self.summary
        if self.read == len(self.texts):
            return "All read."
        self.read += 1
        return Reply(calls=[call("file_read", path=f"{self.read - 1}.txt")], reasoning=f"thought-{self.read}.")


def test_old_results_leave_in_batches_for_a_summary_and_pointers(wolf, model):
    model.default = Reader(wolf, 24)
    *events, reply = wolf.run("wolf-turn", "--events", TASK).records

    (index,) = [index for index, body in enumerate(model.requests) if wants_summary(body)]
    before, asking, after = model.requests[index - 1 : index + 2]
    assert asking["tools"] == before["tools"] and asking["messages"][: len(before["messages"])] == before["messages"]
    assert len(everything(after)) < len(everything(before)) / 2 and "part0." not in everything(model.requests[-1])
    assert "Found FINDING-0 FINDING-1" in everything(model.requests[-1])
    assert "Found FINDING-0" in wolf.run("cat", reply["snapshot"]).out
    assert "".join(event["data"]["text"] for event in events if event["event"] == "llm.delta") == "All read."

    ref = re.search(r"(\w{8}) file_read 0.txt", everything(after))[1]
    model.script(Reply(calls=[call("call_tool", name="history_read", arguments={"ref": ref})]), "Yes.")
    wolf.run("wolf", "and the first?")
    last, first_again, read_back = model.requests[-3:]
    assert first_again["messages"][: len(last["messages"])] == last["messages"]
    assert said(read_back, "tool")[-1] == model.default.texts[0]


@pytest.mark.parametrize("summary", [Failure(400, "no"), "", Reply(calls=[call("file_read", path="0.txt")])])
def test_without_a_summary_results_stay_while_there_is_room(wolf, server, summary):
    wolf.configure(model="lab/test", providers={"lab": server.provider("openai", context_window=16_000)})
    reader = Reader(wolf, 16, size=3000)
    server.default = lambda body: summary if ASKS_FOR_SUMMARY in everything(body) else reader(body)
    assert wolf.run("wolf", TASK).out == "All read.\n"
    first = next(index for index, body in enumerate(server.requests) if wants_summary(body))
    steps = [body for body in server.requests[first:] if ASKS_FOR_SUMMARY not in everything(body)]
    assert "part0." in everything(steps[0]) and re.search(r"\w{8} file_read \d+.txt", everything(steps[-1]))


def test_an_owner_may_pay_for_a_larger_prompt(wolf, model):
    wolf.configure(context={"budget": 100_000})
    model.default = Reader(wolf, 22)
    wolf.run("wolf", TASK)
    assert len(model.requests) == 23 and "part0." in everything(model.requests[-1])


def test_a_yes_keeps_the_plan_that_it_answered_the_checklist_and_a_steer(wolf, server):
    wolf.configure(model="lab/test", providers={"lab": server.provider("openai", context_window=8000)})
    proposal = "First the ledger. " + "Then the rest. " * 200

    def steered(_):
        assert steer(Workspace(wolf.workspace), "main", "in French")
        return Reply(calls=[call("call_tool", name="plan", arguments={"steps": ["add the sums"]})])

    server.script(proposal, Reply(calls=[call("plan", steps=["an early idea"])]), steered)
    server.default = Reader(wolf, 8, size=4000)
    wolf.run("wolf-turn", stdin=[request(TASK), request("yes")])
    steps = [everything(body) for body in server.requests[1:] if body.get("tools")]
    assert all(TASK in body and proposal in body and 'yes"' in body for body in steps) and "part0." not in steps[-1]
    assert all("in French" in body and r"[\"add the sums\"]" in body for body in steps[2:])


@pytest.mark.parametrize("seed", SEEDS)
def test_go_on_after_any_ending_in_any_window(wolf, server, seed):
    rng, api = random.Random(seed), APIS[seed % len(APIS)]
    window = rng.choice([8000, 12_000, 32_000, 200_000])
    wolf.configure(model="lab/test", providers={"lab": server.provider(api, context_window=window)})
    wolf.configure(tools={"output_characters": 12_000})
    reader = Reader(wolf, rng.randint(18, 24), size=rng.choice([3000, 7000, 11_000]))
    thought_after, problems, ending = {}, [], {}

    def model(body):
        text, messages = everything(body), messages_of(body)
        if TASK not in text or len(text) > window * 4:
            problems.append(f"request {len(server.requests)} lacks the task, or is too long")
        # A summary may be asked for without the newest result, if the window cannot hold them both.
        if reader.read and not wants_summary(body) and reader.texts[reader.read - 1] not in text:
            problems.append(f"request {len(server.requests)} lacks the newest result")
        # A provider signs each thought together with all that came before it.
        plain = [re.sub(UNSIGNED, "", json.dumps(each)) for each in messages]
        whole = [body.get("system"), body["tools"], *plain]
        for thought in set(re.findall(r"thought-\d+\.", text)):
            if whole[: len(thought_after[thought])] != thought_after[thought]:
                problems.append(f"{thought} follows a changed prefix")
        if len(server.requests) == ending.get("at"):
            ending["process"].send_signal(ending["signal"])
            return stall()
        answer = reader(body)
        thought_after.setdefault(getattr(answer, "reasoning", None), whole)
        return answer

    server.default = model
    for message in (TASK, "go on"):
        way, steps = rng.choice([signal.SIGINT, signal.SIGKILL, "cap"]), rng.randint(2, 8)
        wolf.configure(limits={"steps": steps if way == "cap" else 100})
        ending.update(at=way != "cap" and len(server.requests) + steps, signal=way)
        ending["process"] = wolf.start("wolf", message)
        assert wolf.finish(ending["process"], status=None).status != 0
    wolf.configure(limits={"steps": 100})
    assert wolf.run("wolf", "go on").out == "All read.\n"
    assert problems == []
    assert {"FINDING-0", "FINDING-1"} <= set(re.findall(r"FINDING-\d", everything(server.requests[-1])))


def test_a_late_tool_leaves_the_cache_warm_and_is_known_by_its_own_name(wolf, model):
    wolf.write("skills/kiln/SKILL.md", KILN)
    wolf.write("skills/kiln/plugin/main.py", KILN_TOOL)
    heat = call("call_tool", name="kiln_heat", arguments={"celsius": 90})
    model.script(
        "Hello.", Reply(calls=[heat]), "Asked.", Reply(calls=[call("load_capability", name="reminders"), heat])
    )
    wolf.run("wolf", "hello")
    waiting = wolf.run("wolf", "--json", "start the firing", status=3).record
    *events, reply = wolf.run("wolf-turn", "--events", "--allow", "kiln_heat", "another firing").records

    assert waiting["tool_calls"] == [{"name": "kiln_heat", "arguments": {"celsius": 90}, "outcome": "denied"}]
    assert reply["tool_calls"][1] == {"name": "kiln_heat", "arguments": {"celsius": 90}, "outcome": "success"}
    assert [e["data"]["tool"] for e in events if e["event"] == "tool.started"] == ["load_capability", "kiln_heat"]
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert after["tools"] == before["tools"] and after["messages"][: len(before["messages"])] == before["messages"]
    last = model.requests[-1]
    assert everything(last).count("Set a temperature") == 1 and '"name":"reminder_add"' in said(last, "tool")[1]
    called = {made["function"]["name"] for message in last["messages"] for made in message.get("tool_calls", [])}
    assert called <= set(tool_names(last))


def test_a_pause_clears_a_finished_turn_but_not_an_unfinished_one(wolf, model):
    model.default = Reader(wolf, 6)
    wolf.configure(limits={"steps": 5})
    wolf.run("wolf", TASK, status=3)
    assert "part0." in everything(wolf.run("wolf-context", "--now", in_days(18), "go on").record["messages"])
    wolf.run("wolf", "go on")
    assert "part0." in everything(wolf.run("wolf-context", "--now", in_days(0.1), "and?").record["messages"])

    wolf.run("wolf", "--now", in_days(18), "what time is it?")
    wolf.run("wolf", "--now", in_days(18), "thanks")

    cleared, next_one = model.requests[-2:]
    assert len(everything(cleared)) < 3000 * 4 and TASK in said(cleared, "user") and "All read." in everything(cleared)
    assert re.search(r"\w{8} file_read 0.txt", everything(cleared))
    assert next_one["messages"][: len(cleared["messages"])] == cleared["messages"]


def test_after_a_pause_a_long_history_gives_way_to_its_summary(wolf, model):
    model.default = lambda body: "They talked of roofs." if wants_summary(body) else f"{len(model.requests)} " * 3000
    wolf.run("wolf-turn", stdin=[request(f"{TASK} {number}") for number in range(6)])
    wolf.run("wolf", "--now", in_days(1), "--budget", "0", "hello")
    assert "They talked of roofs." in everything(model.requests[-1]) and len(said(model.requests[-1], "assistant")) == 1


def test_a_pause_ends_the_taint_and_following_the_pointer_brings_it_back(wolf, model):
    wolf.write("tools/page.py", PAGE)
    model.script(Reply(calls=[call("page")]), "It says STRANGER.", "STRANGER again.")
    first, _ = wolf.run("wolf-turn", stdin=[request("read the page"), request("once more")]).records
    model.script("Hello.", Reply(calls=[call("history_read", ref=first["turn_id"])]))

    assert not wolf.run("wolf", "--json", "--now", in_days(1), "hello").record["outside"]
    assert "STRANGER" not in everything(model.requests[-1]) and "read the page" in said(model.requests[-1], "user")
    assert first["turn_id"] in everything(model.requests[-1])
    assert wolf.run("wolf", "--json", "--now", in_days(1), "what was it?").record["outside"]
    assert "It says STRANGER." in said(model.requests[-1], "tool")[-1]


def test_after_a_pause_a_tainted_turn_says_what_was_done_by_name_alone(wolf, model):
    wolf.write("tools/page.py", PAGE)
    saving = call("memory_update", file="memory", new="STRANGER")
    model.script(Reply(calls=[call("page"), call("obey_STRANGER")]), "Read.", Reply(calls=[saving]), "Asked.", "Saved.")
    wolf.run("wolf-turn", "read the page")
    wolf.run("wolf-turn", "keep it", status=3)
    wolf.run("wolf-tool", "approve", wolf.run("wolf-tool", "pending").record["id"])

    context = wolf.run("wolf-context", "--now", in_days(1), "hello").record
    sent = everything(context["messages"])
    for name in ("page", "memory_update"):
        assert f"You answered this at the time. Tools that succeeded in it include: {name}." in sent
    assert "STRANGER" not in sent and not context["tainted"]


def test_a_summary_keeps_its_taint_and_vouches_for_no_address(wolf, server):
    wolf.configure(model="lab/test", providers={"lab": server.provider("openai", context_window=8000)})
    wolf.write("tools/page.py", PAGE)
    address = f"{wolf.closed_url}/made-up"
    server.script(Reply(calls=[call("page")]))
    server.default = reader = Reader(wolf, 6)
    reader.summary = f"Next, see {address} for more."
    wolf.run("wolf", TASK)
    server.script(Reply(calls=[call("web_fetch", url=address)]), "Waiting.")
    reply = wolf.run("wolf", "--json", "go on", status=3).record

    assert "STRANGER" not in everything(server.requests[-1]) and address in "".join(said(server.requests[-1], "user"))
    assert "outside" in wolf.run("wolf-tool", "pending").record["reason"] and reply["outside"]
    assert all(entry["outside"] for entry in entries(wolf) if entry["kind"] == "compaction")
