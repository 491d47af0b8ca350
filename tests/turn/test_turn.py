"""The loop of model and tools, and what it leaves on disk."""

import json
import signal
import threading

import pytest
from support.home import wait_for
from support.model_server import APIS, Failure, Reply, call, stall
from support.records import entries, everything, request, said
from support.screen import shown
from support.terminal import Terminal

MEMORY = ("hippocampus/episodes/*", "hippocampus/notes/*", "motor/tasks/*", "basalganglia/*", "conversations/*")
LABEL = {"type": "object", "properties": {"label": {"enum": ["bug", "idea"]}}, "required": ["label"]}


def memory_of(wolf):
    return [wolf.read(f"brain/{pattern}") for pattern in MEMORY]


@pytest.fixture
def schema(wolf):
    (wolf.cwd / "label.json").write_text(json.dumps(LABEL))
    return "--schema=label.json"


@pytest.mark.parametrize("api", APIS)
def test_a_turn_with_a_tool_leaves_every_file(wolf, server, api):
    wolf.configure(model="lab/test", providers={"lab": server.provider(api)})
    (wolf.cwd / "kiln.log").write_text("fired at dawn\n")
    server.script(
        Reply("Looking.", [call("file_read", path="kiln.log")], usage=(100, 5, 0)), Reply("At dawn.", usage=(120, 7, 0))
    )

    reply = wolf.sh("wolf-context 'when was the kiln lit?' | wolf-turn").record

    assert (reply["status"], reply["text"], reply["model"]) == ("ok", "At dawn.", "lab/test")
    assert reply["tool_calls"] == [{"name": "file_read", "arguments": {"path": "kiln.log"}, "outcome": "success"}]
    assert (reply["usage"]["input"], reply["usage"]["output"]) == (220, 12)
    assert "fired at dawn" in everything(server.requests[1])
    episode, _, task, feedback, _ = memory_of(wolf)
    assert "- **User:** when was the kiln lit?" in episode and "- **Response:** At dawn." in episode
    assert "- **Status:** SUCCEEDED" in task and "| file_read | success" in feedback
    assert "turn.completed" in wolf.read("brain/corpus/*")
    assert [e["message"]["role"] for e in entries(wolf) if e["kind"] == "message"] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]


def test_dry_run_prints_the_exact_body_and_sends_nothing(wolf, model):
    context = wolf.run("wolf-context", "héllo").record
    body = wolf.run("wolf-turn", "--dry-run", stdin=context).out
    assert model.requests == [] and memory_of(wolf) == [""] * 5
    wolf.run("wolf-turn", stdin=context)
    assert body.encode() == model.raw_requests[0] + b"\n"


def test_events_come_as_records_before_the_reply(wolf, model):
    model.script(Reply(calls=[call("file_read", path=".")]), Reply(["Emp", "ty."]))
    *events, reply = wolf.run("wolf-turn", "--events", stdin=request("look", meta=5)).records
    names = [event["event"] for event in events]
    assert all({"id", "time", "data"} <= set(event) and event["meta"] == 5 for event in events)
    assert (names[0], names[-1], reply["type"]) == ("turn.started", "turn.completed", "reply")
    assert names.index("tool.started") < names.index("tool.completed") < names.index("llm.delta")
    assert "".join(event["data"]["text"] for event in events if event["event"] == "llm.delta") == "Empty."


def test_a_recorded_turn_runs_again_only_as_a_replay(wolf, model):
    append = call("shell_exec", command="echo x >> count; echo counted")
    model.script(
        Reply(calls=[append]), "first", Reply(calls=[append, call("shell_exec", command="touch new")]), "second"
    )
    context = wolf.run("wolf-context", "count").record
    wolf.run("wolf-turn", "--allow", "shell_exec", stdin=context)
    before = memory_of(wolf)

    assert "--no-record" in wolf.run("wolf-turn", stdin=context, status=2).err
    replay = wolf.run("wolf-turn", "--no-record", "--allow", "shell_exec", "--model", "lab/other", stdin=context).record

    assert (replay["text"], replay["model"]) == ("second", "lab/other")
    assert model.requests[2]["messages"] == model.requests[0]["messages"]
    assert said(model.requests[3], "tool")[0] == said(model.requests[1], "tool")[0]
    assert (wolf.cwd / "count").read_text() == "x\n" and not (wolf.cwd / "new").exists()
    assert memory_of(wolf) == before


def test_five_hundred_lines_become_checked_json_and_leave_memory_alone(wolf, model, schema):
    model.default = lambda body: json.dumps({"label": "bug" if "crash" in said(body, "user")[0] else "idea"})
    lines = "".join(f"{'crash' if number % 3 else 'wish'} {number}\n" for number in range(500))
    done = wolf.run("wolf", "--bare", "--lines", schema, stdin=lines)
    assert done.records == [{"label": "bug" if number % 3 else "idea"} for number in range(500)]
    assert memory_of(wolf) == [""] * 5


def test_a_reply_that_misses_the_schema_is_sent_back(wolf, model, schema):
    model.script("a bug, I think", '{"label": "fault"}', '```json\n{"label": "bug"}\n```')
    assert wolf.run("wolf-turn", "--bare", schema, "crash").record["data"] == {"label": "bug"}
    assert "label" in said(model.requests[2], "user")[-1]
    model.default = "no"
    assert wolf.run("wolf-turn", "--bare", schema, "crash", status=1).record["code"] == "schema"


def test_a_property_that_no_part_of_the_schema_names_fails_it(wolf, model):
    (wolf.cwd / "closed.json").write_text(json.dumps({"allOf": [LABEL], "unevaluatedProperties": False}))
    model.script('{"label": "bug"}')
    model.default = '{"label": "bug", "mood": "grim"}'
    assert wolf.run("wolf-turn", "--bare", "--schema=closed.json", "crash").record["data"] == {"label": "bug"}
    failed = wolf.run("wolf-turn", "--bare", "--schema=closed.json", "crash", status=1)
    assert failed.record["code"] == "schema" and "mood" in failed.err


@pytest.mark.parametrize("script", ["wolf-turn --bare hi", "wolf-context hi | jq -c '.tools = []' | wolf-turn"])
def test_a_tool_that_was_not_offered_does_not_run(wolf, model, script):
    model.script(Reply(calls=[call("shell_exec", command="touch made")]))
    assert wolf.sh(f"{script} --allow shell_exec").record["tool_calls"][0]["outcome"] == "failed"
    assert not (wolf.cwd / "made").exists()


def test_one_failing_call_repeated_stops_the_turn(wolf, model):
    model.default = Reply(calls=[call("file_read", path="missing")])
    done = wolf.run("wolf-turn", "go", status=3)
    assert (done.record["status"], len(model.requests)) == ("limit", 3)
    assert "repeated a failing call" in done.err


def test_steps_and_time_are_limited(wolf, model):
    wolf.configure(limits={"steps": 4})
    model.default = Reply(calls=[call("file_read", path=".")])
    assert wolf.run("wolf-turn", "go", status=3).record["code"] == "step_limit"
    assert len(model.requests) == 4
    wolf.configure(limits={"turn_seconds": 0.5})
    model.default = stall()
    assert wolf.run("wolf-turn", "go", status=3).record["code"] == "time_limit"


def test_a_reply_cut_off_by_the_model_is_not_called_finished(wolf, model):
    model.script(Reply("half a th", finish="length"))
    reply = wolf.run("wolf-turn", "go", status=3).record
    assert (reply["status"], reply["text"]) == ("limit", "half a th")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_what_happened_and_ends_the_batch(wolf, model, number):
    model.script(Reply(["The first half", " never comes"], hold=threading.Event()))
    (wolf.cwd / "lines").write_text("tell me\nand more\n")
    with open(wolf.cwd / "lines") as lines:
        process = wolf.start("wolf-turn", "--events", "--lines", stdin=lines, bufsize=0)
    while b"llm.delta" not in process.stdout.readline():
        pass
    process.send_signal(number)

    reply = wolf.finish(process, status=1).records[-1]

    assert (reply["status"], reply["text"], len(model.requests)) == ("stopped", "The first half", 1)
    charged = wolf.run("wolf-usage").record
    assert charged["input"] and reply["usage"] == {name: charged[name] for name in reply["usage"]}
    assert reply["usage"]["cost"] is None and entries(wolf, "main")[-1]["usage"] == reply["usage"]
    wolf.run("wolf", "go on")
    assert said(model.requests[1], "assistant") == ["The first half"]


def test_a_reply_costs_what_its_broken_attempts_were_charged_too(wolf, model):
    wolf.configure(providers={"lab": model.provider("openai", price={"input": 3, "output": 15})})
    model.script(Reply("Half", cut=True), "Whole.")
    usage, charged = wolf.run("wolf-turn", "go").record["usage"], wolf.run("wolf-usage").record
    assert charged["calls"] == 2 and usage == pytest.approx({name: charged[name] for name in usage})


def test_a_running_tool_can_be_stopped_from_another_shell(wolf, model):
    model.script(
        Reply(calls=[call("shell_exec", command="touch began; sleep 600"), call("shell_exec", command="touch next")])
    )
    process = wolf.start("wolf-turn", "--allow", "shell_exec", "go")
    wait_for((wolf.cwd / "began").exists)
    assert wolf.run("wolf-session", "stop").record["stopped"]
    assert wolf.finish(process, status=1).record["status"] == "stopped"
    assert "- **Status:** STOPPED" in wolf.read("brain/motor/tasks/*") and not (wolf.cwd / "next").exists()
    assert not wolf.run("wolf-session", "stop").record["stopped"]
    assert wolf.run("wolf", "again").out == "ok\n"


def test_a_message_that_the_provider_refuses_does_not_spoil_the_session(wolf, model):
    wolf.run("wolf", "first")
    context = wolf.run("wolf-context", "poison").record
    model.script(Failure(400, "unacceptable"))
    assert "unacceptable" in wolf.run("wolf-turn", stdin=context, status=1).record["message"]

    assert "poison" not in everything(wolf.run("wolf-context", "next").record["messages"])
    assert "poison" in everything(entries(wolf, "main", "--all"))
    assert wolf.run("wolf-turn", stdin=context).record["status"] == "ok"


def test_a_prompt_that_is_too_long_shrinks_and_the_session_goes_on(wolf, model):
    model.default = "word " * 800
    wolf.run("wolf-turn", stdin=[request(f"question {number}") for number in range(8)])
    refusal = Failure(400, {"error": {"code": "context_length_exceeded", "message": "maximum context length"}})
    model.default = lambda body: refusal if len(json.dumps(body)) > 16_000 else "short"

    reply = wolf.run("wolf-turn", "and now?").record
    asked = len(model.requests)
    wolf.run("wolf", "and then?")

    assert reply["text"] == "short" and "during the turn" in wolf.run("cat", reply["snapshot"]).out
    assert len(model.requests) == asked + 1


def test_a_terminal_sees_the_reply_as_it_streams(wolf, model):
    release = threading.Event()
    model.script(Reply(["Early \x1b]0;title\x07", "and late"], hold=release))
    terminal = Terminal(wolf, "wolf", "hello")
    terminal.expect("Early")
    release.set()
    assert terminal.finish() == 0
    assert shown(terminal) == ["Early \\x1b]0;title\\x07and late"]


def test_approval_is_asked_on_the_terminal_inside_a_pipeline(wolf, model):
    model.script(Reply(calls=[call("shell_exec", command="touch made")]), "done")
    terminal = Terminal(wolf, "bash", "-c", "wolf-context make it | wolf-turn | jq -r .status")
    terminal.expect("touch made")
    terminal.expect("Allow?")
    terminal.send("y\n")
    terminal.expect("ok")
    assert terminal.finish() == 0 and (wolf.cwd / "made").exists()


def test_a_key_split_between_streamed_pieces_is_masked(wolf, model):
    wolf.write("secrets.env", "LAB_KEY=sk-very-secret-value\n")
    model.script(Reply(["It is sk-ve", "ry-secret", "-value, yes", " ask"]))
    *events, reply = wolf.run("wolf-turn", "--events", "guess").records
    streamed = "".join(event["data"]["text"] for event in events if event["event"] == "llm.delta")
    assert streamed == reply["text"] == "It is [redacted], yes ask"
