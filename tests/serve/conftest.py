import pytest
from support.daemon import Daemon
from support.home import Home


@pytest.fixture
def daemon(wolf, model):
    with Daemon(wolf) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One daemon with no model, for tests that do not get in each other's way. Its home is `shared.home`."""
    with Home(tmp_path_factory.mktemp("shared")) as home:
        home.run("wolf-init")
        home.configure(serve={"hosts": ["agent.example"]})
        with Daemon(home) as daemon:
            yield daemon


@pytest.fixture(scope="module")
def browser():
    from support.browser import chromium  # Only the page's tests need Playwright.

    with chromium() as browser:
        yield browser
