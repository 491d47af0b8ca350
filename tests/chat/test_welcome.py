import pytest
from support.chat import CTRL_C, ChatTerminal, last_said

IDENTITY = "brain/identity/*.md"
OFFER = "we have not met"


def test_the_answers_are_written_without_a_model_and_can_be_undone(wolf):
    wolf.write("secrets.env", "LAB_KEY=sk-lab-0123456789\n")
    shipped = wolf.read(IDENTITY)
    chat = ChatTerminal(wolf)
    chat.expect(OFFER)
    chat.enter("y", "call you?")
    chat.enter("Inês <!--", "know about you?")
    chat.enter("A potter; my key is sk-lab-0123456789", "your answers?")
    chat.enter("Short, in Portuguese", "call me?")
    chat.enter("Lobo", "Shall I save this?")
    assert wolf.read(IDENTITY) == shipped
    chat.enter("", "wolf-memory undo")
    chat.leave()

    system = wolf.run("wolf-context", "hello").record["system"]
    for fact in ("You are Lobo,", "Short, in Portuguese", "Name: Inês", "A potter; my key is [redacted]"):
        assert fact in system
    wolf.run("wolf-memory", "undo")
    assert wolf.read(IDENTITY).split() == shipped.split()


@pytest.mark.parametrize("keys", ["\r", CTRL_C, "y\rSam\r/skip\r", "y\rSam\r\r\r\rn\r"])
def test_skipping_writes_nothing_and_the_offer_is_not_repeated(wolf, keys):
    shipped = wolf.read(IDENTITY)
    chat = ChatTerminal(wolf)
    chat.expect(OFFER)
    chat.send(keys)
    chat.expect("Skipped.")
    chat.leave()
    assert wolf.read(IDENTITY) == shipped

    again = ChatTerminal(wolf)
    again.leave()
    assert OFFER not in again.text


def test_a_first_message_skips_it_and_is_answered(wolf, model):
    ChatTerminal(wolf).turn("what time is it?", "Skipped.")
    assert last_said(model.requests[0]).endswith("what time is it?")


@pytest.mark.parametrize(
    "use", [lambda wolf: wolf.run("wolf", "hello"), lambda wolf: wolf.write("brain/identity/soul.md", "Be terse.")]
)
def test_a_workspace_in_use_is_not_welcomed(wolf, model, use):
    use(wolf)
    chat = ChatTerminal(wolf)
    chat.leave()
    assert OFFER not in chat.text


def test_a_script_is_never_asked(wolf, model):
    shipped = wolf.read(IDENTITY)
    assert wolf.run("wolf-chat", stdin="y\nSam\n").out == "ok\nok\n"
    assert wolf.read(IDENTITY) == shipped
    assert not wolf.files("store/first-conversation.json")
