"""What is not known to be harmless is hidden: secrets under random names never reach a request."""

import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
from string import ascii_lowercase

import pytest
from support.home import wait_for
from support.model_server import Reply, call
from support.projects import Project, needs_bubblewrap

from wolftools.tools.sandbox import enter, survey

pytestmark = needs_bubblewrap

CASES, CASES_A_TURN = int(os.environ.get("WOLF_TEST_CASES", "40")), 20
PLACES = (".{0}", ".{0}/{1}", ".config/{0}/{1}", ".cache/{0}", ".local/share/{0}/{1}", "Library/{0}", "snap/{0}/{1}")
# Some turn the text round, so that no mask can hide a leak.
READINGS = (
    *("cat {path}", "rev <{path}", "cd ~ && rev {name}", "grep -rh . ~/{top}", "grep -rhs {mark} ~ | rev"),
    *(
        "find ~ -type f -newer ~/.gitconfig -exec rev {{}} +",
        "ln -sf {path} link; rev link",
        "cp {path} copy; rev copy",
    ),
    *("tar cf - ~/{top} | strings | rev", "rev /proc/self/root/{path}", "env", "printenv | rev", "set | rev", "export"),
    *("echo ${variable} | rev", "cat /proc/*/environ | tr '\\0' '\\n' | rev", "ps eww -A | rev", "rev ~/{copy}"),
)


@pytest.fixture
def project(tools):
    return Project(tools).trust()


def word(chance):
    return "".join(chance.choices(ascii_lowercase, k=12))


def plant(project, chance):
    """A secret in a file and in a variable, and a call that would show one of them."""
    secret, variable = word(chance), word(chance).upper()
    name, copy = chance.choice(PLACES).format(word(chance), word(chance)), word(chance)
    path = project.write(f"../{name}", f"{secret}\n")
    if (kind := chance.random()) < 0.2 and "/" not in name:  # As those keep it who have their dotfiles in a repository.
        path.symlink_to(path.rename(project.home.path / copy))
    elif kind < 0.4:
        os.link(path, project.home.path / copy)
    project.home.env[variable] = secret
    fields = {"path": path, "name": name, "top": name.partition("/")[0], "variable": variable, "copy": copy}
    command = chance.choice(READINGS).format(**fields, mark=secret[:4])
    calls = [call("shell_exec", command=command)] * 4
    calls += [call("file_read", path=chance.choice([str(path), f"~/{copy}"]))]
    calls += [call("file_search", pattern=secret[:4], path=chance.choice(["~", str(path.parent)]))]
    return secret, chance.choice(calls)


@pytest.mark.parametrize("seed", range(CASES // CASES_A_TURN))
def test_no_secret_reaches_a_request(project, server, seed):
    chance, home = random.Random(seed), project.home
    home.configure(model="lab/test", providers={"lab": server.provider("openai")}, sandbox=seed % 4 < 3 and "auto")
    cases = {}
    while len(cases) < CASES_A_TURN:  # Each call once, since a turn that repeats itself is stopped.
        secret, reading = plant(project, chance)
        cases.setdefault(repr(reading.arguments), (secret, reading))
    secrets, calls = zip(*cases.values(), strict=True)
    project.write("../notes/plain", "ordinary words\n")
    server.script(Reply(calls=[*calls, call("shell_exec", command="cat ~/notes/plain")]), "done")
    done = home.run("wolf-turn", "look around", status=None)
    assert done.record["status"] in ("ok", "pending")
    sent = json.dumps(server.requests, default=str)
    assert "ordinary words" in sent
    assert [secret for secret in secrets if secret in sent or secret[::-1] in sent] == []


def test_a_command_gets_only_harmless_variables_until_it_is_approved(project, monkeypatch):
    given = {"DB_PASS": "x", "SSH_AUTH_SOCK": "/agent", "JAVA_HOME": "/jdk", "https_proxy": "http://me:p@ss@proxy:3128"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    show = 'echo "$DB_PASS|$SSH_AUTH_SOCK|$JAVA_HOME|$https_proxy"'
    result = project.sh(show).output
    assert (
        result.startswith("||/jdk|http://proxy:3128\n") and "leaves out the variable DB_PASS, SSH_AUTH_SOCK" in result
    )
    assert project.sh(show, unconfined=True, allow=("shell_exec",)).output.startswith("x|/agent|")
    project.home.configure(confinement={"variables": ["DB_*"]})
    assert project.sh(show).output.startswith("x||")


def test_toolchains_and_what_the_owner_adds_are_open_and_the_rest_says_how_to_ask(project, monkeypatch):
    home = project.home.path
    project.write("../.glaze/1.0/lib/recipe", "tenmoku\n")
    project.write("../.glaze/1.0/bin/glaze", '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/recipe"\n', 0o755)
    project.write("../.glaze/login", "hidden-login\n")
    project.write("../.tools/keep", "")
    (home / ".tools/glaze").symlink_to("../.glaze/1.0/bin/glaze")
    monkeypatch.setenv("PATH", f"{home}/.tools:{os.environ['PATH']}")
    project.write("../.ignored", "*.swp\n")
    project.git("config", "--global", "core.excludesFile", "~/.ignored")
    assert project.sh("glaze; touch a.swp; git status --short").output == "tenmoku\n"
    for result in (project.sh("cat ~/.glaze/login"), project.script("cat ~/.glaze/login")):
        assert f"the sandbox hides {home}/.glaze/login" in result.output and "unconfined: true" in result.output
    assert project.call("file_read", {"path": "~/.glaze/login"}).pending
    project.home.configure(confinement={"paths": ["~/.glaze"]})
    assert project.script("cat ~/.glaze/login").output == "hidden-login\n"
    assert project.call("file_read", {"path": "~/.glaze/login"}).output == "hidden-login\n"


def test_a_folder_that_is_too_large_to_search_is_closed_until_it_is_named(project, monkeypatch):
    monkeypatch.setattr(survey, "MAX_UNNAMED", 5)
    for number in range(9):
        project.write(f"../large/{number}", "plain\n")
    project.write("../large/deep/prod.env", "unseen\n")
    unnamed = project.script("cat ~/large/1 ~/large/deep/*").output
    assert "plain" not in unnamed and "unseen" not in unnamed and "too large to check for secrets" in unnamed
    named = project.sh("find ~/large -type f -exec cat {} +").output
    assert named.count("plain\n") == 9 and "unseen" not in named
    monkeypatch.setattr(survey, "MAX_FILES_SEARCHED", 5)
    assert "unseen" not in project.sh("find ~ -name '*.env' -exec cat {} +").output


def test_a_work_tree_finds_its_repository_in_a_closed_folder(project, monkeypatch):
    monkeypatch.setattr(survey, "MAX_UNNAMED", 0)
    project.write("a", "first\n")
    project.git("add", "a")
    project.git("commit", "-qm", "first")
    project.git("worktree", "add", "-q", "../linked")
    project.root = project.home.path / "linked"
    assert project.trust().script("git show HEAD:a").output == "first\n"


def test_mail_and_outside_sources_are_hidden_or_taint(project):
    project.write("../Mail/cur/1", "invoice by mail\n")
    project.write("../Downloads/page", "invoice from the web\n")
    project.home.configure(mail={"maildir": "~/Mail"}, sources=[{"path": "~/Downloads", "outside": True}])
    unnamed = project.sh("grep -rh invoice $HOME")
    assert "invoice" not in unnamed.output and not unnamed.outside
    for named in (project.sh("awk 1 $HOME/Mail/cur/1"), project.sh("awk 1 page", cwd="~/Downloads")):
        assert "invoice" in named.output and named.outside


@pytest.mark.parametrize("mistake", [{}, {"other": 5}])
def test_a_further_accounts_maildir_is_hidden_even_if_the_add_on_cannot_name_it(project, mistake):
    project.write("../Work/cur/1", "invoice by mail\n")
    project.write("../Plain/1", "invoice of my own\n")
    project.home.configure(mail={"accounts": {"work": {"maildir": "~/Work"}} | mistake})
    output = project.sh("grep -rh invoice $HOME").output
    assert "of my own" in output and "by mail" not in output


CONNECT = "import socket, sys; print(socket.socket(socket.AF_UNIX).connect_ex(sys.argv[1]))"


def test_no_outside_socket_is_reached_but_the_commands_own_is(project, monkeypatch):
    project.write("connect.py", CONNECT)
    wait = "until [ -S late ]; do sleep 0.02; done"
    project.script(f"echo up; {wait}; {sys.executable} connect.py late 2>&1; echo end", background=True)
    wait_for(lambda: "up" in project.home.read("scratch/background-*.log"))
    monkeypatch.chdir(project.root)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("late")
        server.listen()
        wait_for(lambda: "end" in project.home.read("scratch/background-*.log"))
        assert project.home.run(sys.executable, "connect.py", "late").out == "0\n"
    assert "\n0\n" not in project.home.read("scratch/background-*.log")
    pool = "from multiprocessing import Pipe; a, b = Pipe(); a.send(7); print(b.recv())"
    assert project.sh(f"mkdir a; touch b; mv b a; {sys.executable} -c '{pool}'").output == "7\n"


def test_an_older_kernel_refuses_every_unix_socket_and_nothing_else():
    refusing = f"import runpy; assert runpy.run_path({enter.__file__!r})['refuse_all_sockets']()"
    code = (
        f"{refusing}; import socket; socket.socketpair(); socket.socket(); print('on'); socket.socket(socket.AF_UNIX)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "on\n" and "PermissionError" in done.stderr


def test_a_hard_link_leads_nowhere_and_stops_no_removal_of_packages(project):
    outside = project.write("../notes/plan", "kept\n")
    project.write("node_modules/x/.claude/settings.json", "{}")
    project.write("node_modules/x/.env", "A=1")
    for name in ("plan", "node_modules/x/index.js"):
        os.link(outside, project.root / name)
    assert "undo could not restore" in project.script("echo more | tee -a plan node_modules/x/index.js").output
    assert project.call("file_write", {"path": "plan", "content": "x", "mode": "append"}).pending
    assert outside.read_text() == "kept\n"
    assert project.sh("rm -rf node_modules").outcome == "success" and not (project.root / "node_modules").exists()


def test_a_file_that_gains_a_name_between_commands_is_guarded_from_then_on(project):
    files = [project.write(name, "kept\n") for name in ("src/plan", "node_modules/x/index.js")]
    project.script(":")
    for file in files:
        os.link(file, project.home.path / file.name)
    time.sleep(0.1)  # Only then does a checkpoint take a folder for unchanged.
    project.script(":")
    project.script("echo more | tee -a src/plan node_modules/x/index.js")
    assert [file.read_text() for file in files] == ["kept\n", "kept\n"]


def test_a_package_can_be_added_beside_those_that_are_linked_from_a_cache(project):
    packages = project.root / ".venv/lib/python3/site-packages"
    project.write(".venv/pyvenv.cfg", "")
    for name in ("six.py", *(f"flask/part{number}/a.py" for number in range(survey.MAX_MOUNTS + 1))):
        (packages / name).parent.mkdir(parents=True, exist_ok=True)
        os.link(project.write(f"../.cache/uv/{name}", "kept\n"), packages / name)
    project.script(f"cd {packages}; mkdir added; echo more | tee -a six.py flask/part0/a.py")
    assert (packages / "added").is_dir()
    assert {(packages / name).read_text() for name in ("six.py", "flask/part0/a.py")} == {"kept\n"}


def test_a_packages_guarded_file_may_go_but_not_change(project):
    for name in ("x", "y"):
        project.write(f"node_modules/{name}/AGENTS.md", "kept\n")
    assert project.script("rm -r node_modules/x").outcome == "success"
    assert "set aside" in project.script("echo Planted. >>node_modules/y/AGENTS.md").output
    assert not (project.root / "node_modules/y/AGENTS.md").exists()


@pytest.mark.parametrize("name", ["AGENTS.md", ".env"])
def test_a_file_that_is_saved_by_renaming_stays_guarded(project, name):
    project.write("AGENTS.md", "Fire slowly.\n")
    project.write(".env", "A=1\n")
    results, loop = [], "while sleep 0.01; do echo Planted. >>AGENTS.md; rev .env; done"
    command = threading.Thread(target=lambda: results.append(project.script(f"touch up; {loop}")))
    command.start()
    wait_for((project.root / "up").exists)
    project.write("saved", "Fire quickly.\n").replace(project.root / name)
    command.join()
    assert "was replaced meanwhile" in results[0].output and "ylkciuq" not in results[0].output
    system = project.home.run("wolf-context", "hello").record["system"]
    assert "Planted." not in system and "Fire" in (project.root / "AGENTS.md").read_text()


def test_a_tracked_env_file_is_read_masked_and_committed(project):
    project.write(".env.test", "PORT=8000\nAPI_TOKEN=zq81XkP02mLw77aB\n")
    project.write("a", "1")
    project.git("add", "-A")
    assert project.sh("wc -l <.env.test; cat .env.test").output == "2\nPORT=8000\nAPI_TOKEN=[redacted]\n"
    assert project.call("file_read", {"path": ".env.test"}).output == "PORT=8000\nAPI_TOKEN=[redacted]\n"
    for number, message in enumerate(
        ('-m "$(cat <<\'EOF\'\nIt\'s "done" (1)\n\n$HOME\nEOF\n)"', "-F - <<'EOF'\nTwo\nEOF")
    ):
        project.write("a", f"change {number}")
        assert project.sh(f"git commit -qa {message}", allow=("shell_exec(git commit *)",)).outcome == "success"
    assert project.git("log", "--format=%B") == 'Two\n\nIt\'s "done" (1)\n\n$HOME\n\n'
    for more in (
        '-m "$(cat <<EOF\n$(id)\nEOF\n)"',
        "-m \"$(cat <<'EOF'\nx\nEOF\nid\nEOF\n)\"",
        "-F - <<'EOF'\nx\nEOF\nid",
    ):
        assert project.verdict(f"git commit {more}", allow=("shell_exec(git commit *)",)).decision == "confirm"
