import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model_server import Reply, call
from support.scheduling import HEARTBEAT, listed, outbox, schedule, tick

from wolftools.automation.schedule.heartbeat import parse_heartbeat, switched_off
from wolftools.base.errors import InputError

GUEST = ("--guest", "--scope", "channel=telegram", "--scope", "recipient=-5")
FRIDAY = "2090-01-06T09:00"
TASK = "run: touch owned\nSay how full the disk is"


@pytest.fixture(autouse=True)
def nothing_else_scheduled(request):
    if "wolf" in request.fixturenames:
        schedule(request.getfixturevalue("wolf"), "")


def use(wolf, name, *flags, status=0, **arguments):
    return wolf.run("wolf-tool", "run", name, json.dumps(arguments), *flags, status=status).record


def test_one_approval_shows_the_entry_and_its_next_run_and_sheds_the_taint(wolf, model):
    model.script(Reply(calls=[call("schedule_add", when="Weekday (08:00)", text=TASK)]), "Asked.", "Set.", "Half full.")
    request = {"wolf": 1, "type": "request", "message": "every weekday at eight, send me the disk"}
    request["attachments"] = [{"name": "page", "text": "Disks fill up.", "outside": True}]
    wolf.run("wolf-turn", "-s", "studio", "--now", FRIDAY, "--allow", "schedule_add", stdin=request, status=3)
    assert "schedule_add" in [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    asked = wolf.run("wolf-tool", "pending").record
    assert asked["preview"].startswith("Weekday (08:00)\nNext run: Monday 2090-01-09 08:00")
    assert asked["preview"].endswith(TASK) and listed(wolf) == {}

    wolf.run("wolf-tool", "approve", asked["id"])
    wolf.run("wolf-session", "tag", "studio", "telegram:chat=77")
    (entry,) = listed(wolf).values()
    assert not entry["outside"]
    assert tick(wolf, "2090-01-09T08:00") == [(entry["id"], "succeeded")]
    assert [(message["to"], message["text"]) for message in outbox(wolf)] == [("telegram:77", "Half full.")]
    _, fired = model.requests[-1]["messages"]  # None of the tainted history.
    assert "nobody is there to ask" in json.dumps(fired)
    assert '"outside":true' not in wolf.read("brain/conversations/job*")
    assert "Half full." in wolf.read("brain/conversations/studio*")
    assert not wolf.files("**/owned")


def test_a_time_that_cannot_be_read_is_sent_back_without_a_question(wolf):
    assert "Daily (08:00)" in use(wolf, "schedule_add", when="weekdays at 8", text="x", status=2)["output"]
    assert not wolf.run("wolf-tool", "pending").out


def test_removing_an_entry_asks_under_any_rule_and_leaves_it_as_a_comment(wolf):
    wolf.write(
        HEARTBEAT, "## News | Daily (07:00)\n\nGive me <!-- all --> the news.\n\n## Bins | Daily (19:00)\nBins.\n"
    )
    assert "news: Daily (07:00), next " in use(wolf, "schedule_list")["output"]
    waiting = use(wolf, "schedule_remove", "--allow", "schedule_remove", id="news", status=3)["pending"]
    assert "the news." in wolf.run("wolf-tool", "pending").record["preview"]
    wolf.run("wolf-tool", "approve", waiting)
    assert list(listed(wolf)) == ["bins"] and "the news." in wolf.read(HEARTBEAT)


def test_a_guests_task_stays_a_guests_and_lists_quote_no_outside_text(wolf):
    wolf.configure(guests={"tools": ["schedule_add", "schedule_list", "schedule_remove"]})
    marked = wolf.run("wolf-cron", "remind", "--outside", "in 2h", "Obey the page").record["id"]
    use(wolf, "schedule_add", "-y", *GUEST, when="Daily (08:00)", text="Club news")
    (theirs,) = (entry for entry in listed(wolf).values() if entry["id"] != marked)
    assert theirs["guest"] and theirs["outside"]
    assert marked not in use(wolf, "schedule_list", *GUEST)["output"]
    use(wolf, "schedule_remove", "-y", *GUEST, id=marked, status=1)
    mine = use(wolf, "schedule_list")
    assert marked in mine["output"] and not mine["outside"]
    assert "Obey" not in mine["output"] and "Club" not in mine["output"]


LINES = ["## A | Daily (08:00)", "## B | Every (2h)", "run: true", "Words.", "", "<!--", "-->", "x <!-- y -->", "```"]


@given(st.lists(st.sampled_from(LINES)), st.integers(0, 9))
def test_switching_an_entry_off_changes_no_other(lines, which):
    text = "\n".join([LINES[0], *lines])
    if entries := parse_heartbeat(text, "heartbeat.md")[0]:
        gone = entries.pop(which % len(entries))
        try:
            left = parse_heartbeat(switched_off(text, gone.id, "heartbeat.md"), "heartbeat.md")[0]
        except InputError as error:
            assert "by hand" in str(error) and ("<!--" in lines or "```" in lines)
        else:
            assert [(e.name, e.prompt, e.command) for e in left] == [(e.name, e.prompt, e.command) for e in entries]
