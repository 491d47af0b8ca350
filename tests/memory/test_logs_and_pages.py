import re

from support.memory import day, recalled, selections, task, tool, turn


def test_task_logs_are_recalled_only_when_asked_for_and_a_turn_counts_once(wolf):
    turn(wolf, "Measure the backup", "It is 7G.", turn_id="turn-task")
    task(wolf, "Measure the backup", "du -h tarball", "7G tarball")
    assert recalled(wolf, "move the backup tarball", "--threshold", "0") == [
        "User: Measure the backup | Reply: It is 7G."
    ]
    (only,) = recalled(wolf, "which command did you run on the backup tarball?", "--threshold", "0")
    assert "du -h" in only
    assert "du -h" in tool(wolf, "memory_search", query="tarball")["output"]


def test_a_search_counts_its_matches_and_its_pages_hold_each_once(wolf):
    for number in range(1, 11):
        day(wolf, f"2026-02-{number:02}", *["Went swimming"] * 14, "Stayed home")
    pages = [tool(wolf, "memory_search", query="swimming", limit=50, page=page)["output"] for page in (1, 2, 3)]
    places = re.findall(r"\[(\S+)] Went swimming", "\n".join(pages))
    assert len(places) == len(set(places)) == 140
    assert "140 matches" in pages[0] and "page=2" in pages[0] and "page=" not in pages[2]
    assert "28 matches" in tool(wolf, "memory_search", query="swimming", after="2026-02-09")["output"]


def test_a_young_workspace_gives_only_what_bears_on_a_message_and_gives_it_once(wolf):
    exchanges = {
        "Add the roofer to my to-do list": ("Added.", "wolf-todo add roofer", "added to the list: roofer"),
        "Measure the backup": (
            "It is 7G. " + "All is well with it. " * 40,
            "sizeup backup",
            "7G backup; list ok; well",
        ),
    }
    for number, (message, (reply, command, output)) in enumerate(exchanges.items()):
        turn(wolf, message, reply, at=f"2026-03-10T1{number}:00", turn_id=f"t{number}", session="earlier")
        task(wolf, message, command, output, task_id=f"a{number}", turn_id=f"t{number}")

    def sources(*messages):
        return [[item["source"].split("/")[-2] for item in found["memory"]] for found in selections(wolf, messages)]

    assert sources("well?", "add to my to-do list") == [[], ["episodes"]]
    asking = ("what did you run with sizeup?", "have you run sizeup?", "what was done with sizeup?")
    assert sources(*asking) == [["tasks"]] * len(asking)
