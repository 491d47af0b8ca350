import signal

import pytest
from hypothesis import settings
from support.home import Home

settings.register_profile("seeded", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("seeded")
# A shell ignores Ctrl-C in what it starts with &, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def home(tmp_path):
    """An empty home folder, with no workspace yet."""
    with Home(tmp_path) as home:
        yield home


@pytest.fixture
def wolf(home):
    """A home folder with a default workspace and no model."""
    home.run("wolf-init")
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
