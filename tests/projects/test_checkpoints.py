"""Checkpoints: wolf-project diff and undo, /diff and /undo files."""

import json
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest
from support.model_server import Reply, call

from wolftools.base.control import Control
from wolftools.base.errors import InputError
from wolftools.tools.caller import Caller
from wolftools.tools.checkpoints import history
from wolftools.tools.checkpoints.store import database_file, opened
from wolftools.tools.checkpoints.undo import merge, undo
from wolftools.tools.checkpoints.watching import DYING_SECONDS, checkpoint
from wolftools.tools.run.guarded import command_scope, file_scope
from wolftools.workspace.projects import trust

KEY = "sk-kiln-4f9a8b7c6d5e"


def tree(folder):
    def state(path):
        return os.readlink(path) if path.is_symlink() else (path.stat().st_mode, path.is_file() and path.read_bytes())

    return {str(path.relative_to(folder)): state(path) for path in folder.rglob("*")}


class Project:
    """A trusted folder, in which `turn` stands for a turn's command."""

    def __init__(self, tools):
        self.workspace, self.root = tools.workspace, tools.home.cwd
        trust(self.workspace, self.root)

    def sh(self, script):
        subprocess.run(["bash", "-ec", script], cwd=self.root, check=True, capture_output=True)

    @contextmanager
    def watched(self, id):
        scope = command_scope(self.workspace, {}, Caller(self.root, turn_id=id), self.root)
        with checkpoint(self.workspace, scope, Control(), required=False) as kept:
            yield kept.notes

    def turn(self, script, id="one"):
        with self.watched(id) as notes:
            self.sh(script)
        return notes

    def changed(self, id=None):
        return {change["name"]: change["status"] for change in history.diff(self.workspace, id)}

    def undo(self, id=None, **options):
        return undo(self.workspace, id, **options)

    def stored(self):
        with opened(self.workspace) as store:
            return b"".join(map(store.contents.get, store.contents.digests()))


@pytest.fixture
def project(tools):
    return Project(tools)


def test_a_turn_is_shown_undone_and_redone(wolf, model):
    (wolf.cwd / "kiln.py").write_text("cone = 6\n")
    (wolf.cwd / "old.txt").write_text("gone\n")
    wolf.run("wolf-project", "trust")
    before = tree(wolf.cwd)
    calls = [
        call("file_edit", path="kiln.py", old="6", new="9"),
        call("file_write", path="new/deep/a.txt", content="fresh"),
        call("shell_exec", command="rm old.txt; echo hold >>kiln.py"),
    ]
    model.script(Reply(calls=calls), "done")
    turn_id = wolf.run("wolf-turn", "--allow", "*", "go").record["turn_id"]
    after = tree(wolf.cwd)
    assert [(c["turn_id"], c["status"]) for c in wolf.run("wolf-project", "diff").records] == [
        (turn_id, status) for status in ("modified", "added", "deleted")
    ]
    assert "-cone = 6\n+cone = 9\n+hold\n" in wolf.run("wolf-project", "diff", turn_id, "--text").out
    assert "removed new/deep/a.txt" in wolf.run("wolf-project", "undo", "--text").out
    assert tree(wolf.cwd) == before
    wolf.run("wolf-project", "undo")
    assert tree(wolf.cwd) == after
    assert [record["undone"] for record in wolf.run("wolf-project", "checkpoints").records] == [False, True, False]
    assert "wolf-project checkpoints" in wolf.run("wolf-project", "undo", "nonesuch", status=2).err


def test_calls_that_only_read_pay_nothing(project, tools):
    for name, arguments in (("shell_exec", {"command": "ls | wc -l"}), ("file_read", {"path": "."})):
        assert tools.toolbox().call(name, arguments, Caller(project.root)).outcome == "success"
    assert not database_file(project.workspace).exists()


def test_the_mode_of_the_project_itself_is_restored(project):
    project.root.chmod(0o750)
    project.turn("chmod 777 .")
    project.undo()
    assert project.root.stat().st_mode & 0o777 == 0o750


def test_hand_edits_are_kept_or_refused(project):
    project.sh("seq 9 >a; echo x >b")
    project.turn("sed -i.bak s/2/two/ a; rm a.bak; echo y >b")
    project.sh("sed -i.bak s/5/between/ a; rm a.bak; echo mine >c")
    project.turn("echo ten >>a; mkdir d; touch d/turns")
    project.sh("sed -i.bak s/3/later/ a; rm a.bak; echo z >b; touch d/mine; chmod +x a")
    edited = tree(project.root)
    with pytest.raises(InputError, match=r"collide in \S+/b;"):
        project.undo()
    assert tree(project.root) == edited
    project.undo(force=True)
    assert (project.root / "a").read_text().split() == ["1", "2", "later", "4", "between", "6", "7", "8", "9"]
    assert sorted(tree(project.root)) == ["a", "b", "c", "d", "d/mine"] and os.access(project.root / "a", os.X_OK)
    assert project.undo("one") == []
    project.undo()
    assert tree(project.root) == edited


def test_repositories_are_never_touched_and_nested_ones_are_covered(project):
    project.sh(
        "git init -q; echo '*.log' >.gitignore; git init -q lib; echo a >lib/a.log; echo b >b.log; git add .gitignore"
    )
    before = tree(project.root)
    project.turn("echo changed >lib/a.log; echo changed >b.log")
    assert project.changed() == {"lib/a.log": "modified", "b.log": "modified"}
    project.undo()
    assert tree(project.root) == before


def test_what_git_tracks_is_kept_though_a_tool_could_make_its_folder(project):
    project.sh("git init -q; mkdir -p node_modules/patched env/lib; touch node_modules/patched/a env/{pyvenv.cfg,mine}")
    time.sleep(0.1)  # Old enough for their times to be trusted.
    project.turn("touch other", "zero")
    project.sh("git add -f node_modules; git update-index --index-version 4")
    before = tree(project.root)
    project.turn("echo new >node_modules/patched/a; rm env/mine")
    assert project.changed() == {"node_modules/patched/a": "modified", "env/mine": "deleted"}
    project.undo()
    assert tree(project.root) == before


def test_what_a_tool_can_make_again_is_not_copied_but_named_and_moved_back(project):
    project.sh("mkdir -p app/node_modules/x .venv/lib; echo bulk >app/node_modules/x/a; touch .venv/pyvenv.cfg")
    before = tree(project.root)
    project.turn("mv app moved; mv .venv old; mkdir node_modules; echo new >node_modules/b")
    after = tree(project.root)
    assert set(project.changed().values()) == {"skipped"} and not project.stored()
    project.undo()
    assert tree(project.root) == before
    project.undo()
    assert tree(project.root) == after
    project.turn("echo more >>moved/node_modules/x/a", "two")
    assert project.changed() == {"moved/node_modules": "skipped"}
    assert [change["reason"] for change in project.undo()] == ["a tool can make it again"]


def test_a_folder_cannot_be_tagged_as_a_cache_and_then_deleted(project):
    project.sh("mkdir data; echo only >data/copy")
    project.turn("echo 'Signature: 8a477f597d28d172789f06886806bc55' >data/CACHEDIR.TAG")
    project.turn("rm -r data", "two")
    project.undo()
    assert (project.root / "data/copy").read_text() == "only\n"


def test_staged_work_is_restored_and_what_was_staged_since_is_kept(project):
    project.sh("git init -q; echo staged >a; git add a; echo unstaged >a; echo b >b; echo c >c")
    project.turn("git add a b")
    assert "what is staged changed for a, b" in history.diff(project.workspace, None)[0]["diff"]
    project.sh("git add c; git status")
    project.undo()
    project.sh('test "$(git show :a) $(git ls-files | xargs)" = "staged a c"')


def test_a_changed_ignore_file_makes_no_file_new_or_gone(project):
    project.sh(
        "mkdir -p data/raw src/deep; touch data/raw/a src/deep/b.log src/deep/c; printf 'data/\\n*.log\\n' >.gitignore"
    )
    time.sleep(0.1)  # So that the first look trusts the times.
    before = tree(project.root)
    project.turn("echo src/deep/c >.gitignore")
    assert project.changed() == {".gitignore": "modified"}
    project.turn("echo more >src/deep/b.log", "two")
    assert project.changed() == {"src/deep/b.log": "modified"}
    project.undo("two")
    project.undo("one")
    assert tree(project.root) == before


def test_large_files_and_secrets_are_restored_and_no_secret_is_shown(project, tools):
    tools.write("secrets.env", f"KILN_KEY={KEY}\n")
    project.sh(f"echo hidden >.env; echo {KEY} >note; mkdir .ssh; echo hidden >.ssh/config; seq 2000000 >big")
    before = tree(project.root)
    assert project.turn("echo hidden2 >>.env; echo more >>note; rm -r big .ssh; echo plain >a") == []
    shown = json.dumps(history.diff(project.workspace, None))
    assert "+more" in shown and "hidden" not in shown and KEY not in shown
    project.undo()
    assert tree(project.root) == before


def test_what_two_turns_may_both_have_done_is_undone_only_on_request(project):
    with project.watched("long"):
        project.sh("touch a")
        project.turn("touch b", "short")
    assert project.changed("short") == {"b": "added"}
    for turn in ("long", "short"):
        with pytest.raises(InputError, match=r"overlapped this turn, and may be what changed \S+/b;"):
            project.undo(turn)
    assert sorted(os.listdir(project.root)) == ["a", "b"]
    project.undo("short", force=True)
    project.undo("long")
    assert not os.listdir(project.root)


def test_undo_loses_no_line_of_a_program_that_has_the_file_open(project):
    with open(project.root / "log", "a", buffering=1) as log:
        log.write("first\n")
        project.turn("echo turn >>log")
        log.write("second\n")
        project.undo()
        log.write("third\n")
    assert (project.root / "log").read_text().split() == ["first", "second", "third"]


def test_undo_writes_through_no_link(project, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    project.sh("mkdir d; echo a >d/a")
    project.turn("rm d/a")
    project.sh(f"rmdir d; ln -s {elsewhere} d")
    with pytest.raises(InputError, match="collide"):
        project.undo(force=True)
    assert not os.listdir(elsewhere)


def test_two_turns_at_once_keep_their_own_file_edits(project, tools):
    with project.watched("long"):
        project.sh("touch a")
        edit = {"path": "b", "content": ""}
        tools.toolbox().call("file_write", edit, Caller(project.root, turn_id="short", allow=("*",)))
    assert (project.changed("long"), project.changed("short")) == ({"a": "added"}, {"b": "added"})


def test_a_killed_command_is_undone_but_not_what_was_edited_afterwards(project, tools):
    project.sh("echo old >a; echo old >b")
    arguments = json.dumps({"command": "echo new >a; touch ready; sleep 30"})
    process = tools.home.start("wolf-tool", "run", "shell_exec", arguments, "--allow", "*")
    while process.poll() is None and not (project.root / "ready").exists():
        time.sleep(0.02)
    process.kill()
    process.wait()
    time.sleep(DYING_SECONDS + 0.1)
    project.sh("echo mine >b")
    project.undo()
    assert {path.name: path.read_text() for path in project.root.iterdir()} == {"a": "old\n", "b": "mine\n"}


def test_a_tool_that_dies_as_it_writes_leaves_nothing_in_the_project(project):
    project.sh("echo old >a; echo mine >.0123456789ab.tmp; touch -t 202001010000 .0123456789ab.tmp")
    with checkpoint(
        project.workspace, file_scope(project.workspace, "a", Caller(project.root)), Control(), required=True
    ):
        dying = "write_file(Path('a'), 'new', last_look=lambda: os.kill(os.getpid(), 9))"
        code = f"import os; from pathlib import Path; from wolftools.base.files import write_file; {dying}"
        subprocess.run([sys.executable, "-c", code], cwd=project.root, check=False)
        assert len(os.listdir(project.root)) == 3
    assert sorted(os.listdir(project.root)) == [".0123456789ab.tmp", "a"]


def test_old_checkpoints_expire_with_their_contents(project):
    project.sh("echo first >a")
    project.turn("echo second >a", "old")
    project.turn("echo third >a", "new")
    with closing(sqlite3.connect(database_file(project.workspace))) as database, database:
        database.execute("UPDATE turns SET time = time - 15 * 86400 WHERE id = 'old'")
    os.utime(database_file(project.workspace).with_name("expired"), (0, 0))
    assert [record["turn_id"] for record in history.list_checkpoints(project.workspace)] == ["new"]
    assert sorted(project.stored().split()) == [b"second", b"third"]


def test_a_damaged_database_stops_no_approved_command(project, tools):
    tools.write("store/checkpoints/checkpoints.db", "rubbish" * 100)
    assert "checkpoints.db is damaged" in project.turn("touch a")[0]
    assert "delete it" in tools.home.run("wolf-project", "undo", status=1).err


def test_forget_names_a_checkpoint_that_holds_the_fact(tools):
    tools.write("MEMORY.md", "# Memory\n\n- The gate code is 4471\n")
    tools.run("file_write", "--allow", "*", path=str(tools.workspace.memory_file), content="- Tea\n", mode="append")
    done = tools.home.run("wolf-memory", "forget", "The gate code is 4471", "--yes")
    assert "checkpoints.db" in done.out + done.err


def test_any_run_of_commands_is_undone_and_redone_exactly(project):
    chance, names = random.Random(13), ["a", "b", "a/a", "a/b", "b/a", "a/a/$'\\xc3\\xa9 \\n'"]
    forms = ["echo {1} >>{0}", "mkdir -p {}", "rm -rf {}", "mv {} {}", "ln -sn gone {}", "chmod 750 {}", "touch {}"]
    for number in range(25):
        before = tree(project.root)
        project.turn(
            "; ".join(chance.choice(forms).format(*chance.sample(names, 2)) + " || true" for _ in range(6)),
            f"t{number}.",
        )
        if (after := tree(project.root)) != before:
            project.undo(f"t{number}.")
            assert tree(project.root) == before
            project.undo()
            assert tree(project.root) == after


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        (b"A\nb\nc", b"a\nB\nc", b"A\nB\nc"),
        (b"a\nX\nc", b"a\nB\nc", None),
        (b"a\nx\nb\nc", b"a\ny\nb\nc", None),
        (b"a\nb\nc\nd", b"a\nb\nC", None),
    ],
)
def test_only_changes_to_different_lines_merge(ours, theirs, merged):
    assert merge(b"a\nb\nc", ours, theirs) == merged
