"""wolf-usage, and caps across processes."""

import json
import threading

from support.home import wait_for
from support.model_server import Reply


def write_ledger(wolf, day, *calls):
    lines = (json.dumps({"version": 1, "input": 1000, "output": 10, "cached": 400} | call) + "\n" for call in calls)
    wolf.write(f"brain/usage/{day}.jsonl", "".join(lines))


def test_a_turn_shows_up_by_day_model_and_session(wolf, model):
    model.default = Reply("ok", usage=(100, 7, 60))
    for session in ("main", "work", "work"):
        wolf.run("wolf", "--session", session, "hello")
    today = wolf.run("wolf-usage", "--today").record
    assert [today[name] for name in ("calls", "input", "output", "cached", "cost")] == [3, 300, 21, 180, None]
    rows = wolf.run("wolf-usage", "--by", "model", "--by", "session").records
    assert [(row["model"], row["session"], row["calls"]) for row in rows] == [
        ("lab/test", "main", 1),
        ("lab/test", "work", 2),
    ]


def test_an_unknown_price_never_reads_as_zero(wolf):
    write_ledger(wolf, "2026-03-01", {"job": "paid", "cost": 0.5}, {"job": "free", "cost": 0})
    write_ledger(wolf, "2026-03-02", {"job": "\x1b[2Jodd\n", "cost": None})
    assert wolf.run("wolf-usage", "--by", "job", "--text").out.splitlines() == [
        r"job         calls  input  cached  output               cost",
        r"\x1b[2Jodd      1  1,000     400      10            unknown",
        r"free            1  1,000     400      10            $0.0000",
        r"paid            1  1,000     400      10            $0.5000",
        r"total           3  3,000   1,200      30  $0.5000 + unknown",
    ]
    assert wolf.run("wolf-usage", "--until", "2026-03-01").record["cost"] == 0.5
    assert wolf.run("wolf-usage", "--since", "2026-03-02").record["cost"] is None


def test_an_empty_ledger_a_bad_date_and_a_later_format(wolf):
    assert wolf.run("wolf-usage").out == ""
    assert "soon" in wolf.run("wolf-usage", "--since", "soon", status=2).err
    write_ledger(wolf, "2026-03-01", {"version": 2})
    assert "upgrade wolftools" in wolf.run("wolf-usage", status=2).err


def test_processes_racing_for_the_last_tokens_stay_within_the_cap(wolf, model):
    wolf.configure(limits={"daily_tokens": 20_000})
    model.default = lambda body: Reply("ok", usage=(1, body["max_tokens"], 0))  # As much as it may.
    racing = [wolf.start("wolf", "--bare", "hello") for _ in range(5)]
    statuses = sorted(wolf.finish(process, status=None).status for process in racing)
    assert statuses == [0, 0, 0, 3, 3]
    spent = wolf.run("wolf-usage").record
    assert 19_000 < spent["input"] + spent["output"] <= 20_000


def test_a_killed_call_is_charged_its_prompt_and_blocks_nothing(wolf, model):
    wolf.configure(limits={"daily_tokens": 5000})
    model.script(Reply("never finished", hold=threading.Event()), Reply("ok", usage=(10, 1, 0)))
    process = wolf.start("wolf", "--bare", "word " * 800)
    wait_for(lambda: model.requests)
    process.kill()
    process.wait()
    wolf.run("wolf", "--bare", "hello")
    killed, _ = map(json.loads, wolf.read("brain/usage/*").splitlines())
    assert killed["estimated"]
    assert killed["input"] >= 1000
    assert 3000 < model.requests[1]["max_tokens"] < 4000
