"""Installing, updating and removing a skill, which is whole at every moment."""

from faults.scenarios import scenario, succeeded

FILES = ("SKILL.md", "references/more.md", "scripts/run.sh")


def publish(world):
    token = world.token()
    for name in FILES:
        (path := world.home.path / "published/kiln" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(token)
    return token


@scenario(writes=30, once=True)
def installed_skill(world, rng):
    home, folder = world.home, world.home.workspace / "skills/kiln"
    add, update = "wolf-tool add --yes ~/published/kiln", "wolf-tool update --yes"

    def version():
        if not folder.exists():
            return None
        (only,) = {(folder / name).read_text() for name in FILES}
        assert (folder / "wolf-install.json").exists(), "the skill passes for the owner's own"
        return only

    old, new = version(), publish(world)
    script = rng.choice([update, update, "wolf-tool remove kiln"]) if old else add
    wanted = new if script in (add, update) else None
    if old:
        (folder / "mine.md").write_text(old)
    runs = yield script
    assert version() == wanted or (version() == old and not succeeded(runs)), "it is neither the old skill nor the new"
    if old:
        places = "skills/kiln/mine.md" if version() else "store/removed-skills/v1/*/kiln/mine.md"
        assert old in home.read(places), "the owner's file is lost"
    home.sh(update if version() else add)
    assert version() == new
