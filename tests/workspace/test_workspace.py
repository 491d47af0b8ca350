"""Choosing, creating, upgrading and versioning a workspace."""

import json
import resource
import shutil
import zlib

import pytest
from support.variants import SAVED_AS

SKILL = "brain/cerebellum/git/SKILL.md"


def workspace_of(home, *flags, **env):
    return home.run("wolf-ras", *flags, "hello", env=env).record["workspace"]


def test_the_default_workspace_appears_on_first_use_even_in_a_race(home):
    home.sh("wolf-ras one | wolf-context & wolf-ras two & wolf-context three; wait")
    for name in ("identity/soul.md", "identity/user.md", "prefrontal/agents.md", "brainstem/heartbeat.md"):
        assert home.read(f"brain/{name}").startswith("# ")
    assert (home.workspace / "secrets.env").stat().st_mode & 0o777 == 0o600


def test_flags_come_before_the_environment_and_that_before_the_settings(home):
    for flags in (["-w", "flag"], ["-w", "variable"], ["-a", "named"]):
        home.run("wolf-init", *flags)
    (home.path / ".wolffish/wolf.json").write_text('{"agents": {"defaults": {"workspace": "~/configured"}}}')
    assert workspace_of(home, "-w", "flag", WOLF_WORKSPACE="variable") == str(home.cwd / "flag")
    assert workspace_of(home, WOLF_WORKSPACE="variable") == str(home.cwd / "variable")
    assert workspace_of(home, WOLF_AGENT="named") == str(home.path / ".wolffish/agents/named")
    assert workspace_of(home) == str(home.path / "configured")


@pytest.mark.parametrize("name", ["../up", "a/b", "-x", "..", ""])
def test_an_agents_name_cannot_leave_its_folder(home, name):
    home.run("wolf-init", f"--agent={name}", status=2)
    assert not list(home.path.rglob("brain"))


def test_a_mistyped_agent_is_not_created(home):
    assert "wolf-init -a wrok" in home.run("wolf", "-a", "wrok", "hello", status=2).err
    assert not list(home.path.rglob("brain"))


def test_init_completes_and_overwrites_nothing(wolf):
    wolf.write("brain/identity/soul.md", "Mine.")
    (wolf.workspace / "brain/prefrontal/agents.md").unlink()
    assert wolf.run("wolf-init").record["created"] == [str(wolf.workspace / "brain/prefrontal/agents.md")]
    assert wolf.read("brain/identity/soul.md") == "Mine."


@pytest.mark.parametrize(("content", "upgraded"), [("as shipped before", True), ("edited", False), (None, False)])
def test_an_upgrade_respects_edits_and_deletions(wolf, content, upgraded):
    current = wolf.read(SKILL)
    ledger = json.loads(wolf.read("brain/.shipped.json"))
    ledger["files"][SKILL] = zlib.crc32(b"as shipped before")
    wolf.write("brain/.shipped.json", json.dumps(ledger))
    folder = wolf.write(SKILL, content or "").parent
    if content is None:
        shutil.rmtree(folder)

    wolf.run("wolf-init")

    assert wolf.read(SKILL) == (current if upgraded else content or "")
    wolf.run("wolf-init", "--restore", "git")
    assert wolf.read(SKILL) == ("edited" if content == "edited" else current)


def test_git_keeps_out_caches_locks_jobs_and_keys(wolf, model):
    wolf.run("wolf", "hello")
    wolf.write("secrets.env", "LAB_KEY=sk-very-secret-value\n")
    wolf.write("jobs/run/run.json", "{}")
    wolf.write("pasted.md", "the key is sk-very-secret-value")
    wolf.configure(providers={"lab": model.provider("openai", api_key="sk-inline-secret")})

    wolf.run("wolf-init", "--git")

    tracked = wolf.run("git", "ls-files", cwd=wolf.workspace).out
    assert "brain/identity/soul.md" in tracked and "brain/conversations/main.jsonl" in tracked
    assert not [word for word in ("cortex.db", ".debug", ".lock", "jobs/run", "secrets.env") if word in tracked]
    assert "sk-" not in wolf.run("git", "log", "-p", cwd=wolf.workspace).out.replace("Task-", "").replace("disk-", "")


def test_a_workspace_can_move(wolf, model):
    wolf.run("wolf", "the roof is slate")
    moved = wolf.workspace.rename(wolf.path / "moved")
    context = wolf.run("wolf-context", "-w", moved, "-s", "other", "the roof?").record
    assert context["memory"][0]["source"].startswith(str(moved))
    assert wolf.run("wolf-session", "-w", moved, "show").records[-1]["snapshot"].startswith(str(moved))


@pytest.mark.parametrize("command", ["wolf hello", "wolf-context hello", 'wolf-tool run file_read \'{"path": "."}\''])
def test_a_broken_config_is_named_with_its_line_and_left_alone(wolf, command):
    broken = '{\n  "model": "lab/test",\n}\n'
    wolf.write("brain/config.json", broken)
    assert "brain/config.json: line " in wolf.sh(command, status=2).err
    assert wolf.read("brain/config.json") == broken


@pytest.mark.parametrize(
    "settings", [{"context": {"budget": "big"}}, {"timezone": "Mars/Base"}, {"ras": []}, {"version": 2}]
)
def test_a_wrong_setting_is_named(wolf, settings):
    wolf.configure(**settings)
    error = wolf.run("wolf-context", "hello", status=2).err
    assert "config.json" in error and next(iter(settings)) in error


@pytest.mark.parametrize("form", SAVED_AS)
def test_config_and_keys_read_the_same_however_they_are_saved(wolf, server, form):
    config = {"model": "lab/test", "providers": {"lab": server.provider("openai", api_key_env="LAB_KEY")}}
    wolf.write("brain/config.json", SAVED_AS[form](json.dumps(config, indent="\t") + "\n"))
    wolf.write("secrets.env", SAVED_AS[form]("# keys\nexport LAB_KEY='sk-lab-secret'\n"))
    wolf.run("wolf", "hello")
    assert "Bearer sk-lab-secret" in dict(server.headers[0]).values()


def test_a_full_disk_is_a_clear_error_and_loses_nothing(wolf, model):
    model.default = "word " * 5000
    wolf.run("wolf", "one")
    before = wolf.read("brain/conversations/*")
    limit = len(before) + 20_000
    wolf.env["PYTHONDONTWRITEBYTECODE"] = "1"  # Python would keep a truncated .pyc.

    done = wolf.run(
        "wolf", "two", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )

    assert str(wolf.workspace) in done.err and "free some" in done.err and done.out == ""
    assert wolf.read("brain/conversations/*").startswith(before)
    assert all(json.loads(line) for line in wolf.read("brain/conversations/*").splitlines())
    wolf.run("wolf", "three")
