"""A project's notes, a skill that consolidation drafts, and the cache of what add-ons declare."""

import json
from datetime import date, timedelta

from faults.scenarios import number, scenario, succeeded


@scenario(writes=10, once=True)
def project_note(world, rng):
    home, token = world.home, world.token()
    (project := home.cwd / f"project-{token}").mkdir()
    home.run("wolf-project", "trust", str(project))

    def noting(**arguments):
        return f"cd {project}; wolf-tool run project_note '{json.dumps(arguments)}'"

    home.sh(f"{noting(text='Kept ' + token)} && {noting(text='Wrong ' + token)}")
    runs = yield (script := noting(text=f"Right {token}", replaces=f"Wrong {token}"))
    if not succeeded(runs):
        home.sh(script, status=None)
    system = home.sh(f"cd {project}; wolf-context --new hello").record["system"]
    counts = [system.count(f"{word} {token}") for word in ("Kept", "Wrong", "Right")]
    assert counts == [1, 0, 1], "a note is lost, doubled or not replaced"


@scenario(writes=45, calls_model=True)
def drafted_skill(world, rng):
    home, token = world.home, world.token()
    day = date(1990, 1, 1) + timedelta(number(token))
    home.write(f"brain/hippocampus/episodes/{day}.md", f"# {day}\n\n- 09:00 — No, fire the kiln like {token}\n")
    world.skills[token] = [{"name": token, "description": "Fire the kiln", "steps": "1. Light it."}]
    yield (script := f"wolf-consolidate --now {day + timedelta(1)}T03:00")
    home.sh(script)
    waiting = [record["id"] for record in home.run("wolf-tool", "pending").records if token in json.dumps(record)]
    assert len(waiting) == 1, "the draft is lost or doubled"
    assert not home.files(f"skills/{token}/*"), "a skill took effect unasked"
    home.run("wolf-tool", "approve", waiting[0])
    assert "Light it." in home.read(f"skills/{token}/SKILL.md")
    (home.workspace / f"skills/{token}/SKILL.md").unlink()
    (home.workspace / f"skills/{token}").rmdir()


@scenario(writes=2)
def addons_cache(world, rng):
    home, cache = world.home, world.home.workspace / "store/cache/addons.json"
    before = home.run("wolf-config", "list").out
    cache.unlink()
    yield "wolf-config list"
    assert home.run("wolf-config", "list").out == before, "an add-on's settings are lost"
    assert json.loads(cache.read_text())["found"], "the cache is not made again"
