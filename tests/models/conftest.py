import pytest
from support.lab import Lab
from support.model_server import APIS

from wolftools.models import client
from wolftools.models.providers import ADDRESS_VARIABLES, PRESETS
from wolftools.models.wire import quirks


@pytest.fixture
def lab(home, monkeypatch):
    """The default workspace of `home`, opened in this process with none of the developer's keys."""
    for name in [*ADDRESS_VARIABLES.values(), *(p["api_key_env"] for p in PRESETS.values() if "api_key_env" in p)]:
        monkeypatch.delenv(name, raising=False)
    for name, value in home.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(quirks, "_learnt", {})  # Ports are reused from test to test.
    monkeypatch.setattr(client, "_backoffs", {})
    return Lab(home.workspace)


@pytest.fixture(params=APIS)
def api(request, lab, server):
    """Each dialect in turn, configured as the model."""
    lab.use(server, request.param)
    return request.param
