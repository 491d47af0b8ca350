from contextlib import ExitStack

import pytest
from support.chat import ChatTerminal
from support.daemon import Daemon


@pytest.fixture
def met(wolf):
    """A workspace whose owner is known, so that there is no first conversation."""
    wolf.write("brain/identity/user.md", "# User\n\nThe owner keeps bees.\n")
    return wolf


@pytest.fixture
def chat(met, model):
    return ChatTerminal(met)


@pytest.fixture(params=["alone", "attached"])
def either_chat(request, met, model):
    """A chat on each of the two backends."""
    with ExitStack() as stack:
        attach = ["--attach", stack.enter_context(Daemon(met)).url] if request.param == "attached" else []
        yield ChatTerminal(met, *attach)
