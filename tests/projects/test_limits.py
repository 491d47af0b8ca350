"""What cannot be undone asks, and a confined command keeps to its share of the machine."""

import os
import sys

import pytest
from support.home import wait_for
from support.projects import Project, needs_bubblewrap

from wolftools.tools.checkpoints.undo import undo

pytestmark = needs_bubblewrap


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("yes >full", "confinement.disk_mb"),
        ("while :; do head -c 9000000 /dev/zero >$RANDOM; done", "confinement.disk_mb"),
        (f"{sys.executable} -c 'import time; held = b\"x\" * 400_000_000; time.sleep(60)'", "confinement.memory_mb"),
        ("head -c 400000000 /dev/zero >$TMPDIR/held; sleep 60", "confinement.memory_mb"),
        ("for n in $(seq 80); do setsid sleep 60 & done; sleep 60", "confinement.processes"),
    ],
)
def test_a_command_that_takes_too_much_is_stopped_and_told_why(project, command, told):
    project.home.configure(confinement={"disk_mb": 200, "memory_mb": 250, "processes": 40})
    if "disk" in told:
        project.home.configure(confinement={"disk_mb": 20, "checkpoints_mb": 10})
    result = project.sh(command, timeout=30_000)
    assert result.outcome == "failed" and "the command was stopped" in result.output and told in result.output
    if "disk" in told:
        undo(project.tools.workspace, None)
        assert os.listdir(project.root) == [".git"]


def test_a_file_that_took_the_last_room_is_still_undone(project):
    project.home.configure(confinement={"checkpoints_mb": 10})
    assert project.sh("head -c 9000000 /dev/zero >large").outcome == "success"
    undo(project.tools.workspace, None)
    assert os.listdir(project.root) == [".git"]


def test_what_there_is_no_room_to_keep_is_read_only_and_a_file_tool_asks(project):
    project.home.configure(confinement={"checkpoints_mb": 2})
    project.write("data/small", "small\n")
    large = project.write("data/large", "x" * 3_000_000)
    result = project.sh("rm data/*; mv data moved")
    assert f"keeps {large} read-only, since undo could not restore that" in result.output
    assert project.call("file_write", {"path": "moved/large", "content": ""}).pending
    undo(project.tools.workspace, None)
    assert sorted(os.listdir(project.root / "data")) == ["large", "small"] and large.stat().st_size == 3_000_000
    project.home.configure(confinement={})
    assert project.sh("rm data/large").outcome == "success"


def test_where_no_checkpoint_can_be_written_the_call_asks_and_then_runs(project):
    project.write("a", "only copy\n")
    project.tools.write("store/checkpoints/checkpoints.db", "rubbish" * 100)
    assert project.call("file_write", {"path": "a", "content": ""}).pending
    waiting = project.sh("rm a")
    assert "it could not be undone" in waiting.output and (project.root / "a").exists()
    project.home.run("wolf-tool", "approve", waiting.pending)
    assert not (project.root / "a").exists()


def test_a_path_that_is_too_long_makes_only_its_own_project_ask(project):
    # One of the folders is only just within the limit of 4,096.
    lengths = "[*[200] * ((4080 - len(os.getcwd())) // 201), (4080 - len(os.getcwd())) % 201 + 9, *[200] * 9]"
    deep = f"import os\nfor length in {lengths}: os.mkdir('d' * length); os.chdir('d' * length)"
    project.write("deep.py", deep)
    assert project.sh(f"{sys.executable} deep.py").outcome == "success"
    assert "path is too long" in project.sh("touch a").output and not (project.root / "a").exists()
    other = Project(project.tools)
    (other_root := project.home.path / "other").mkdir()
    other.root = other_root
    assert other.trust().sh("touch a").outcome == "success"
    undo(project.tools.workspace, None, project.root)
    assert project.sh("touch a").outcome == "success"


@pytest.mark.parametrize("ending", ["exit 1", "sleep 60"])
def test_edits_that_a_hook_put_aside_are_back_when_the_commit_fails(project, ending):
    for name in ("staged", "unstaged", "both"):
        project.write(name, "1\n2\n3\n4\n")
    project.git("add", "-A")
    project.git("commit", "-qm", "first")
    project.write("both", "one\n2\n3\n4\n")
    project.git("add", "both")
    edits = {"staged": "new\n", "unstaged": "mine\n", "both": "one\n2\n3\nfour\n"}
    for name, text in edits.items():
        project.write(name, text)
    hook = f"#!/bin/sh\ngit diff >~/.cache/patch; git checkout -- .; sed -i s/one/ONE/ both; {ending}\n"
    project.write(".git/hooks/pre-commit", hook, 0o755)
    result = project.sh("git add staged && git commit -m next", allow=("shell_exec(git commit *)",), timeout=2000)
    assert result.outcome == "failed" and "are back" in result.output
    assert {name: (project.root / name).read_text() for name in edits} == edits | {"both": "ONE\n2\n3\nfour\n"}


def test_undo_stops_a_background_command_and_takes_back_what_it_did(project):
    project.write(".gitignore", "data\n")
    kept = project.write("data/only", "copy\n")
    project.sh("rm data/only; while sleep 0.05; do date >>data/log; done", background=True)
    wait_for((project.root / "data/log").exists)
    project.write("mine", "by the owner\n")
    assert "stopped the turn's background command" in project.home.run("wolf-project", "undo").err
    assert os.listdir(kept.parent) == ["only"] and (project.root / "mine").exists()
