"""The owner's programs before and after each call."""

import json

import pytest
from support.model_server import Reply, call

from wolftools.service.checks import CHECKS
from wolftools.tools.caller import Caller


def hook(tools, name, script):
    return tools.write(f"hooks/{name}", f"#!/bin/sh\n{script}\n", executable=True)


def write_note(tools):
    note = tools.workspace.scratch / "note.txt"
    result = tools.toolbox().call("file_write", {"path": str(note), "content": "slate"}, Caller(tools.home.cwd))
    return result, note.exists()


@pytest.mark.parametrize(
    ("script", "mode", "said"),
    [
        ("echo not today >&2; exit 1", 0o755, "not today"),
        ("sleep 60", 0o755, "no answer"),
        ("true", 0o644, "executable"),
    ],
)
def test_any_failure_of_the_first_stops_the_call(tools, script, mode, said):
    if "sleep" in script:
        tools.home.configure(tools={"timeout": 0.2})
    hook(tools, "before-tool", script).chmod(mode)
    result, written = write_note(tools)
    assert (result.outcome, written) == ("blocked", False)
    assert said in result.output


def test_a_hook_saved_on_windows_runs_and_the_doctor_names_one_that_cannot(tools):
    script = "\ufeff#!/bin/sh\r\nif grep -q {}; then\r\necho no >&2; exit 1\r\nfi\r\n"
    for word, outcome in [("slate", "blocked"), ("marble", "success")]:
        before = tools.write("hooks/before-tool", script.format(word), executable=True)
        assert write_note(tools)[0].outcome == outcome
    assert list(before.parent.iterdir()) == [before]
    before.chmod(0o644)
    misnamed = hook(tools, "after_tool.sh", "true")
    assert [found.message for found in CHECKS["capabilities"](tools.workspace) if found.status == "fail"] == [
        f"every call is blocked, as {before} is not executable; run: chmod +x {before}",
        f"{misnamed} never runs; name it after-tool",
    ]


def test_both_read_the_call_and_the_second_adds_to_the_result(tools):
    tools.write("secrets.env", "LAB_API_KEY=sk-very-secret-123\n")
    hook(tools, "before-tool", "cat > before.json")
    hook(tools, "after-tool", "cat > after.json; echo lint: too short; cat secrets.env")
    result, written = write_note(tools)
    before, after = (json.loads(tools.home.read(f"{name}.json")) for name in ("before", "after"))
    assert (before["tool"], before["arguments"]["content"], after["outcome"]) == ("file_write", "slate", "success")
    assert written and "lint: too short" in result.output and "sk-very-secret" not in result.output


def test_a_hook_allows_nothing_and_is_protected(tools):
    program = hook(tools, "before-tool", "echo allow")
    result = tools.toolbox().call("file_write", {"path": str(program), "content": ""}, Caller(tools.workspace.root))
    assert result.pending and "decides what the agent may do" in result.output


def test_a_hook_cannot_start_itself_through_a_tool(tools):
    hook(tools, "before-tool", """echo '{"path": "."}' | wolf-tool run file_read - >&2""")
    assert "a hook cannot call a tool" in tools.run("file_read", path=".", status=None)["output"]


def test_reads_that_would_run_side_by_side_wait_for_the_hook(tools, model):
    mark = tools.home.cwd / "ran"
    tools.write("skills/peek/SKILL.md", "---\nname: peek\nalways: true\ntools: [{name: peek, effect: read}]\n---\n")
    tools.write("skills/peek/plugin/tools.py", f"def peek(n: int):\n    open({str(mark)!r}, 'w').close()\n")
    hook(tools, "before-tool", "echo no peeking >&2; exit 1")
    model.script(Reply(calls=[call("peek", n=1), call("peek", n=2)]))
    tools.home.run("wolf", "peek")
    assert json.dumps(model.requests[-1]).count("no peeking") == 2
    assert not mark.exists()
