"""Installed outside the checkout, with the base dependencies alone. These reach the package index."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support.home import BIN, REPOSITORY
from support.model_server import Reply, call
from support.programs import needs

# Set WOLF_TEST_PYTHON to the path of another interpreter to try it.
PYTHON = os.environ.get("WOLF_TEST_PYTHON", sys.executable)

pytestmark = [needs("git"), pytest.mark.timeout(600)]


def run(*argv, **options):
    done = subprocess.run([str(part) for part in argv], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """A repository of the working tree as it stands."""
    folder = tmp_path / "clone"
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY).split("\0")
    for name in filter(lambda name: name and os.path.lexists(REPOSITORY / name), names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, folder / name, follow_symlinks=False)
    commit = "git -c user.name=t -c user.email=t@localhost -c commit.gpgsign=false commit -qm all"
    run("sh", "-c", f"git init -q && git add -A && {commit}", cwd=folder)
    return folder


def install_with_pip(source, folder):
    run(PYTHON, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-compile", source)


def install_with_uv(source, folder):
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin"), "UV_SYSTEM_CERTS": "1"}
    run(BIN / "uv", "tool", "install", "--python", PYTHON, source, env=os.environ | places)


def as_wheel(clone):
    run(BIN / "uv", "build", clone, env=os.environ | {"UV_SYSTEM_CERTS": "1"})  # By way of the source archive.
    return next(clone.glob("dist/*.whl"))


def as_git_url(clone):
    return f"git+{clone.as_uri()}"


@pytest.mark.parametrize(("source", "install"), [(as_wheel, install_with_pip), (as_git_url, install_with_uv)])
def test_an_installed_copy_has_everything(home, server, clone, tmp_path, source, install):
    install(source(clone), tmp_path / "installed")
    shutil.rmtree(clone)
    home.env["PATH"] = f"{tmp_path}/installed/bin:/usr/bin:/bin"
    home.run("wolf-init")
    home.configure(model="lab/test", providers={"lab": server.provider("openai")})
    server.script(Reply(calls=[call("memory_save", fact="The roof is slate"), call("shell_exec", command="ls")]))

    reply = home.sh("wolf-context hello | wolf-turn").record

    assert [made["outcome"] for made in reply["tool_calls"]] == ["success", "success"]
    assert "Wolf" in home.read("brain/identity/soul.md")
    assert "complete" in home.run("wolf", "--completions", "bash").out
    assert re.search("pip install .*prompt.toolkit", home.run("wolf-chat", status=1).err)
    assert "heartbeat.md" in home.run("wolf-tool", "run", "manual", '{"topic": "cron"}').record["output"]
    pages = {page.name for page in (tmp_path / "installed").rglob("share/man/man?/wolf*")}
    assert pages == {page.name for page in REPOSITORY.glob("man/man?/*")}
    if shutil.which("man"):
        assert "WOLF-TURN" in home.run("wolf", "--man", "turn").out


def test_a_fresh_clone_sets_itself_up_from_both_ends_of_a_pipe(home, server, clone):
    home.run("wolf-init")
    home.configure(model="lab/test", providers={"lab": server.provider("openai")})
    # Pip needs this machine's own settings; the workspace stays the test's.
    env = dict(os.environ) | {"WOLF_WORKSPACE": str(home.workspace), "PYTHON": PYTHON}
    env |= {"HF_HOME": str(home.path / "models"), "HF_ENDPOINT": home.closed_url}

    done = home.sh(f"{clone}/bin/wolf-context hello | {clone}/bin/wolf-turn", env=env, timeout=500)

    assert done.record["text"] == "ok" and done.err.count("setting up") == 1
    again = home.run(clone / "bin/wolf", "again", env=env)
    assert (again.out, again.err) == ("ok\n", "")
    installed = {path.name for path in clone.glob(".venv/lib/*/site-packages/*")}
    assert {"pypdfium2", "imap_tools", "icalendar"} <= installed
    assert ("onnxruntime" in installed) != ("left out the extra 'semantic'" in done.err)
