"""--lines: one at a time, with -j, and through the three stages."""

import json
import os
import re
import select
import signal
import subprocess
import threading

import pytest
from support.home import wait_for
from support.model_server import Failure, Reply, call

BATCH = ("wolf", "--bare", "--lines", "-j", "4")
STAGES = "wolf-ras --lines | wolf-context | wolf-turn --text"


def number(body):
    return int(re.findall(r"item (\d+)", json.dumps(body["messages"][-1]))[-1])


def items(count):
    return "".join(f"item {n}\n" for n in range(1, count + 1))


def echo(body):
    return f"reply {number(body)}"


def replies(count):
    return [f"reply {n}" for n in range(1, count + 1)]


def test_lines_run_at_once_and_are_printed_in_order(wolf, model):
    together, last_is_asked = threading.Barrier(4, timeout=60), threading.Event()

    def answer(body):
        if number(body) <= 4:
            together.wait()
        if number(body) == 9:
            last_is_asked.set()
        if number(body) == 1:
            last_is_asked.wait(60)
        return echo(body)

    model.default = answer
    done = wolf.run(*BATCH, stdin=items(9))
    assert (done.out.splitlines(), done.err) == (replies(9), "")
    assert not wolf.files("store/batches/*")


@pytest.mark.parametrize("command", [BATCH[:3], BATCH])
def test_a_line_that_fails_keeps_its_place_and_is_named(wolf, model, command):
    model.default = lambda body: Failure(400, "no") if number(body) == 2 else echo(body)
    done = wolf.run(*command, stdin=items(3), status=1)
    assert done.out == "reply 1\n\nreply 3\n"
    assert "line 2: " in done.err


@pytest.mark.parametrize("command", [BATCH[:3], BATCH])
@pytest.mark.parametrize("cause", ["key", "model", "provider"])
def test_a_failure_that_no_line_can_escape_is_told_once(wolf, model, command, cause):
    model.default = Failure(401, "bad key") if cause == "key" else Failure(404, "no such model")
    flags = ["-m", "nobody/test"] if cause == "provider" else []
    done = wolf.run(*command, *flags, stdin=items(50), status=2 if flags else 1)
    assert done.out == "\n" * 50 and done.err.count("wolf: line") == 1 and "stopped early" in done.err
    assert len(model.requests) <= 4


@pytest.mark.parametrize("command", [BATCH[:3], BATCH])
def test_such_a_failure_ends_a_stream_that_stays_open(wolf, model, command):
    model.default = Failure(401, "bad key")
    process = wolf.start(*command, "--json", stdin=subprocess.PIPE)
    process.stdin.write(items(2).encode())
    process.stdin.flush()
    assert process.wait(30) == 1
    assert [record["code"] for record in wolf.finish(process, status=1).records] == ["model_failed"] * 2


def test_a_line_keeps_its_place_and_number_whichever_stage_it_fails_in(wolf, model):
    model.default = lambda body: Failure(400, "no") if number(body) == 2 else echo(body)
    spoil = """sed '/"item 3"/s/"attachments": *\\[/&7/'"""
    done = wolf.sh(STAGES.replace("|", f"| {spoil} |", 1), stdin=items(4), status=1)
    assert done.out == "reply 1\n\n\nreply 4\n"
    assert "wolf-turn: line 2: " in done.err and "wolf-turn: line 3: wolf-context failed" in done.err


@pytest.mark.parametrize("cause", ["key", "config"])
def test_the_stages_stop_early_too(wolf, model, cause):
    model.default = Failure(401, "bad key")
    if cause == "config":
        wolf.configure(context={"budget": "plenty"})
    script = "wolf-ras --lines > a; wolf-context < a > b; wolf-turn --text < b"  # A pause in a pipe would end it.
    done = wolf.sh(script, stdin=items(4), status=None)
    assert done.out == "\n" * 4 and done.err.count("wolf-turn: line") == 1 and "wolf-turn: stopped early" in done.err
    assert "line 2" not in done.err and len(model.requests) <= 1


def test_records_that_are_no_lines_all_get_their_try(wolf, model):
    model.script(Failure(401, "bad key"), "fine")
    requests = [{"wolf": 1, "type": "request", "message": "hello"}] * 2
    assert wolf.run("wolf-turn", "--bare", "--text", stdin=requests, status=1).out == "fine\n"


def test_a_batch_that_stops_early_still_prints_what_was_finished(wolf, model):
    model.default = lambda body: Failure(403, "a firewall dislikes this") if number(body) == 1 else echo(body)
    wolf.run(*BATCH, stdin=items(9), status=1)
    model.default = Failure(401, "bad key")
    assert wolf.run(*BATCH, stdin=items(10), status=1).out.splitlines() == ["", *replies(9)[1:], ""]


def test_a_stopped_batch_goes_on_without_paying_again(wolf, model):
    model.default = lambda body: model.closing.wait() and "late" if number(body) == 2 else echo(body)
    process = wolf.start(*BATCH, stdin=subprocess.PIPE)
    process.stdin.write(items(5).encode())
    process.stdin.flush()
    assert process.stdout.readline() == b"reply 1\n"
    wait_for(lambda: len(wolf.files("store/batches/[!.]*.json")) == 4 and len(model.requests) == 5)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 1
    model.default = echo
    assert wolf.run(*BATCH, stdin=items(4) + "item 7\n").out.splitlines() == [*replies(4), "reply 7"]
    assert sorted(map(number, model.requests[5:])) == [2, 7]


@pytest.mark.parametrize("command", [BATCH[:3], BATCH])
def test_the_cap_holds(wolf, model, command):
    wolf.configure(limits={"daily_tokens": 300}, providers={"lab": model.provider("openai", max_output=20)})
    model.default = lambda body: Reply(echo(body), usage=(5, 20, 0))
    done = wolf.run(*command, stdin="too long " * 300 + items(20), status=3)
    assert len(done.out.splitlines()) == 20 and done.err.count("is reached") == 2  # For the long line, and for all.
    assert 0 < len(model.requests) * 25 <= 300


def test_whole_turns_each_have_a_session(wolf, model):
    model.default = lambda body: Failure(400, "no") if number(body) == 4 else echo(body)
    *answered, _ = wolf.run("wolf", "--json", "--lines", "-j", "3", stdin=items(4), status=1).records
    assert [record["text"] for record in answered] == replies(3)
    listed = {record["session"] for record in wolf.run("wolf-session", "list").records}
    assert len(listed) == 3 and listed == {record["session"] for record in answered}  # The failed line leaves none.
    assert "one turn at a time" in wolf.run("wolf", "--lines", "-j2", "-s", "a", stdin="x", status=2).err


def test_a_call_that_waits_leaves_no_line_missing(wolf, model):
    model.script(Reply(calls=[call("file_write", path="made", content="x")]))
    done = wolf.run("wolf", "--lines", "-j", "2", stdin=items(1), status=3)
    assert "awaits your approval" in done.err and "run it again" not in done.err
    assert not wolf.files("store/batches/*")


def test_a_terminal_sees_the_count(wolf, model):
    reader, terminal = os.openpty()
    assert wolf.run(*BATCH, stdin=items(2), stderr=terminal).out == "ok\nok\n"
    shown = b""
    while b"2 done, 0 failed" not in shown:
        assert select.select([reader], [], [], 30)[0], shown
        shown += os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)
