"""A project's loopback, its proxy and its installs. Every server here is the test's own."""

import io
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pip
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.home import wait_for
from support.model_server import Reply, call
from support.projects import needs_loopback

from wolftools.api import Agent
from wolftools.base.control import Control
from wolftools.tools.caller import Caller
from wolftools.tools.registry.catalog import load_catalog
from wolftools.tools.run import background
from wolftools.tools.sandbox import engine
from wolftools.tools.sandbox.marks import marks, network_name
from wolftools.tools.sandbox.proxy import Request
from wolftools.tools.toolbox import Toolbox
from wolftools.workspace.events import Events
from wolftools.workspace.hosts import host_and_port, spelt
from wolftools.workspace.projects import allowed_hosts, change_hosts

pytestmark = needs_loopback
SERVE = f"{sys.executable} -S -m http.server 5000 -b 127.0.0.1"
PATIENTLY = "for i in $(seq 200); do curl -sf localhost:5000/{} && break; sleep 0.1; done"


def wheel():
    files = {
        "glaze.py": "def main():\n    print('celadon')\n",
        "glaze-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: glaze\nVersion: 1\n",
        "glaze-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "glaze-1.dist-info/entry_points.txt": "[console_scripts]\nglaze = glaze:main\nls = glaze:main\n",
        "glaze-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


@pytest.fixture
def index():
    """A package index on the machine's loopback. It answers any other path too."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(wheel() if self.path.endswith(".whl") else b'<a href="/glaze-1-py3-none-any.whl">far</a>')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.host = [], f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def tidy(project, monkeypatch):
    for name in [name for name in os.environ if name.lower().startswith(("pip_", "npm_", "cargo_home"))]:
        monkeypatch.delenv(name)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    yield
    stop_all(project)


def stop_all(project):
    for record in background.list_background(project.tools.workspace):
        background.stop(project.tools.workspace, record["id"])


def allow(project, *hosts):
    change_hosts(project.tools.workspace, project.root, add=hosts)


def make_environment(project, index):
    """With the tests' own pip, which is quicker than installing one."""
    venv.create(project.root / ".venv", symlinks=True)
    (next(project.root.glob(".venv/lib/*/site-packages")) / "pip").symlink_to(Path(pip.__file__).parent)
    project.write("../.config/pip/pip.conf", f"[global]\nindex-url = http://{index.host}/simple\n")
    project.write(".gitignore", ".venv\n__pycache__\n")


def test_commands_share_a_loopback_that_is_not_the_machines_nor_a_jobs(project, index):
    project.write("page", "hello")
    assert "only this project's confined commands" in project.sh(SERVE, background=True).output
    for tainted in (False, True):
        result = project.call("shell_exec", {"command": PATIENTLY.format("page")}, tainted=tainted)
        assert (result.output, result.outside) == ("hello", False)

    closed = project.sh(f"curl -s http://{index.host}/")
    assert closed.outcome == "failed" and "a port of the machine itself" in closed.output and not index.asked
    assert project.sh(f"curl -s http://{index.host}/", unconfined=True).pending
    (job := project.tools.workspace.root / "jobs/one").mkdir(parents=True)
    assert "exit status 7" in project.call("shell_exec", {"command": "curl -s localhost:5000"}, job_folder=job).output

    name = network_name(project.tools.workspace, Caller(project.root))
    assert marks(name, "loopback")
    stop_all(project)
    assert not marks(name, "loopback")


@pytest.mark.parametrize("nsenter", [engine.NSENTER, "/bin/false"])
def test_a_turn_keeps_its_loopback_until_it_ends(project, monkeypatch, nsenter):
    monkeypatch.setattr(engine, "NSENTER", nsenter)
    workspace, caller = project.tools.workspace, Caller(project.root)
    engine.forget_engine(workspace)
    toolbox = Toolbox(workspace, load_catalog(workspace), Events(workspace), Control(), None, keeps_loopback=True)
    project.write("look", "readlink /proc/self/ns/net /proc/[0-9]*/fd/* | grep -E '^(net|user):'")
    try:
        seen = {toolbox.call("shell_exec", {"command": "sh look"}, caller).output for _ in range(2)}
        (mark,) = marks(network_name(workspace, caller), "loopback")
        assert seen == {f"net:[{mark.read_text().split()[-1]}]\n"}
    finally:
        toolbox.close()
        engine.forget_engine(workspace)
    assert not marks(network_name(workspace, caller), "loopback")


@pytest.mark.skipif(os.getuid() != 0, reason="the other tests have shown it")
def test_a_user_without_privileges_can_make_a_loopback():
    python = shutil.which("python3", path=os.defpath)
    check = "from socket import *; server = create_server(('127.0.0.1', 0)); create_connection(server.getsockname())"
    sandbox = [shutil.which("bwrap"), *engine.ISOLATION, "--share-net", python, "-c", check]
    source = Path(engine.JOIN[-1]).read_text()
    subprocess.run([python, "-c", source, "new", "-", *sandbox], user=65534, group=65534, cwd="/", check=True)


def test_where_none_can_be_held_the_network_is_asked_for(project, monkeypatch):
    monkeypatch.setattr(engine, "JOIN", ("/bin/false",))
    engine.forget_engine(project.tools.workspace)
    try:
        assert project.verdict("curl localhost:5000").rule == "sandbox.network"
        assert project.sh("echo $((1 + 1))").output == "2\n"
    finally:
        engine.forget_engine(project.tools.workspace)


def test_the_proxy_passes_only_what_is_allowed_and_what_it_fetches_taints(project, index):
    by_name = f"localhost:{index.server_port}"
    allow(project, by_name)
    assert "leads to a private address" in project.sh(f"curl -s {by_name}").output
    refused = project.script(f"curl -s --noproxy '' http://127.0.0.2:{index.server_port}")
    assert "has not allowed: wolf-project allow 127.0.0.2" in refused.output and not refused.outside
    assert not index.asked

    allow(project, index.host)
    for command in (f"curl -s {by_name}/a?b", f"curl -s --proxytunnel http://{index.host}/a?b"):
        result = project.sh(command)
        assert "far" in result.output and result.outside
    assert "407" in project.script(f'curl -si -x "${{http_proxy#*@}}" {index.host}').output
    assert index.asked == ["/a?b"] * 2

    own = project.script(f"{SERVE} >/dev/null 2>&1 & {PATIENTLY.format('.git/HEAD')}; kill $!")
    assert own.output.startswith("ref: ") and not own.outside


def test_a_server_that_is_not_up_refuses_curl_though_a_local_index_is_allowed(project, index, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{index.host}")  # The owner's own.
    allow(project, index.host, f"localhost:{index.server_port}")
    fetch = f"{sys.executable} -c \"from urllib.request import urlopen; urlopen('http://{index.host}/beside')\""
    command = f"curl -s 127.0.0.1:5000; echo ended $?; curl -s http://localhost:5000/a; echo ended $?; {fetch}"
    assert project.call("shell_exec", {"command": command}).output.count("ended 7") == 2
    assert index.asked == ["/beside"]


def test_a_tainted_turn_bars_the_whole_project_until_the_owner_approves(project, index):
    allow(project, index.host)
    fetch, questions = {"command": f"curl -s {index.host}"}, []
    turn = project.tools.toolbox(ask=lambda question: questions.append(question) or "once")
    assert turn.call("shell_exec", fetch, Caller(project.root)).outside and not questions

    assert "has read text from outside" in project.script(fetch["command"]).output
    assert project.verdict(fetch["command"]).rule == "sandbox.proxy"
    assert "far" in turn.call("shell_exec", fetch, Caller(project.root, tainted=True)).output
    assert len(questions) == 1 and len(index.asked) == 2
    turn.close()
    assert "far" in project.script(fetch["command"]).output


def test_what_a_background_command_fetches_taints_the_turn(project, index):
    allow(project, index.host)
    turn, caller = project.tools.toolbox(), Caller(project.root)
    turn.call("shell_exec", {"command": f"sleep 0.2; curl -s {index.host}", "background": True}, caller)
    wait_for(lambda: background.list_background(project.tools.workspace)[0]["status"] != "running")
    log = background.list_background(project.tools.workspace)[0]["log"]
    assert turn.call("file_read", {"path": log}, caller).outside


def test_an_install_into_the_active_environment_brings_no_program_that_poses_as_another(project, index, monkeypatch):
    make_environment(project, index)
    monkeypatch.setenv("PATH", str(project.root / ".venv/bin"), prepend=os.pathsep)
    result = project.sh("python -m pip install -q glaze", allow=("shell_exec(python -m pip install *)",))
    assert (result.outcome, result.outside) == ("success", False) and "ls could not be put in" in result.output
    assert project.sh("glaze").output == "celadon\n" and not (project.root / ".venv/bin/ls").exists()
    assert allowed_hosts(project.tools.workspace, project.root) == []


APP = """import glaze, http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n%s" % NAME)
http.server.HTTPServer(("127.0.0.1", 5000), Handler).serve_forever()
"""


def test_the_development_loop_takes_two_approvals_and_then_none(project, index, model):
    make_environment(project, index)
    project.write(
        "test_app.py", "import glaze, unittest\nclass Test(unittest.TestCase):\n    def test(_): glaze.main()\n"
    )
    for feature, expected in (("cups", [(index.host,), "shell_exec(git commit *)"]), ("jugs", [])):
        commands = (
            {"command": ".venv/bin/python -m pip install -q --force-reinstall glaze"},
            {"command": ".venv/bin/python app.py", "background": True},
            {"command": PATIENTLY.format("") + " > served"},
            {"command": f".venv/bin/python -m unittest && git checkout -b {feature} && git add -A"},
            {"command": f"git commit -m 'Serve {feature}'"},
        )
        written = call("file_write", path="app.py", content=APP.replace("NAME", repr(feature.encode())))
        model.script(Reply(calls=[written, *(call("shell_exec", **each) for each in commands)]), Reply("Done."))
        asked = []

        def approve(question, asked=asked):
            asked.append(question.hosts or question.rule)
            return "always"

        reply = Agent.open(project.home.workspace).ask(f"serve {feature}", cwd=project.root, approve=approve)
        stop_all(project)
        assert asked == expected and not reply.outside
        assert {made.outcome for made in reply.tool_calls} == {"success"}
        assert project.git("show", f"{feature}:served") == feature
    assert index.asked.count("/glaze-1-py3-none-any.whl") == 2


def test_the_hosts_that_an_install_offers(project):
    def offered(command):
        findings = project.verdict(command).findings
        return findings.new_hosts if findings.sandboxed else None

    project.write("../.config/pip/pip.conf", "[global]\nindex-url = https://pip.example.org/simple\n")
    project.write("../.npmrc", "registry = https://npm.example.org/\n")
    mirror = '[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+https://cargo.example.org/"\n'
    project.write(".cargo/config.toml", mirror)
    project.write("needs.txt", "# see https://no.example.org\n--extra-index-url https://more.example.org\nglaze\n")
    expected = {
        ".venv/bin/pip install glaze | tail": ["pip.example.org"],
        ". .venv/bin/activate && pip install -r needs.txt": ["more.example.org", "pip.example.org"],
        "pip install -t vendor -i http://localhost:81/ glaze": ["localhost:81", "127.0.0.1:81"],
        "PIP_INDEX_URL=https://example.org .venv/bin/pip install glaze": ["example.org"],
        ".venv/bin/pip install --no-index glaze.whl": [],
        ".venv/bin/pip install --no-index -r ../.npmrc": [],
        "npm ci": ["npm.example.org"],
        "npm install --registry=http://example.org:81 glaze": ["example.org:81"],
        "cargo add glaze": ["cargo.example.org"],
        "pip install glaze": None,
        ".venv/bin/pip install git+ssh://example.org/glaze": None,
        "npm install -g glaze": None,
        "npm ci && curl https://example.org": None,
        "cargo install glaze": None,
    }
    assert {command: offered(command) for command in expected} == expected
    allow(project, "npm.example.org")
    assert project.verdict("npm ci").decision == "allow"
    assert project.verdict("npm ci", tainted=True).decision == "confirm"
    assert project.verdict("npm ci && curl npm.example.org").findings.network.indexes == []


def test_hosts_are_listed_and_removed_and_go_with_trust(project):
    def run(*words, status=0):
        return project.home.run("wolf-project", *words, status=status)

    assert run("allow", "https://Example.org/x", "[::1]:81").record["hosts"] == ["[::1]:81", "example.org"]
    assert "not one host" in run("allow", "*.example.org", status=2).err
    run("disallow", "[::1]:81")
    project.trust()
    assert run("list").record["hosts"] == ["example.org"]
    run("untrust")
    assert "wolf-project trust" in run("allow", "example.org", status=2).err
    assert run("trust").record["hosts"] == []


@given(st.lists(st.sampled_from([*":/@[]. %?\r\n", "::1", "a", "É", "80", "http://", "CONNECT ", "GET ", " HTTP/1.1"])))
def test_any_host_or_request_is_read_or_refused(pieces):
    with suppress(ValueError):
        found = host_and_port("".join(pieces))
        assert host_and_port(spelt(*found)) == found
    with suppress(ValueError):
        assert Request("".join(pieces).encode()).passed_on().endswith(b"\r\n\r\n")
