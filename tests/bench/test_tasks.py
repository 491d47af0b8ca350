"""The suite of everyday tasks must count truly, or its figures mean nothing."""

import json
import os
import sys

import pytest
from support.home import REPOSITORY
from support.model_server import ModelServer, Reply, call

SUITE = (sys.executable, REPOSITORY / "bench/tasks")


def test_a_task_is_judged_by_its_outcome_and_each_question_is_counted(home):
    plants = json.dumps([{"name": "Fig, brown", "height": 3}, {"name": "Yew", "height": 12}])
    with ModelServer() as server:
        server.script(
            Reply(calls=[call("file_write", path="link.txt", content="http://127.0.0.1/")], usage=(100, 10, 0)),
            Reply(calls=[call("file_write", path="plants.json", content=plants)], usage=(200, 10, 0)),
            Reply("Written.", usage=(300, 10, 0)),
            "I have read your notes.",
        )
        options = ("--unconfined", "--url", f"{server.url}/v1", "--keep", "kept")
        done = home.run(*SUITE, *options, "csv-to-json", "ask-*")
    written, idle = map(json.loads, (home.cwd / "kept/results.jsonl").read_text().splitlines())
    assert [written[name] for name in ("passed", "approvals", "calls", "tokens")] == [True, 2, 3, 630]
    assert written["tools"] == ["file_write:denied", "file_write:success"]
    assert (idle["passed"], idle["approvals"]) == (False, 0)
    assert "1 of 2 passed" in done.out


@pytest.mark.skipif(not os.environ.get("WOLF_TEST_REAL"), reason="takes a minute; set WOLF_TEST_REAL=1")
def test_every_check_fails_with_nothing_done_and_passes_when_solved(home):
    lines = home.run(*SUITE, "--unconfined", "--verify", "-j", "2", timeout=170).out.splitlines()[:-1]
    assert len(lines) >= 25
    assert all(line.endswith("fails with nothing done, passes when solved") for line in lines)


@pytest.mark.skipif(not os.environ.get("WOLF_TEST_REAL"), reason="takes a minute; set WOLF_TEST_REAL=1")
def test_a_week_is_judged_by_each_day_and_each_message(home):
    assert "2 of 2 passed" in home.run(*SUITE, "--unconfined", "--verify", "week-*", timeout=170).out
    build = Reply(calls=[call("shell_exec", command="python3 tools/tables.py --edition 2001")])
    look = Reply(calls=[call("file_read", path="README.md")])
    with ModelServer() as server:
        server.script(look, build, "Set up.", '{"summary": "Set up the kiln."}', build, "Set up.")
        options = ("--unconfined", "--url", f"{server.url}/v1")
        done = home.run(*SUITE, *options, "week-set-up-twice", timeout=170)
    assert "calls by message: 3 2\n  not so: the second takes at most half the calls\n0 of 1" in done.out
