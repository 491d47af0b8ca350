import pytest
from support.scheduling import HEARTBEAT, sent, tick


def problems(wolf, status):
    records = wolf.run("wolf-doctor", status=status).records
    assert {"config", "model", "index", "capabilities", "timers", "lingering"} <= {record["name"] for record in records}
    found = [record for record in records if record["status"] != "ok"]
    assert all(record["fix"] for record in found)
    return [(record["name"], record["status"], f"{record['message']}; {record['fix']}") for record in found]


@pytest.fixture
def healthy(wolf, model):
    (wolf.path / "manager").touch()
    (wolf.path / "linger").touch()
    wolf.run("wolf-service", "install")
    return wolf


def test_a_healthy_installation_has_no_problems_and_costs_no_tokens(healthy, model):
    assert problems(healthy, 0) == []
    assert model.requests == []


def test_missing_timers_are_a_warning(wolf, model):
    ((name, status, text),) = problems(wolf, 0)
    assert (name, status, "wolf-service install" in text) == ("timers", "warn", True)


def test_a_call_that_awaits_approval_is_a_warning(healthy):
    healthy.run("wolf-tool", "run", "shell_exec", '{"command": "touch x"}', status=3)
    ((name, status, text),) = problems(healthy, 0)
    assert (name, status, "wolf-tool pending" in text) == ("capabilities", "warn", True)


def test_the_cause_of_a_failure_is_shown_after_any_amount_of_progress(healthy):
    healthy.write(HEARTBEAT, "## Backup | Daily (02:00)\nrun: seq 500 >&2; echo no space left >&2; false\n")
    assert "no space left" in healthy.run("wolf-cron", "run", "backup", status=1).err
    assert "no space left" in str([text for name, _, text in problems(healthy, 0) if name == "heartbeat"])


def test_a_reminder_says_what_would_keep_it_from_arriving(wolf):
    def warnings():
        done = wolf.run("wolf-cron", "remind", "-s", "studio", "in 5m", "open the kiln")
        assert all(warning in done.err for warning in done.record["warnings"])
        return [warning.split()[1] for warning in done.record["warnings"]]

    assert warnings() == ["timer", "channel"]
    (wolf.path / "manager").touch()
    wolf.run("wolf-service", "install")
    assert warnings() == ["channel"]
    wolf.configure(integrations={"command": {"run": "cat"}})
    assert warnings() == []


def test_a_broken_config_is_reported_once_with_its_line(healthy):
    healthy.write("brain/config.json", '{\n"model": "x",\n}')
    ((name, text),) = [(name, text) for name, status, text in problems(healthy, 1) if status == "fail"]
    assert (name, "config.json: line 3" in text) == ("config", True)


def test_each_fault_is_found_with_its_fix(healthy):
    healthy.configure(providers={"lab": {"api": "openai", "base_url": healthy.closed_url}})
    healthy.write("secrets.env", "").chmod(0o644)
    healthy.write("brain/cortex.db", "not a database")
    healthy.write("brain/hippocampus/notes/bad.md", "---\nkind: [\n---\nx\n")
    healthy.write("brain/cerebellum/bad/SKILL.md", "---\nname: bad\ntools: 5\n---\n")
    healthy.write(HEARTBEAT, "\n## Dayly (08:00)\n")
    (healthy.path / "manager").write_text("wolf-flow@default.path\n")
    (healthy.path / "linger").unlink()
    found = {name: text for name, _, text in problems(healthy, 1)}
    expected = {
        "config": "chmod 600",
        "model": "base_url",
        "index": "bad.md",
        "capabilities": "bad/SKILL.md",
        "heartbeat": "line 2",
        "timers": "journalctl --user -u wolf-flow@default.path",
        "lingering": "loginctl enable-linger",
    }
    assert {name: part for name, part in expected.items() if part in found.get(name, "")} == expected


def test_a_file_that_is_not_text_is_named_with_what_it_stops(healthy):
    todo = "brain/hippocampus/todo.md"
    others = ["MEMORY.md", "brain/hippocampus/knowledge/people.md", "prompts/review.md", "workflows/a.py", ".gitignore"]
    for name in (todo, *others):
        healthy.write(name, "").write_bytes(b"# on: a.b\n# caf\xe9\n")
    found = [
        (status, text.partition(": line 2: ")[0]) for name, status, text in problems(healthy, 1) if name == "files"
    ]
    assert found == [("fail" if name == todo else "warn", str(healthy.workspace / name)) for name in (todo, *others)]
    tick(healthy, "2090-01-02T01:00")
    (notice,) = [text for text in sent(healthy) if "todo.md" in text]
    assert notice.startswith("The to-do list cannot be read")


def test_every_wrong_value_in_the_config_is_reported_once(healthy):
    healthy.configure(serve={"port": "x"}, jobs=7, mcpServers={"a": {"command": "cat", "timeout": "soon"}, "b": 1})
    failed = [(name, text.split('"')[1]) for name, status, text in problems(healthy, 1) if status == "fail"]
    assert sorted(failed) == [("config", key) for key in ("jobs", "mcpServers.a.timeout", "mcpServers.b", "serve.port")]


@pytest.mark.parametrize("fill", ["true", "cat /dev/zero > small/filler"])
def test_a_disk_that_is_full_or_nearly_so_fails(wolf, fill):
    if wolf.sh("unshare -Urm true", status=None).status:
        pytest.skip("no user namespace in which to mount a small disk")
    script = (
        f"mkdir small; mount -t tmpfs -o size=4m none small; wolf-init -w small/w >&2; {fill}; wolf-doctor -w small/w"
    )
    (disk,) = (r for r in wolf.run("unshare", "-Urm", "sh", "-c", script, status=1).records if r["name"] == "disk")
    assert disk["status"] == "fail" and "free some space" in disk["fix"]
