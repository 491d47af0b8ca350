"""What 60 capabilities with 400 tools add to `wolf-context`, and what one tool call costs."""

from harness import compare, fresh_home, report
from support.home import Home

CAPABILITIES, TOOLS = 60, 400
THINGS = ("invoice", "calendar", "contact", "photo", "recipe", "ticket")
THINGS += ("server", "playlist", "budget", "parcel", "sensor", "lesson")
PLACES = ("home", "office", "studio", "club", "shop")
VERBS = ("list", "find", "create", "update", "delete", "export", "share")
MESSAGES = {"no match": "what did I decide about the roof?", "a match": "find the studio invoice from March"}


def add_capabilities(home: Home) -> None:
    """Half are declared in Wolffish's way, and half are typed Python functions."""
    names = [(place, thing) for thing in THINGS for place in PLACES]
    for number, (place, thing) in enumerate(names):
        verbs = VERBS[: TOOLS // CAPABILITIES + (number < TOOLS % CAPABILITIES)]
        tools = {
            f"{place}_{thing}_{verb}": f"{verb.title()} the {thing} records of the {place}, by text and by date range."
            for verb in verbs
        }
        declared = "".join(
            f"  - name: {name}\n    description: {summary}\n    parameters:\n"
            "      query: {type: string, description: Words to look for}\n"
            "      since: {type: string, description: The earliest date, required: false}\n"
            "      limit: {type: integer, description: The most to return, required: false}\n"
            for name, summary in tools.items()
        )
        functions = "".join(
            f'def {name}(query: str, since: str = "", limit: int = 10) -> str:\n    """{summary}"""\n    return query\n'
            for name, summary in tools.items()
        )
        front = (
            f"name: {place}-{thing}\ndescription: Manage the {thing} records of the {place}, with search and export\n"
            f"triggers: [{thing}, {place} {thing}]\n" + (f"tools:\n{declared}" if number % 2 else "")
        )
        advice = f"Find a {thing} before you change it, and say which one you changed.\n" * 20
        home.write(f"brain/cerebellum/{place}-{thing}/SKILL.md", f"---\n{front}---\n{advice}")
        home.write(f"brain/cerebellum/{place}-{thing}/plugin/tools.py", functions)


with fresh_home() as plain, fresh_home() as crowded:
    add_capabilities(crowded)
    counts = [len(home.run("wolf-tool", "list").records) for home in (plain, crowded)]
    report(f"tools added, in {CAPABILITIES} capabilities", counts[1] - counts[0])
    for label, message in MESSAGES.items():
        script = f"wolf-context '{message}'"
        timings = compare({"defaults": (plain, script), "crowded": (crowded, script)})
        report(f"wolf-context with {label}, defaults", timings["defaults"])
        report("  with the added tools", timings["crowded"])
        report("  ratio", timings["crowded"].milliseconds / timings["defaults"].milliseconds)
        report("  a fresh request, tokens", crowded.sh(script).record["tokens"]["total"])

    call = """shell_exec '{"command": "ls | wc -l"}'"""
    for name, timing in compare({verb: (plain, f"wolf-tool {verb} {call}") for verb in ("check", "run")}).items():
        report(f"wolf-tool {name} shell_exec", timing)
