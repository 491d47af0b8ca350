from textwrap import dedent

import pytest
from support.telegram_server import TelegramServer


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
