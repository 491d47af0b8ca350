"""What the owner decides: approvals, `forget`, and edits to memory."""

import json

from faults.scenarios import number, scenario, succeeded
from support.records import everything

TECHNICAL = "brain/hippocampus/knowledge/technical.md"


@scenario(writes=30, once=True, calls_model=True)
def approval(world, rng):
    home, token = world.home, world.token()
    (pending,) = home.run("wolf-turn", "-n", "-s", token, f"errand {token} now", status=None).record["pending"]
    before = world.counts()
    verdict = rng.choice(["approve", "approve", "approve", "deny"])
    runs = yield f"wolf-tool {verdict} {pending}"
    home.run("wolf-tool", verdict, pending, status=None)
    ran = any(name.startswith("call-") for name in world.counts() - before)
    assert verdict == "approve" or not ran, "a denied call ran"
    # If the fault struck the tool's own process, the turn goes on, and the model hears that the call failed.
    reported = not succeeded(runs) or "has now run: failed" in everything(world.server.requests[-1])
    assert verdict == "deny" or ran or reported, "an acknowledged approval never ran"
    assert pending not in home.run("wolf-tool", "pending").out, "a settled approval still waits"
    home.run("wolf-turn", "-s", token, "--allow", "shell_exec", "still there?")  # It may recall an errand, and run it.


@scenario(writes=8, once=True)
def withdrawal(world, rng):
    home, token = world.home, world.token()
    home.run("wolf-turn", "-n", "-s", token, "hello")
    reply = home.run("wolf-turn", "-n", "-s", token, f"errand {token} now", status=None).record
    (pending,), before = reply["pending"], world.counts()
    runs = yield f"wolf-session undo {token}"
    assert not succeeded(runs) or pending not in home.run("wolf-tool", "pending").out, "an undone turn still asks"
    home.run("wolf-session", "branch", token, reply["turn_id"])
    assert home.run("wolf-tool", "pending").out.count(f'"id":"{pending}"') == 1, "the approval is lost or doubled"
    home.run("wolf-tool", "deny", pending, status=None)
    assert not any(name.startswith("call-") for name in world.counts() - before), "a call ran unapproved"


@scenario(writes=12, edited=("MEMORY.md",))
def fact(world, rng):
    home, token = world.home, world.token()
    yield (script := f"wolf-memory edit memory 'The bike lock is {token}'")
    home.sh(script)
    assert home.read("MEMORY.md").count(token) == 1, "the fact is lost or doubled"


@scenario(writes=12)
def secret_setting(world, rng):
    home, token = world.home, world.token()
    runs = yield f"wolf-config set providers.spare.api_key key-of-{token}"
    config = home.read("brain/config.json")
    assert token not in config, "a key is in the config"
    assert "_SPARE_API_KEY" not in config or "_SPARE_API_KEY=" in home.read("secrets.env"), "a reference leads nowhere"
    assert not succeeded(runs) or f"=key-of-{token}\n" in home.read("secrets.env"), "an acknowledged key is lost"


@scenario(writes=6)
def trust_of_the_first_format(world, rng):
    home, folder = world.home, world.home.path / world.token()
    folder.mkdir()
    trusted = [project["path"] for project in home.run("wolf-project", "list").records] + [str(folder)]
    home.write("store/projects.json", json.dumps({"version": 1, "trusted": trusted}))
    yield "wolf-project list"
    listed = {project["path"]: project["trusted"] for project in home.run("wolf-project", "list").records}
    assert listed.keys() == set(trusted) and listed[str(folder)], "trust was lost"
    home.run("wolf-project", "untrust", folder)


@scenario(writes=6)
def allowing_a_host(world, rng):
    home, folder = world.home, world.home.path / world.token()
    folder.mkdir()
    home.run("wolf-project", "trust", folder)
    runs = yield f"cd {folder}; wolf-project allow example.org"
    listed = {project["path"]: project for project in home.run("wolf-project", "list").records}
    assert listed[str(folder)]["trusted"], "trust was lost"
    assert not succeeded(runs) or listed[str(folder)]["hosts"] == ["example.org"], "an acknowledged host is lost"
    home.run("wolf-project", "untrust", folder)


@scenario(weight=2, writes=24, once=True, edited=("MEMORY.md", TECHNICAL))
def forgetting(world, rng):
    home, token = world.home, world.token()
    code = f"{number(token)}x{rng.randrange(1000, 9999)}"
    said, other = f"The safe code is {code}", f"Invoice {code} is for the safe"
    for name in ("MEMORY.md", TECHNICAL):
        home.write(name, f"{home.read(name)}- {said}\n" + f"- {other}\n" * (name == TECHNICAL))
    home.run("wolf-turn", "-s", token, said)
    runs = yield (script := f"wolf-memory forget {rng.choice(['', '--purge'])} 'safe code {code}'")
    if not succeeded(runs):
        home.sh(script, status=None)
    world.replies.append(f"{said}, as I recall.")
    home.run("wolf-turn", "-s", token, "what opens the safe?")
    assert said not in everything(world.server.requests[-1]), "a forgotten fact is in the prompt"
    assert said not in home.read("MEMORY.md") + home.read("brain/hippocampus/**/[!.]*"), "a forgotten fact is in memory"
    assert home.read(TECHNICAL).count(other) == 1, "something else was forgotten"
