"""A turn ends for going nowhere, and not for being long."""

from itertools import count, cycle

import pytest
from support.model_server import Reply, call
from support.records import everything

from wolftools.base.errors import LimitError
from wolftools.tools.caller import Result
from wolftools.turn.repeats import Repeats


def play(steps, most=200):
    """The step at which the model is told, and the one at which it is stopped."""
    repeats, told = Repeats(), None
    for number, (command, output) in zip(range(1, most + 1), steps, strict=False):
        name, arguments = ("shell_exec", {"command": command}) if isinstance(command, str) else command
        made = {"id": "a", "name": name, "arguments": arguments}
        outcome = "failed" if "FAILED" in output else "success"
        result = Result(outcome, output, attempts=1, may_have_changed=name != "read")
        if repeats.warning(made, result):
            told = told or number
        try:
            repeats.note(made, result, 0)
            repeats.end_step()
        except LimitError:
            return told, number
    return told, None


@pytest.mark.parametrize("length", [1, 2, 3, 4])
@pytest.mark.parametrize(
    "output",
    ["same", "at 09:14:{:02} UTC", "2026-03-10T09:{:02}:00.5Z", "3 passed in 0.{}s", "real 0m1.{}s", "17990000{:02}"],
)
def test_a_circle_is_told_and_ends_within_ten_steps(length, output):
    told, ended = play((f"look {number % length}", output.format(number)) for number in count())
    assert told < ended <= 10


@pytest.mark.parametrize("length", [1, 3])
@pytest.mark.parametrize(
    "varied",
    [
        lambda n, which: f"ls{' ' * n} {which}",
        lambda n, which: f"# Sleep on it: sleep {n}\nls {which}",
        lambda n, which: ("run", {"command": f"ls {which}", "description": f"Look {n}", "timeout": n}),
        lambda n, which: ("read", {"path": f"{'./' * n}{which}", "query": f"a {' ' * n}b", "reason": f"Look {n}"}),
    ],
)
def test_a_trivial_variation_is_no_news(varied, length):
    told, ended = play((varied(number, number % length), "same") for number in count())
    assert told < ended <= 10


@pytest.mark.parametrize(
    "steps",
    [
        lambda: (("cat progress", f"{number} of 500 done") for number in count()),
        lambda: cycle([("sleep 5; cat status", "pending")]),
        lambda: cycle([("sleep 5; test -f done", "FAILED")]),
        lambda: cycle([("sleep 5", ""), ("cat status", "pending")]),
        lambda: ((f"edit {number}", "") if number % 2 else ("pytest", "1 FAILED") for number in count()),
        lambda: ((f"echo '{' ' * number}# {number}' >f", "") for number in count()),
        lambda: ((f"cat >f <<END\n{' ' * number}# note\nEND", "") for number in count()),
        lambda: ((("edit", {"path": "f", "new": " " * number}), "ok") for number in count()),
        lambda: ((("file_issue", {"list": "bugs", "description": f"Bug {number}"}), "ok") for number in count()),
        lambda: ((("read", {"path": ".", "query": f"word {number}"}), "no match") for number in count()),
    ],
)
def test_polling_and_editing_go_on(steps):
    assert play(steps(), most=80) == (None, None)


def test_reading_files_again_goes_on_and_polling_for_ever_does_not():
    assert play([(f"cat {number % 20}", "text") for number in range(40)])[1] is None
    told, ended = play(cycle([("sleep 5; cat status", "pending")]))
    assert 100 < told < ended < 110


def test_a_call_that_succeeds_for_ever_ends_the_turn(wolf, model):
    model.default = Reply(calls=[call("file_read", path=".")])
    assert wolf.run("wolf-turn", "go", status=3).record["code"] == "repeated"
    assert len(model.requests) == 7 and "repeating yourself" in everything(model.requests[4])


def test_variations_that_are_refused_or_wait_for_approval_end_the_turn(wolf, model):
    for n in range(5):
        model.script(Reply(calls=[call("shell_exec", command="ls", description=f"Look {n}")]))
        model.script(Reply(calls=[call("shell_exec", command=f"touch ~/x # {n}", unconfined=True)]))
    assert wolf.run("wolf-turn", "go", status=3).record["code"] in ("repeated", "repeated_failure")
    assert len(wolf.run("wolf-tool", "pending").records) <= 2


def test_a_long_turn_that_is_mostly_cached_finishes_by_default(wolf, model):
    for number in range(60):
        (wolf.cwd / f"{number}.txt").write_text(f"file {number}\n")
    reads = [Reply(calls=[call("file_read", path=f"{n}.txt")], usage=(200_000, 20, 192_000)) for n in range(60)]
    model.script(*reads, "done")
    assert wolf.run("wolf-turn", "read them all").record["text"] == "done"
