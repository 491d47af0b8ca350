import pytest

SAID = {
    "2026-12-28": ["The plumber comes on Thursday"],
    "2027-01-04": ["I have to call the roofer on Thursday", "The passport office is on January 7th"],
    "2027-01-05": ["Tomorrow I will oil the door", "The dentist is on Friday"],
    "2027-01-06": ["Tomorrow I will finish the tax return", "I like slate"],
}


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("Tell me what I said I would do today.", ["roofer", "passport", "tax"]),
        ("What is on my agenda today?", ["roofer", "passport", "tax"]),
        ("What do I have to do tomorrow?", ["dentist"]),
        ("How is the weather today?", []),
    ],
)
def test_a_question_about_a_coming_day_recalls_what_was_planned_for_it(wolf, message, wanted):
    for day, lines in SAID.items():
        entries = "".join(f"\n## {10 + hour}:00 — Talk\n- **User:** {line}\n" for hour, line in enumerate(lines))
        wolf.write(f"brain/hippocampus/episodes/{day}.md", f"# {day}\n{entries}")
    recalled = str(wolf.run("wolf-ras", "--now", "2027-01-07T07:30", message).record["memory"])
    subjects = ["plumber", "roofer", "passport", "door", "dentist", "tax", "slate"]
    assert [subject for subject in subjects if subject in recalled] == wanted
