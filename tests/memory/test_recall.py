import json
from datetime import date, timedelta

import pytest
from support.memory import EPISODES, KNOWLEDGE, day, prompt, recalled, selections, turn


@pytest.fixture
def diary(wolf):
    day(wolf, "2025-03-20", "Planted tomatoes in the garden")
    day(wolf, "2025-09-02", "Planted garlic in the garden")
    day(wolf, "2026-03-11", "The roofer quoted 4200 for slate", "Booked the dentist")
    day(wolf, "2026-03-12", "Bought a kettle")
    return wolf


def test_nothing_is_selected_when_nothing_is_relevant(diary):
    messages = ["thanks!", "ok, go ahead", "restart nginx and show the error log", "what's the weather today?"]
    assert [result["memory"] for result in selections(diary, messages)] == [[]] * 4


def test_a_pleasantry_recalls_nothing_though_memory_holds_its_words(wolf):
    day(wolf, "2026-03-10", "The Great Wall sounds good, cheers")
    found = selections(wolf, ["great, cheers", "sounds good!", "great wall"])
    assert [len(result["memory"]) for result in found] == [0, 0, 1]


def test_a_chatty_message_still_finds_its_subject(diary):
    message = "I'm off to the bank tomorrow, remind me what the roofer quoted"
    assert recalled(diary, message) == ["The roofer quoted 4200 for slate"]


def test_dates_in_a_message_choose_the_days(diary):
    assert set(recalled(diary, "what did we talk about yesterday?")) == {
        "The roofer quoted 4200 for slate",
        "Booked the dentist",
    }
    assert "tomatoes" in recalled(diary, "what did I plant last March?")[0]
    assert "garlic" in recalled(diary, "what did I plant in September 2025?")[0]


def test_irregular_forms_match(diary):
    assert recalled(diary, "what did I buy?") == ["Bought a kettle"]


def test_an_answer_is_found_by_the_question_before_it(wolf):
    lines = ["- 09:00 — Ana: Which instrument do you play?", "- 09:01 — Rui: The oboe.", "- 15:00 — Ana: Lunch!"]
    wolf.write(f"{EPISODES}/2026-03-10.md", "\n".join(lines))
    assert recalled(wolf, "Which instrument does Rui play?") == ["Rui: The oboe.", lines[0][10:]]
    hit, neighbour = wolf.run("wolf-memory", "search", "--text", "oboe").out.splitlines()
    assert hit.endswith(".md:2: Rui: The oboe.") and ".md:1 (nearby): Ana" in neighbour
    assert [match["found_by"] for match in wolf.run("wolf-memory", "search", "oboe").records] == ["words", "neighbour"]


def test_the_middle_of_a_long_reply_is_recalled_without_the_whole(wolf):
    filler = " ".join(f"Point {number} is routine." for number in range(80))
    turn(wolf, "Review the lease", f"{filler} The deposit is 1800 euros. {filler}")
    best = recalled(wolf, "how much is the deposit?")[0]
    assert best.startswith("User: Review the lease")
    assert "1800 euros" in best
    assert len(best) < 1200


def test_near_duplicates_are_dropped_but_different_facts_are_not(wolf):
    said = "The spare key to the studio is under the blue flower pot by the back door"
    day(wolf, "2026-03-01", said, f"{said} now", said.upper(), said.replace("is under", "is not under"))
    assert sorted("not" in text for text in recalled(wolf, "spare key")) == [False, True]


def test_of_two_like_facts_the_newer_comes_first(wolf):
    day(wolf, "2024-01-01", "My dentist is Dr Alves")
    day(wolf, "2026-01-01", "My dentist is Dr Sousa")
    assert recalled(wolf, "who is my dentist?") == ["My dentist is Dr Sousa", "My dentist is Dr Alves"]


def test_a_note_outranks_years_of_chatter(wolf):
    for number in range(200):
        day(wolf, date(2025, 1, 1) + timedelta(number), f"Talked over the boiler, round {number}")
    wolf.run("wolf-memory", "add", "The boiler is a Vaillant")
    assert recalled(wolf, "boiler")[0] == "The boiler is a Vaillant"


def test_the_budget_holds_and_explain_says_why(wolf):
    day(
        wolf,
        "2026-03-01",
        *(f"Kiln firing number {n} went to cone {n + 3}" for n in range(10)),
        "A kiln in the corner of the shed",
    )
    (result,) = selections(wolf, ["kiln firing cone"], "--budget", "40", "--threshold", "0.7", "--explain")
    reasons = [fragment["reason"] for fragment in result["left_out"]["memory"]]
    assert len(result["memory"]) == 3
    assert result["memory"][0]["reason"].startswith("taken; has kiln, firing, cone; words +")
    assert sum(reason.startswith("over the budget") for reason in reasons) == 7
    assert reasons[-1].startswith("under the threshold of 0.7")


def test_a_follow_up_borrows_its_subject_and_history_is_not_repeated(diary, model):
    model.script("You did.")
    diary.run("wolf", "-n", "Did I get a roofer?")
    assert recalled(diary, "and how much was it?") == ["The roofer quoted 4200 for slate"]
    assert recalled(diary, "what is 17 times 23?") == []
    request = {"wolf": 1, "type": "request", "message": "roofer", "session": "other"}
    assert "Did I get a roofer?" in json.dumps(diary.run("wolf-ras", stdin=request).record["memory"])


def test_the_prompt_dates_each_fragment(diary):
    assert "2025-09-02" in prompt(diary, "garlic")


def test_core_memory_is_in_every_prompt_within_its_budget(wolf):
    wolf.write("MEMORY.md", "# Memory\n<!-- hidden\n- hint -->\n- Allergic to penicillin\n")
    facts = "".join(f"- Project {n} is done (episodes/{date(2020, 1, 1) + timedelta(n)}.md)\n" for n in range(2000))
    wolf.write(f"{KNOWLEDGE}/projects.md", facts)
    wolf.write(f"{KNOWLEDGE}/people.md", "## Ines\n- Runs the kiln\n")
    context = wolf.run("wolf-context", "-n", "hello").record
    assert all(text in context["system"] for text in ("penicillin", "Ines: Runs the kiln", "Project 1999 is"))
    assert not any(text in context["system"] for text in ("hint", "Project 7 is"))
    assert context["tokens"]["total"] < 5000
    assert recalled(wolf, "project 7")[0] == "Project 7 is done"
