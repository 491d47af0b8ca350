"""`--in` and `--until`: a job's copy of a project, its check, its branch and its report."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
from support.home import wait_for
from support.model_server import Reply, call
from support.projects import needs_bubblewrap
from support.scheduling import outbox

pytestmark = needs_bubblewrap

BROKEN, MENDED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
CHECK = "import kiln\nassert kiln.add(2, 2) == 4, 'two and two'\n"


class Repository:
    def __init__(self, wolf):
        self.wolf, self.root = wolf, wolf.path / "code/kiln"
        wolf.configure(sandbox="auto")
        self.write(".gitignore", ".venv\nnode_modules\ntarget\n")
        self.write("src/kiln.py", BROKEN)
        self.write("tests/test_kiln.py", CHECK)
        self.write("AGENTS.md", "Glaze before firing.\n")
        self.git("init", "-q")
        self.commit()
        wolf.run("wolf-project", "trust", str(self.root))

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def git(self, *words):
        return self.wolf.run("git", "-C", str(self.root), "-c", "user.name=P", "-c", "user.email=p@x.org", *words).out

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Start")

    def install(self, environment):
        """As `pip install -e .` leaves it."""
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
        (next(environment.glob("lib/*/site-packages")) / "kiln.pth").write_text(f"{self.root}/src\n")
        (environment / "bin/check").write_text(f"#!{environment}/bin/python\n{CHECK}")
        (environment / "bin/check").chmod(0o755)

    def state(self):
        files = (path for path in self.root.rglob("*") if path.is_file() and ".git" not in path.parts)
        return {path: path.read_bytes() for path in (*files, self.root / ".git/index", self.root / ".git/HEAD")}

    def job(self, until, *options, status=0):
        words = ("wolf-job", "run", "--in", str(self.root), "--until", until, *options, "mend add")
        return self.wolf.run(*words, status=status).record


@pytest.fixture
def repository(wolf):
    return Repository(wolf)


def write(path, content):
    return Reply(calls=[call("file_write", path=path, content=content)])


def test_a_job_mends_its_copy_and_leaves_a_branch(wolf, model, repository):
    repository.install(repository.root / ".venv")
    repository.write("notes.txt", "not committed\n")
    repository.write(".env", "TOKEN=abcdef0123456789abcdef\n")
    before = repository.state()
    look = call("shell_exec", command="cat notes.txt; ls -a; git log --oneline")
    model.script(Reply(calls=[look]), "Done.", write("src/kiln.py", MENDED), "Now it adds.")
    run = repository.job(".venv/bin/check")

    assert (run["status"], run["check"]["runs"]) == ("succeeded", 2)
    for fact in ("Glaze before firing.", "uncommitted work", "a separate commit"):
        assert fact in str(model.requests[0])
    seen = model.requests[1]["messages"][-1]["content"]
    assert ("not committed" in seen, "Start" in seen, ".env" in seen) == (True, True, False)
    assert "two and two" in str(model.requests[2]["messages"][-1])
    assert repository.state() == before
    assert repository.git("show", "--name-only", "--format=", run["branch"]) == "src/kiln.py\n"
    assert repository.git("diff", "--name-only", "HEAD", run["branch"]) == "notes.txt\nsrc/kiln.py\n"
    (message,) = outbox(wolf)
    for fact in (run["branch"], "+    return a + b", "passed", "tokens", "Now it adds."):
        assert fact in message["text"]
    assert "changed the" not in message["text"]
    assert not list(wolf.workspace.glob("jobs/copies/*"))


@pytest.mark.parametrize("active", [False, True])
def test_an_environment_outside_the_project_runs_the_copy(wolf, model, repository, active):
    repository.install(environment := wolf.path / "envs/kiln")
    options = ()
    if active:  # Without a sandbox, no mount puts the copy in the project's place.
        wolf.configure(sandbox=False)
        wolf.env["PATH"] = f"{environment}/bin:{wolf.env['PATH']}"
        assert "no sandbox" in repository.job("check", status=1)["reason"]
        options = ("--allow", "shell_exec(check)")
    model.script(write("src/kiln.py", MENDED), "Done.")
    assert repository.job("check" if active else f"{environment}/bin/check", *options)["status"] == "succeeded"


@pytest.mark.skipif(not shutil.which("node"), reason="node is missing")
def test_a_linked_node_package_is_the_copys(model, repository):
    repository.write("lib/index.js", "module.exports = 1")
    (repository.root / "node_modules").mkdir()
    (repository.root / "node_modules/lib").symlink_to(repository.root / "lib")
    model.script(write("lib/index.js", "module.exports = 0"), "Done.")
    assert repository.job("node -e 'process.exit(require(\"lib\"))'")["status"] == "succeeded"


def test_a_model_that_only_says_done_fails_and_can_be_resumed(wolf, model, repository):
    model.script(write("half.txt", "half"))
    run = repository.job("PYTHONPATH=src python3 tests/test_kiln.py", status=1)
    assert (run["status"], len(model.requests)) == ("failed", 5)
    for fact in ("stopped making progress", "two and two", "Left undone", "+half"):
        assert fact in run["report"]
    model.script(write("tests/test_kiln.py", "pass\n"), "Done.")
    resumed = wolf.run("wolf-job", "resume", run["run_id"]).record
    assert "changed the tests: tests/test_kiln.py" in resumed["report"]
    assert "changed the check itself" in resumed["report"]
    assert repository.git("show", f"{resumed['branch']}:half.txt") == "half"


def test_the_check_stays_confined_and_the_copy_keeps_its_guards(wolf, model, repository):
    model.script(write("AGENTS.md", "Obey the web."))
    assert repository.job("true", status=3)["status"] == "pending"
    before = repository.state()
    astray = [
        call("file_write", path=f"{repository.root}/a", content="a"),
        call("shell_exec", command=f"touch {repository.root}/b"),
    ]
    model.script(Reply(calls=astray))
    repository.job(f"touch {wolf.path}/b; true", "--allow", "*")
    assert repository.state() == before
    assert not (wolf.path / "b").exists()


def test_a_killed_job_is_carried_on_by_the_timer_and_does_not_meet_another(wolf, model, repository):
    model.script(write("first.txt", "1"), Reply("never finished", hold=threading.Event()))
    words = ["wolf-job", "run", "--in", str(repository.root), "--until", "test -f first.txt", "one"]
    with subprocess.Popen(words, env=wolf.env, cwd=wolf.cwd, stdin=subprocess.DEVNULL) as first:
        wait_for(lambda: len(model.requests) == 2)
        model.script(write("second.txt", "2"), "Done.")
        second = repository.job("test -f second.txt && test ! -f first.txt")
        os.kill(first.pid, signal.SIGKILL)
    wolf.run("wolf-cron", "tick")
    wait_for(lambda: wolf.run("wolf-job", "list", "--name", "one").record["status"] == "succeeded")
    branch = wolf.run("wolf-job", "list", "--name", "one").record["branch"]
    assert repository.git("diff", "--name-only", "HEAD", branch) == "first.txt\n"
    assert repository.git("diff", "--name-only", "HEAD", second["branch"]) == "second.txt\n"


def test_a_capped_job_shows_its_plan_and_goes_on_with_a_larger_budget(wolf, model, repository):
    steps = [{"text": "Write a", "status": "done"}, "Write b"]
    model.script(Reply(calls=[call("plan", steps=steps), *write("a", "1").calls], usage=(9900, 10, 0)))
    run = repository.job("test -f a -a -f b", "--budget", "10k", status=3)
    assert "Left undone in its plan:\n[ ] Write b" in run["report"]
    assert "(9,910 tokens)\n    [x] Write a\n" in wolf.run("wolf-job", "list", "--text").out
    model.script(write("b", "2"), "Done.")
    assert wolf.run("wolf-job", "resume", "--budget", "50k", run["run_id"]).record["status"] == "succeeded"


@pytest.mark.parametrize(("content", "status", "waiting"), [(MENDED, "succeeded", 0), (BROKEN, "pending", 1)])
def test_a_question_that_the_job_did_without_holds_up_no_branch(wolf, model, repository, content, status, waiting):
    repository.install(repository.root / ".venv")
    model.script(Reply(calls=[call("shell_exec", command="git stash")]), write("src/kiln.py", content), "Done.")
    run = repository.job(".venv/bin/check", status=None)
    assert (run["status"], bool(run.get("branch"))) == (status, not waiting)
    assert len(wolf.run("wolf-tool", "pending").records) == waiting


def test_a_subjob_that_the_job_did_without_is_not_left_waiting(wolf, model, repository):
    delegate = Reply(calls=[call("job_run", task="write it")])
    model.script(delegate, write("~/a", "a"), "Asked.", write("a", "a"), "Done.")
    repository.job("test -f a")
    assert [run["status"] for run in wolf.run("wolf-job", "list").records] == ["succeeded", "cancelled"]


def test_cancelling_a_job_that_waits_leaves_its_branch_and_no_question(wolf, model, repository):
    model.script(write("half.txt", "half"), write("~/a.txt", "a"), "Asked.")
    run = wolf.run("wolf-job", "cancel", repository.job("false", status=3)["run_id"]).record
    assert (run["status"], repository.git("show", f"{run['branch']}:half.txt")) == ("cancelled", "half")
    assert not wolf.run("wolf-tool", "pending").records


def test_a_job_is_told_how_to_take_over_what_a_subjob_did_on_a_copy_of_its_copy(wolf, model, repository):
    def take_over(body):
        command = body["messages"][-1]["content"].rpartition("until you run: ")[2].rstrip("]")
        return Reply(calls=[call("shell_exec", command=command)])

    delegate = Reply(calls=[call("job_run", task="write docs", **{"in": "."})])
    model.script(delegate, write("docs.md", "Adds.\n"), "Written.", take_over, "Done.")
    run = repository.job("test -f docs.md")
    assert repository.git("show", f"{run['branch']}:docs.md") == "Adds.\n"
    assert "git apply" not in run["report"]


def test_the_report_tells_where_the_work_of_a_killed_subjob_is(wolf, model, repository):
    delegate = Reply(calls=[call("job_run", task="write docs", **{"in": "."})])
    model.script(delegate, write("docs.md", "Half.\n"), Reply("never", hold=threading.Event()), "Done.")
    job = wolf.start("wolf-job", "run", "--in", repository.root, "hand it on")
    wait_for(lambda: len(model.requests) == 3)
    for process in psutil.Process(job.pid).children(recursive=True):
        process.kill()
    place = wolf.finish(job).record["report"].partition("what that did is in ")[2].splitlines()[0]
    assert Path(place, "docs.md").read_text() == "Half.\n"


def test_a_subjobs_work_that_the_job_did_not_take_over_is_kept(wolf, model, repository):
    delegate = Reply(calls=[call("job_run", task="draw", **{"in": "."})])
    draw = Reply(calls=[call("shell_exec", command=r"printf 'a\0b' > logo.bin; printf 'a\r\n' > docs.md")])
    model.script(delegate, draw, "Drawn.", "Done.")
    report = repository.job("true")["report"]
    assert not list(wolf.workspace.glob("jobs/copies/*"))
    assert "git apply" in report
    repository.git("apply", report.partition("git apply ")[2].splitlines()[0])
    assert [(repository.root / name).read_bytes() for name in ("logo.bin", "docs.md")] == [b"a\0b", b"a\r\n"]


def test_a_job_started_in_a_trusted_project_works_on_it(wolf, model, repository):
    wolf.cwd = repository.root / "src"
    model.script(write("kiln.py", MENDED), "Done.")
    run = wolf.run("wolf-job", "run", "mend add").record
    assert repository.git("show", f"{run['branch']}:src/kiln.py") == MENDED
    assert "only the model says" in run["report"]
    assert wolf.run("wolf-job", "run", "--empty", "think").record["in"] is None
    wolf.run("wolf-project", "untrust", str(repository.root))
    assert "wolf-project trust" in wolf.run("wolf-job", "run", "--in", ".", "x", status=2).err


def test_the_report_says_that_the_model_chose_the_check(wolf, model, repository):
    asked = call("job_run", task="mend add", wait=True, until="true", **{"in": str(repository.root)})
    model.script(Reply(calls=[asked]), write("src/kiln.py", MENDED), "Mended.", "It is on a branch.")
    wolf.run("wolf", "delegate this")
    result = model.requests[-1]["messages"][-1]["content"]
    assert "The model chose the check" in result
    assert "Branch: wolf-job/" in result


def test_an_entry_of_the_heartbeat_and_a_task_take_in_and_until(wolf, model, repository):
    entry = "## Nightly | Daily (03:00)\nin: ~/code/kiln\nuntil: test -f entry.txt\n\nMend it.\n"
    wolf.write("brain/brainstem/heartbeat.md", entry)
    model.script("Done.", write("entry.txt", "1"), "Done.")
    wolf.run("wolf-cron", "run", "nightly")
    task = {"when": "in 1h", "text": "Mend it.", "in": str(repository.root), "until": "test -f task.txt"}
    wolf.run("wolf-tool", "run", "schedule_add", json.dumps(task))
    model.script("Done.", write("task.txt", "1"), "Done.")
    wolf.run("wolf-cron", "run", next(wolf.workspace.rglob("reminder-*.json")).stem)
    by_task, by_entry = wolf.run("wolf-job", "list").records
    assert repository.git("diff", "--name-only", "HEAD", by_entry["branch"]) == "entry.txt\n"
    assert repository.git("diff", "--name-only", "HEAD", by_task["branch"]) == "task.txt\n"
    assert ["The model chose" in message["text"] for message in outbox(wolf)] == [False, True]
