"""What the gate lets through under `"sandbox": "auto"`, and what it asks."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from support.home import REPOSITORY
from support.projects import needs_bubblewrap

from wolftools.tools.gate.shell_reach import reach_of
from wolftools.tools.gate.shell_rule import grants_power
from wolftools.tools.gate.shell_syntax import ShellLine

RULES = {
    "pytest -q 2>&1 | tail -n $((3 + 4))": "sandbox",
    "make && ./a.out > out.txt; rm -rf build; sed -i s/a/b/ a.py": "sandbox",
    "cat > a.py <<'EOF'\nimport os\ncurl = 1 > /etc/x\nEOF": "sandbox",
    "echo 'curl > ~/x' # curl": "sandbox",
    "git add -A && git status": "sandbox",
    "echo a; 'git add'": "sandbox",
    "git branch -a | awk 1; git tag; git config user.name; git stash show": "sandbox",
    "make > /tmp/a-new-file-for-output.txt": "sandbox",
    "ps aux | sort -k 3,3 | head -n 5": "shell.harmless",
    "ip addr show": "shell.harmless",
    "git commit -m 'see http://example.org and .env'": "sandbox.git",
    "make && git add -A": "sandbox",
    "make; git add -A": "sandbox.git",
    "make | git add -A": "sandbox.git",
    "git checkout -b topic": "sandbox",
    "git checkout -B topic": "sandbox.write",
    "git checkout a.py": "sandbox.write",
    "git branch -D topic": "sandbox.write",
    "echo x >> ~/.bashrc": "sandbox.write",
    "cd .. && cp project/a b": "sandbox.write",
    "(cd $TMPDIR/old; python3 check.py >../a; cd new; rm ../../b)": "sandbox",
    "cd docs; cd -; touch made": "sandbox",
    'cd "$(mktemp -d)"; touch ~/a': "sandbox.write",
    "cd $TMPDIR; cd ~; touch a": "sandbox.write",
    "rm -rf ~/.cache/pip": "sandbox.write",
    "X=1 timeout 5 curl -s example.org | jq .": "sandbox.network",
    "python3 -m pip install x": "sandbox.network",
    "git -C . push": "sandbox.network",
    "systemctl --user restart x": "sandbox.beyond",
    "echo x > docs/AGENTS.md": "file.power",
    "rm .git/index": "file.power",
    "cp a .env": "file.power",
}
POWER = (
    *("wolf-config set sandbox false", "wolf config unset limits", "wolf-config -w /x key A", "wolf-config edit"),
    *("wolf-project trust", "env wolf-project untrust", "sh -c 'wolf-project undo'", "wolf-import x", "wolf-approve 1"),
    *(
        "wolf-inbox approve 1",
        "wolf-inbox deny 1",
        "wolf-tool approve 1",
        "/opt/bin/wolf-tool run -y x",
        "wolf --yes hi",
    ),
    *("python3 -m wolftools config set a b", "wolf-config get a; wolf-config set a b", "w'o'lf-config set a b"),
)
NO_POWER = ("wolf-config get model", "wolf-project list", "wolf-inbox --count", "man wolf-config", "grep wolf-import a")


@needs_bubblewrap
def test_what_runs_confined_and_what_asks(project):
    (project.home.path / ".cache").mkdir()
    verdicts = {command: project.verdict(command) for command in RULES}
    assert {command: verdict.rule for command, verdict in verdicts.items()} == RULES
    for command, verdict in verdicts.items():
        assert (verdict.decision == "allow") == (RULES[command] in ("sandbox", "shell.harmless"))
        assert verdict.findings.sandboxed == (RULES[command] in ("sandbox", "sandbox.git"))
    assert project.verdict("true", unconfined=True).rule == "sandbox.unconfined"


@needs_bubblewrap
def test_everyday_commands_run_unasked(repository):
    lines = (REPOSITORY / "bench/commands.txt").read_text().splitlines()
    commands = [line.removeprefix("~ ") for line in lines if line and line[0] != "#"]
    assert len(commands) == 100
    assert [command for command in commands if repository.verdict(command).decision != "allow"] == []


@needs_bubblewrap
def test_a_secret_in_the_history_is_still_asked_for(project):
    project.write(".env", "KEY=1")
    project.git("add", ".env")
    assert project.verdict("git show :.env").rule == "file.secret"
    project.write(".netrc", "password 1")
    project.git("add", ".netrc")
    assert project.verdict("git diff --cached").rule == "file.secret"


@needs_bubblewrap
def test_always_offers_a_prefix_that_covers_no_way_out(project):
    offered = {
        "git add -A && git commit -m 'one\n\ntwo'": "shell_exec(git commit *)",
        "npm install -g left-pad": "shell_exec(npm install *)",
        "curl example.org": "shell_exec(curl example.org)",
        "rm ../x": "shell_exec(rm ../x)",
        "make && git commit -m x": "shell_exec(git commit *)",
        "make; git add x": "shell_exec(make; git add x)",
    }
    for command, rule in offered.items():
        assert project.verdict(command).remember == rule
        assert project.verdict(command, allow=(rule,)).decision == "allow"
    rules = ("shell_exec(git commit *)", "shell_exec(git push *)")
    assert project.verdict("git commit -am x", allow=rules, tainted=True).decision == "allow"
    assert project.verdict("git commit -am x", allow=rules, unconfined=True).decision == "confirm"
    assert project.verdict("git commit -am x && git push", allow=rules).decision == "confirm"
    assert project.verdict("git push", allow=rules, tainted=True).decision == "confirm"


def test_no_rule_covers_a_command_that_grants_power(project):
    for sandbox in ("auto", False):
        project.home.configure(sandbox=sandbox)
        for command in POWER:
            verdict = project.verdict(command, allow=("shell_exec", f"shell_exec({command})"))
            assert (verdict.decision, verdict.remember) == ("confirm", None), command
        for command in NO_POWER:
            assert project.verdict(command, allow=("shell_exec",)).decision == "allow", command


def test_file_tools_are_free_in_a_trusted_project_less_what_is_guarded(project):
    def decide(path, **caller):
        return project.tools.decide("file_write", {"path": path, "content": ""}, **caller)

    project.git("config", "core.hooksPath", "tools/hooks")
    (project.root / "out").symlink_to(project.home.path)
    (project.root / "AGENTS.md").symlink_to("docs/rules.md")
    assert {decide(path) for path in ("a.py", "new/deep/b.py", "src/hooks/use.js", "docs/other.md")} == {"allow"}
    assert {decide(path) for path in ("../x", "out/x")} == {"confirm"}
    guarded = ("a/agents.md", "CLAUDE.md", ".envrc", "a/.env", "a/.git/x", ".husky/x", "tools/hooks/x", "docs/rules.md")
    assert {decide(path, allow=("file_write",)) for path in guarded} == {"confirm"}
    assert decide("project/a/AGENTS.md", cwd=project.home.path, allow=("file_write",)) == "confirm"
    project.home.configure(guests={"tools": ["file_write"]})
    assert decide("a.py", guest=True) == "confirm"


def test_hooks_stay_guarded_through_a_chain_of_included_settings(project):
    project.git("config", "include.path", "../first.cfg")
    (project.root / "first.cfg").write_text('[include] path = "second.cfg"')
    (project.root / "second.cfg").write_text("[Core]\nhooksPath = checks ; ours\n[include]\npath = .git/../first.cfg\n")
    names = ("first.cfg", "second.cfg", "checks/pre-commit", "other.cfg")
    decisions = [project.tools.decide("file_write", {"path": name, "content": ""}) for name in names]
    assert decisions == ["confirm", "confirm", "confirm", "allow"]


def test_with_the_sandbox_off_there_are_no_prefixes(repository):
    repository.home.write("brain/config.json", '{"version": 1, "sandbox": false}')
    verdict = repository.verdict("git commit -m x")
    assert (verdict.rule, verdict.remember) == ("shell.unknown", "shell_exec(git commit -m x)")
    assert not repository.verdict("cat a").findings.sandboxed
    assert repository.verdict("ip addr").decision == "confirm"


@given(st.lists(st.sampled_from([*"'\"\\$`()<>;&|#\n ~-", "<<E", "E", "git ", "-C ", "cd ", "cp ", "wolf", "a"])))
def test_any_line_gets_a_guess(pieces):
    line = "".join(pieces)
    assert all(path.is_absolute() for path in reach_of(ShellLine(line), Path("/here")).written)
    assert "".join(token.text for token in ShellLine(line).tokens) == line.strip(" \n")
    assert grants_power(f"{line};wolf-config set a b")


@needs_bubblewrap
def test_staging_asks_where_git_could_run_the_models_code(project):
    project.write("forged/HEAD", "ref: refs/heads/main")
    (project.root / "forged/refs").mkdir()
    assert project.verdict("cd forged && git add .").rule == "sandbox.git"
