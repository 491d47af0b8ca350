"""The public Agent, in a program of its own."""

import json
import re
import sys
from collections import defaultdict
from textwrap import dedent

import pytest
from support.home import REPOSITORY
from support.hub_server import hub
from support.model_server import Failure, Reply, call


def program(wolf, source, **options):
    """What the program leaves in `result`. Neither it nor the agent may print."""
    path = wolf.path / "result.json"
    script = f"import json\nfrom wolftools.api import *\n{dedent(source)}\njson.dump(result, open({str(path)!r}, 'w'))"
    done = wolf.run(sys.executable, "-c", script, **options)
    assert (done.out, done.err) == ("", "")
    return json.loads(path.read_text())


def writes(name):
    return Reply(calls=[call("file_write", path=name, content="x\n")])


def test_the_manuals_example_runs(wolf, model):
    model.script(writes("NOTES.md"), "Written.", "Slate.")
    example = re.search(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs/api.md").read_text())[1]
    done = wolf.run(sys.executable, "-c", example)
    assert re.fullmatch(r"file_write success\nok Written\. \d+\nSlate\.\n", done.out) and not done.err
    assert (wolf.cwd / "NOTES.md").read_text() == "x\n"
    assert "The slates come on Monday." in str(model.requests[2]["messages"][-1])


def test_warnings_are_events_and_a_calls_events_carry_its_id(wolf, model):
    wolf.configure(modle="x")
    wolf.write("brain/identity/soul.md", "Be kind. " * 20_000)
    model.script(Reply(calls=[call("file_read", path="a"), call("file_read", path="b"), call("nope")]), "Done.")
    source = """
        agent, events = Agent.open(), []
        reply = agent.ask("read", on_event=events.append)
        assert isinstance(reply, Reply) and all(isinstance(event, Event) for event in events)
        assert {event.turn_id for event in events} == {reply.turn_id}
        agent.ask("again, with nobody listening")
        result = [[event.name, event.data] for event in events]
    """
    events = program(wolf, source)
    warnings = [data["message"] for name, data in events if name == "warning"]
    assert [sum(word in warning for warning in warnings) for word in ("modle", "soul.md")] == [1, 1]
    ids = [made["id"] for made in model.requests[1]["messages"][2]["tool_calls"]]
    assert [data["id"] for name, data in events if name == "tool.started"] == ids[:2]
    assert [data["id"] for name, data in events if name == "tool.completed"] == ids


def test_a_first_use_makes_the_workspace_in_silence(home):
    source = "events = []; Agent.open().recall('hi', on_event=events.append); result = events[0].data['message']"
    assert "created the workspace" in program(home, source)


@pytest.mark.parametrize(
    ("approve", "ending"),
    [("lambda question: 'once'", "ok success"), ("lambda question: None", "ok denied"), ("None", "pending denied")],
)
def test_only_a_clear_yes_runs_a_call(wolf, model, approve, ending):
    model.script(writes("made"), "Done.")
    source = f"reply = Agent.open().ask('go', approve={approve}); result = [reply.status, reply.tool_calls[0].outcome]"
    assert program(wolf, source) == ending.split()
    assert (wolf.cwd / "made").exists() == ("success" in ending)


@pytest.mark.parametrize("answer", ["trust", "always", "session"])
def test_an_answer_that_the_question_does_not_offer_denies(wolf, model, answer):
    wolf.run("git", "init", "-q")
    target = wolf.cwd / "made" if answer == "trust" else wolf.workspace / "hooks/made"
    model.script(writes(str(target)), "Done.")
    source = f"""
        asked = []
        reply = Agent.open().ask("go", approve=lambda question: asked.append(question) or {answer!r})
        result = [reply.tool_calls[0].outcome, asked[0].choices]
    """
    outcome, choices = program(wolf, source)
    assert answer not in choices and outcome == "denied" and not target.exists()
    assert not wolf.run("wolf-project", "list").out


def test_what_is_not_a_sound_record_or_a_list_is_named(wolf, model):
    source = """
        agent, result = Agent.open(), []
        selection = agent.recall("hi")
        selection.memory.append("only text")
        for attempt in (
            lambda: agent.run("hi"),
            lambda: agent.prompt({"message": "hi"}),
            lambda: agent.prompt(selection),
            lambda: agent.run(selection),
            lambda: agent.ask("hi", attachments="notes.md"),
        ):
            try:
                attempt()
            except WolfError as error:
                result.append(str(error))
    """
    causes = ["a str is not", "a dict is not", "memory", "memory", "must be a list"]
    for cause, message in zip(causes, program(wolf, source), strict=True):
        assert cause in message
    assert not model.requests


def test_the_pipeline_and_later_turns_work_in_the_sessions_folder(wolf, model):
    (repo := wolf.path / "repo").mkdir()
    model.script(writes("first"), "Done.", writes("second"), "Done.")
    source = f"""
        agent, yes = Agent.open({str(wolf.workspace)!r}), lambda question: "once"
        context = agent.prompt(agent.recall("one", session="work", cwd={str(repo)!r}))
        result = [agent.run(context, approve=yes).record(), agent.ask("two", session="work", approve=yes).text]
    """
    record, text = program(wolf, source)
    assert (record["type"], record["session"], text) == ("reply", "work", "Done.")
    assert sorted(path.name for path in repo.iterdir()) == ["first", "second"] and not list(wolf.cwd.iterdir())


def test_each_failure_is_a_wolf_error(wolf, model):
    model.script(Failure(401, "wrong key"), "Once.")
    source = """
        agent, result = Agent.open(), []
        context = agent.prompt(agent.recall("hi", session="other"))
        for attempt in (
            lambda: Agent.open("nowhere"),
            lambda: agent.ask(" "),
            lambda: agent.ask(7),
            lambda: agent.ask("hi", cwd="gone"),
            lambda: agent.ask("hi", attachments=["missing.txt"]),
            lambda: agent.ask("hi"),
            lambda: [agent.run(context), agent.run(context)],
        ):
            try:
                attempt()
            except WolfError as error:
                result.append(error.code)
    """
    assert program(wolf, source) == ["no_workspace", *["bad_input"] * 4, "model_failed", "already_recorded"]


def test_fetching_the_embedding_model_draws_no_bar(wolf):
    pytest.importorskip("onnxruntime")
    wolf.configure(ras={"semantic": True, "embedding_model": "local/lab/tiny"})
    note = wolf.write("brain/hippocampus/knowledge/roof.md", "- The roof is slate.\n")
    source = """
        events = []
        Agent.open().recall("the roof", on_event=events.append)
        result = [event.data["message"] for event in events]
    """
    with hub({"lab/tiny": defaultdict(lambda: note)}) as url:
        warnings = program(wolf, source, env={"HF_ENDPOINT": url, "TQDM_POSITION": "-1"})  # Bars even in a pipe.
    assert "downloading the embedding model" in warnings[0] and list(wolf.path.rglob("tokenizer.json"))


def test_bad_input_and_a_failing_disk_are_the_published_errors(wolf):
    (wolf.workspace / "brain/conversations/work.jsonl").mkdir(parents=True)
    source = """
        agent, result = Agent.open(), []
        for attempt in (lambda: agent.ask(""), lambda: agent.branch("work", None)):
            try:
                attempt()
            except WolfError as error:
                result.append([isinstance(error, InputError), "work.jsonl" in str(error)])
    """
    assert program(wolf, source) == [[True, False], [False, True]]
