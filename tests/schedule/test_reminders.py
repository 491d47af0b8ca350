import json
import os
import signal
import threading
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.home import wait_for
from support.model_server import Failure, Reply, call
from support.scheduling import HEARTBEAT, listed, outbox, schedule, sent, tick

from wolftools.automation.schedule.reminders import Reminder, resolve_when
from wolftools.base.errors import InputError
from wolftools.workspace.paths import Workspace

NOW = "2026-03-10T09:14"
GUEST = ("--guest", "--scope", "channel=telegram", "--scope", "recipient=-5")


@pytest.fixture(autouse=True)
def nothing_else_scheduled(wolf):
    schedule(wolf, "")


def remind(wolf, *arguments, status=0):
    return wolf.run("wolf-cron", "remind", "--now", NOW, *arguments, status=status)


def use_tool(wolf, name, *flags, status=0, **arguments):
    return wolf.run("wolf-tool", "run", name, json.dumps(arguments), "--yes", *flags, status=status).record["output"]


def test_a_reminder_that_the_model_sets_returns_to_its_conversation_once(wolf, model):
    before = wolf.read(HEARTBEAT)
    model.script(Reply(calls=[call("reminder_add", text="Open the kiln", when="2090-01-01T08:00")]))
    wolf.run("wolf", "--session", "studio", "remind me to open the kiln")
    wolf.run("wolf-session", "tag", "studio", "telegram:chat=77")
    calls = len(model.requests)
    assert len(tick(wolf, "2090-01-01T09:00", "2090-01-01T09:01")) == 1
    assert [(m["to"], m["text"]) for m in outbox(wolf)] == [("telegram:77", "Reminder: Open the kiln")]
    assert (len(model.requests), listed(wolf), wolf.read(HEARTBEAT)) == (calls, {}, before)
    assert not wolf.files("store/locks/*reminder*")
    wolf.run("wolf", "--session", "studio", "snooze that")
    assert "Reminder: Open the kiln" in json.dumps(model.requests[-1]["messages"])


@pytest.mark.parametrize(
    ("when", "due"),
    [
        ("in 1h30m", "10T10:44"),
        ("8:00", "11T08:00"),
        ("2026-03-12 16:00", "12T16:00"),
        ("Weekly (Fri 7:00)", "13T07:00"),
        ("tomorrow 09:00", "11T09:00"),
        ("Friday at 7:30", "13T07:30"),
    ],
)
def test_ways_of_saying_when(wolf, when, due):
    assert remind(wolf, when, "x").record["next"] == f"2026-03-{due}:00+00:00"


@pytest.mark.parametrize("when", ["2026-03-09T08:00", "Once (2026-01-01 08:00)", "soon", "in a bit", "25:00"])
def test_a_time_that_is_past_or_unreadable_is_refused(wolf, when):
    remind(wolf, when, "x", status=2)
    assert wolf.files("store/reminders/*") == []


def test_a_day_alone_is_asked_for_its_time(wolf):
    assert 'as in "friday 09:00"' in remind(wolf, "friday", "tea", status=2).err


def test_any_way_of_saying_when_is_refused_or_lies_ahead(wolf):
    workspace, now = Workspace(wolf.workspace), datetime(2026, 3, 10, tzinfo=UTC)

    @given(st.text() | st.text("0159hm. ").map("in {}".format) | st.datetimes().map(datetime.isoformat))
    def check(text):
        with suppress(InputError):
            stored = Reminder("id", "x", resolve_when(workspace, text, now), now.timestamp(), "main")
            assert stored.schedule().next_after(now.timestamp(), UTC)

    check()


def test_a_repeating_reminder_goes_on_until_it_is_cancelled(wolf):
    reminder = remind(wolf, "Daily (08:00)", "Water", "the", "clay").record["id"]
    tick(wolf, "2026-03-11T08:00", "2026-03-12T08:00")
    assert "Water the clay" in use_tool(wolf, "reminder_list")
    use_tool(wolf, "reminder_cancel", id=reminder)
    tick(wolf, "2026-03-13T08:00")
    assert sent(wolf) == ["Reminder: Water the clay"] * 2


def test_a_task_of_outside_text_fires_tainted(wolf, model):
    remind(wolf, "--task", "--outside", "2090-01-01T08:00", "Set another")
    model.script(Reply(calls=[call("reminder_add", text="Set another", when="2091-01-01T08:00")]))
    tick(wolf, "2090-01-01T08:00")
    assert "Set another" in json.dumps(model.requests[0])
    assert [record["outside"] for record in listed(wolf).values()] == [True]


def test_a_guests_reminder_fires_as_that_guest_and_guests_see_only_their_own(wolf, model):
    wolf.configure(guests={"tools": ["schedule_add", "reminder_list", "reminder_cancel"]})
    wolf.write("brain/identity/user.md", "The owner lives on Rua Escondida.\n")
    private = remind(wolf, "2095-01-01T08:00", "See the doctor").record["id"]
    use_tool(wolf, "schedule_add", *GUEST, text="Where does the owner live?", when="2090-01-01T08:00")
    assert "doctor" not in use_tool(wolf, "reminder_list", *GUEST)
    assert "owner live" not in use_tool(wolf, "reminder_list")
    use_tool(wolf, "reminder_cancel", *GUEST, status=1, id=private)
    tick(wolf, "2090-01-01T08:00")
    (request,) = map(json.dumps, model.requests)
    assert "Where does the owner live?" in request
    assert "Escondida" not in request
    assert "shell_exec" not in request


def test_the_words_still_arrive_when_the_model_fails(wolf, model):
    model.default = Failure(401, "bad key")
    remind(wolf, "--task", "in 5m", "Check the forecast")
    tick(wolf, "2026-03-10T10:00", "2026-03-10T10:01")
    assert sent(wolf)[0].startswith("Reminder: Check the forecast")
    assert listed(wolf) == {}


def test_a_reminder_whose_process_is_killed_still_arrives_once(wolf, model):
    reminder = remind(wolf, "--task", "in 5m", "Check the forecast").record["id"]
    model.script(Reply("never finished", hold=threading.Event()), "Rain at four.")
    firing = wolf.start("wolf-cron", "run", reminder, "--now", "2026-03-10T09:19")
    wait_for(lambda: model.requests)
    os.killpg(firing.pid, signal.SIGKILL)
    firing.wait()
    tick(wolf, "2026-03-10T09:20", "2026-03-10T09:21")
    assert sent(wolf) == ["Rain at four."]


def test_a_damaged_reminder_or_heartbeat_does_not_stop_the_others(wolf):
    remind(wolf, "in 5m", "Tea")
    wolf.write(HEARTBEAT, b"## \xff\xfe\xfd")
    damaged = wolf.write("store/reminders/reminder-0.json", '{"text": 5}')
    assert str(damaged) in wolf.run("wolf-cron", "tick", "--now", "2026-03-10T10:00", "--wait").err
    assert "Reminder: Tea" in sent(wolf)
