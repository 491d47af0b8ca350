"""Entries that are nearly right, a clock that was wrong, and work that a cap stops."""

import pytest
from support.scheduling import listed, schedule, sent, tick

from wolftools.automation.schedule.heartbeat import parse_heartbeat

ABOVE = "## Tea | Daily (08:00)\nBrew it.\n\n"


@pytest.mark.parametrize("mark", ["# ", "### ", "####", "     ## ", "\xa0##\xa0"])
@pytest.mark.parametrize("above", ["", ABOVE])
def test_a_heading_of_any_level_that_ends_in_a_schedule_is_an_entry(mark, above):
    entries, problems = parse_heartbeat(f"# Heartbeat\n{above}{mark}Pills | Daily (09:00)\nTake them.\n", "file")
    assert not problems
    assert [(entry.id, entry.prompt) for entry in entries] == [("tea", "Brew it.")] * bool(above) + [
        ("pills", "Take them.")
    ]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("### Pills | Daily (25:00)\nTake them.", "line 4: 'Daily (25:00)' is not a time"),
        ("### Pills | Dayly (09:00)\nTake them.", "line 4: 'Dayly (09:00)' is not a schedule"),
        ("**Pills | Daily (09:00)**\nTake them.", "line 4: this looks like an entry"),
        ("<!-- off\n## Pills | Daily (09:00)\nTake them.", "line 4: this comment hides"),
        ("## Pills | Daily (09:00)\nbudjet: 5k\nTake them.", "line 5: budjet: is not a setting; write budget:"),
        ("## Pills | Daily (09:00)\nrnu: true", "write run:"),
        ("## Pills | Daily (09:00)\n- run: true", "start the line with it"),
    ],
)
def test_what_is_nearly_an_entry_is_an_error_and_joins_no_other(text, told):
    (tea,), (problem,) = parse_heartbeat(ABOVE + text, "file")
    assert tea.prompt == "Brew it." and told in str(problem)


@pytest.mark.parametrize("prompt", ["Note: be brief", "Files: a, b", "### Startup", "Go.\n| Tea | Daily (08:00) |"])
def test_prose_stays_a_prompt(prompt):
    (entry,), problems = parse_heartbeat(f"## Daily (08:00)\n{prompt}", "file")
    assert (entry.prompt, problems) == (prompt, [])


def test_a_setting_below_the_prompt_is_pointed_out(wolf):
    schedule(wolf, ABOVE + "budget: 5k\n")
    assert "line 4: this is read as prompt" in wolf.run("wolf-cron", "list").err


def test_the_status_names_an_entry_that_cannot_be_read(wolf):
    schedule(wolf, ABOVE + "## Dayly (09:00)\n")
    done = wolf.run("wolf", "status")
    assert done.record["next"]["name"] == "Tea" and "heartbeat.md: line 4: " in done.err


def test_a_prompt_under_a_command_is_pointed_out_and_the_command_still_runs(wolf, model):
    schedule(wolf, "## Disk | Daily (08:00)\nrun: echo full\n\nSay what to delete.\n")
    (finding,) = [found for found in wolf.run("wolf-doctor").records if "line 4" in found["message"]]
    assert (finding["name"], finding["status"]) == ("heartbeat", "warn")
    for told in (finding["message"], wolf.run("wolf-cron", "list").err):
        assert "heartbeat.md: line 4: " in told and "if:" in told
    assert (wolf.run("wolf-cron", "run", "disk").record["text"], model.requests) == ("full", [])


def test_schedules_recover_from_one_tick_twenty_days_ahead(wolf):
    schedule(wolf, "## Pills | Daily (09:00)\nrun: true\n")
    tick(wolf, "2026-03-10T08:00", "2026-03-30T08:00")
    assert tick(wolf, "2026-03-10T09:00", "2026-03-10T09:01", "2026-03-11T09:00") == [("pills", "succeeded")] * 2


@pytest.mark.parametrize("when", ["in 5m", "Every (10m)"])
def test_a_task_that_meets_the_cap_still_says_its_words_once(wolf, model, when):
    schedule(wolf, "")
    wolf.configure(limits={"daily_tokens": 10})
    wolf.run("wolf-cron", "remind", "--now", "2026-03-10T09:14", "--task", when, "Check the forecast")
    assert {status for _, status in tick(wolf, "2026-03-10T09:20", "2026-03-10T09:30")} == {"limit"}
    assert [text for text in sent(wolf) if "forecast" in text] == [
        "Reminder: Check the forecast\n\nI could not carry this out: a spending cap is reached."
    ]


def test_a_capped_entry_with_no_next_slot_is_named_to_the_owner(wolf, model):
    schedule(wolf, "## Visa | Once (2026-03-10 10:00)\nFill in the form.\n")
    wolf.configure(limits={"daily_tokens": 10})
    tick(wolf, "2026-03-10T09:00", "2026-03-10T10:00", "2026-03-10T10:01")
    assert listed(wolf)["visa"]["status"] == "limit"
    assert sum("wolf-cron run visa" in text for text in sent(wolf)) == 1
