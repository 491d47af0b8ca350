import os
import signal
import subprocess
from textwrap import dedent

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from support import tiers
from support.home import Home
from support.new_workspace import NewWorkspace
from support.telegram_server import TelegramServer
from support.tools import Tools

from wolftools.base import errors

settings.register_profile("seeded", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whatever a worker has imported so far, which differs from run to run.
providers._get_local_constants = providers.Constants
# A shell ignores Ctrl-C in what it starts with &, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run the quick tier: a little of every package.")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More workers than cores, since tests also wait: for a poll, a time limit or the disk."""
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores + 1


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        chosen = tiers.quick(items)
        config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
        items[:] = chosen
    if hasattr(config, "workerinput"):
        items[:] = tiers.longest_first(items, config.workerinput["workercount"])


@pytest.fixture(autouse=True)
def _warnings_printed():
    """Library code that a test calls directly warns as it would in a command of its own."""
    errors.print_warnings()
    errors._printed.clear()


@pytest.fixture
def home(tmp_path):
    """An empty home folder, with no workspace yet."""
    with Home(tmp_path) as home:
        yield home


@pytest.fixture(scope="session")
def _new_workspace(tmp_path_factory):
    with Home(tmp_path_factory.mktemp("new-workspace")) as home:
        return NewWorkspace(home)


@pytest.fixture
def wolf(home, _new_workspace):
    """A home folder with a default workspace and no model."""
    _new_workspace.copy_to(home.workspace)
    return home


@pytest.fixture
def server():
    """A scripted model server on a loopback port."""
    from support.model_server import ModelServer

    with ModelServer() as server:
        yield server


@pytest.fixture
def model(wolf, server):
    """The scripted server, configured as the workspace's model."""
    wolf.configure(model="lab/test", providers={"lab": server.provider("openai")})
    return server


@pytest.fixture
def tools(wolf, monkeypatch):
    monkeypatch.setenv("HOME", str(wolf.path))
    return Tools(wolf)


@pytest.fixture
def is_running():
    def is_running(pid):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(int(pid))], capture_output=True, text=True).stdout
        return bool(state.strip()) and not state.strip().startswith("Z")

    return is_running


@pytest.fixture
def workflow(wolf):
    """Write a workflow. One that starts with #! is made executable."""

    def write(name, source):
        path = wolf.write(f"workflows/{name}", dedent(source).lstrip())
        if source.lstrip().startswith("#!"):
            path.chmod(0o755)
        return path

    return write


@pytest.fixture
def telegram(wolf):
    """A Bot API server, paired with its owner."""
    with TelegramServer() as server:
        server.connect(wolf)
        yield server
