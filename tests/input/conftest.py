import pytest
from support.home import Home
from support.lived_in import LivedIn
from support.model_server import ModelServer


@pytest.fixture(scope="session")
def _lived_in(tmp_path_factory):
    with Home(tmp_path_factory.mktemp("lived-in")) as home, ModelServer() as server:
        yield LivedIn(home, server)


@pytest.fixture
def lived(_lived_in):
    """A workspace with one of everything in it."""
    _lived_in.put_back()
    return _lived_in
