"""An owner who is there is asked whether to go past a cap. Nobody else is."""

import pytest
from support.model_server import Reply, call
from support.records import everything, request
from support.terminal import Terminal


@pytest.fixture(autouse=True)
def a_step_uses_up_the_day(wolf, model):
    wolf.configure(limits={"daily_tokens": 20_000})
    steps = [Reply(calls=[call("file_read", path=path)], usage=(20_000, 0, 0)) for path in (".", "..")]
    model.script(*steps, "all done")


@pytest.mark.parametrize(("second", "status", "requests"), [("y", 0, 3), ("n", 3, 2)])
def test_a_terminal_is_asked_each_time_that_as_much_is_spent(wolf, model, second, status, requests):
    terminal = Terminal(wolf, "wolf", "look around")
    for answer, spent in (("y", "20,000"), (second, "40,000")):
        terminal.expect(f"the cap of 20,000 tokens (limits.daily_tokens) is reached: {spent} tokens spent today")
        terminal.expect("20,000 tokens more")
        terminal.expect("Allow?")
        terminal.send(f"{answer}\n")
    assert (terminal.finish(), len(model.requests)) == (status, requests)


def test_a_chat_gets_an_approval_that_carries_the_turn_on_once(wolf, model):
    stopped = wolf.run("wolf-turn", stdin=request("look around", scope={"channel": "chat"}), status=3).record
    again = wolf.run("wolf-tool", "approve", *stopped["pending"], status=None).record
    assert (again["code"], len(model.requests)) == ("cap", 2) and "look around" in everything(model.requests[1])
    assert "the cap of 20,000 tokens is reached: 40,000 tokens spent today" in again["reason"]
    assert wolf.run("wolf-tool", "deny", *again["pending"], status=None).record["outcome"] == "denied"
    wolf.run("wolf-tool", "approve", *stopped["pending"], status=2)
    assert len(model.requests) == 2


@pytest.mark.parametrize("who", [{}, {"scope": {"channel": "mail"}, "outside": True}])
def test_nobody_else_is_asked(wolf, who):
    assert not wolf.run("wolf-turn", stdin=request("look around", **who), status=3).record.get("pending")


def test_a_message_that_the_cap_refused_outright_is_answered_once_approved(wolf, model):
    wolf.run("wolf-turn", "use up the day", status=3)
    stopped = wolf.run("wolf-turn", stdin=request("the kiln?", scope={"channel": "chat"}), status=3).record
    wolf.run("wolf-tool", "approve", *stopped["pending"], status=None)
    assert "the kiln?" in everything(model.requests[1])
