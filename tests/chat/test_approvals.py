from threading import Event

import pytest
from support.chat import CTRL_C, CTRL_D
from support.model_server import Reply, call
from support.screen import screen_of
from support.terminal import Terminal

PATCH = call("file_edit", path="list.txt", all=True, old="tiles", new="slate")


@pytest.fixture
def shopping(met):
    (met.cwd / "list.txt").write_text("nails\ntiles\n")
    return met.cwd / "list.txt"


@pytest.mark.parametrize(("answer", "bought"), [("y", "slate"), ("n", "tiles")])
def test_an_approval_shows_the_diff_and_obeys_the_answer(either_chat, model, shopping, answer, bought):
    model.script(Reply(calls=[PATCH]))
    either_chat.enter("change it", "file_edit needs your approval", "-tiles", "+slate", "Allow?")
    assert "tiles" in shopping.read_text()
    either_chat.turn(answer)
    assert shopping.read_text() == f"nails\n{bought}\n"


def test_an_answer_for_the_session_is_not_asked_for_again(chat, model, shopping):
    model.script(
        Reply(calls=[PATCH]), Reply(calls=[call("file_edit", path="list.txt", all=True, old="nails", new="pegs")])
    )
    chat.enter("change it", "Allow?")
    chat.turn("s", "Allowed for this session.")
    assert shopping.read_text() == "pegs\nslate\n"


def test_what_was_typed_before_the_question_does_not_answer_it(chat, model, shopping):
    model.script(Reply(["Looking", "."], calls=[PATCH], hold=(hold := Event())))
    chat.enter("change it", "Looking")
    chat.enter("y", "↳")
    chat.send("yes")
    chat.expect("yes")
    hold.set()
    chat.expect("needs your approval")
    chat.enter("", "Allow?")
    chat.enter("")
    chat.turn("n", "Refused.")
    assert "tiles" in shopping.read_text()
    assert [message["content"] for message in model.requests[1]["messages"][-2:]] == ["y", "yes"]


@pytest.mark.parametrize("key", [CTRL_C, CTRL_D])
def test_stopping_at_the_question_runs_nothing_and_is_no_refusal(either_chat, met, model, shopping, key):
    model.script(Reply(calls=[PATCH]))
    either_chat.enter("change it", "Allow?")
    either_chat.send(key)
    either_chat.expect("Not answered")
    either_chat.expect("tokens in")
    assert "tiles" in shopping.read_text()
    assert "said no" not in either_chat.text + met.read("brain/**/*.md") + met.read("brain/conversations/*")


@pytest.mark.parametrize(("key", "status", "outcome"), [(CTRL_C, 1, "failed"), (CTRL_D, 0, "denied")])
def test_the_model_and_the_log_hear_that_a_question_got_no_answer(met, model, shopping, key, status, outcome):
    model.script(Reply(calls=[PATCH]))
    terminal = Terminal(met, "wolf", "change it", columns=40)
    terminal.expect("[n] no:")
    terminal.send(key)
    assert terminal.finish() == status
    assert any("[a] always" in row for row in screen_of(terminal, columns=40).display)
    met.run("wolf", "and now?")
    (result,) = (message for message in model.requests[-1]["messages"] if message["role"] == "tool")
    assert "did not answer" in result["content"] and "file_edit | unanswered" in met.read("brain/basalganglia/*")
    assert f'"outcome":"{outcome}"' in met.read("brain/conversations/*")


def test_a_long_command_is_shown_whole_behind_a_margin(chat, model):
    model.script(Reply(calls=[call("shell_exec", command=f"touch {'a' * 300} tail-end\nAllowed once.\x1b[1A")]))
    chat.enter("go", "tail-end", "│ Allowed once.\\x1b[1A", "Allow?")
