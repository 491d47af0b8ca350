"""`wolf` on a pseudo-terminal: drawing, the first run, and the key binding in the real shells."""

from threading import Event

import pytest
from support.chat import last_said
from support.model_server import Failure, Reply, call
from support.programs import needs
from support.screen import screen_of, shown
from support.terminal import Terminal

SHELLS = {
    "bash": (["bash", "--norc"], 'eval "$(wolf --shell bash)"'),
    "zsh": (["zsh", "-f"], 'eval "$(wolf --shell zsh)"'),
    "fish": (["fish", "--no-config"], "wolf --shell fish | source"),
}
ALT_E = "\x1be"


def test_markdown_is_drawn_as_it_streams_with_one_line_for_each_call(wolf, model):
    (wolf.cwd / "list").write_text("slate")
    thinking, streaming = Event(), Event()
    calls = [call("shell_exec", command="cat list"), call("file_read", path="gone")]
    lines = "".join(f"line {number}\n" for number in range(60))
    model.script(
        Reply(["", "Looking."], calls, hold=thinking),
        Reply(["# Roof\n\nUse **slate", f"** here.\n\n- one\n\n```\n{lines}```"], hold=streaming),
    )
    terminal = Terminal(wolf, "wolf", "what roof?")
    terminal.expect("thinking")
    thinking.set()
    terminal.expect("**slate")
    streaming.set()
    assert terminal.finish() == 0
    why = "  │ ~/project/gone: No such file or directory; ~/project holds: list"
    calls = ["✓ shell_exec cat list", "  │ slate", "✗ file_read gone: failed", why]
    prose = ["Roof", "", "Use slate here.", "", " • one", ""]
    assert shown(terminal) == ["Looking.", "", *calls, "", *prose, "```", *lines.splitlines(), "```"]


def test_a_question_and_a_warning_are_not_drawn_over(wolf, model):
    wolf.configure(model="lab/down", fallback=["lab/test"])
    write = call("file_write", path=str(wolf.path / "note"), content="hi")
    model.script(Failure(401), Reply(calls=[write]), "**Done**")
    terminal = Terminal(wolf, "wolf", "write it")
    terminal.expect("Allow?")
    terminal.send("y\n")
    assert terminal.finish() == 0
    rows = shown(terminal)
    assert any("falling back" in row for row in rows) and rows[-4].endswith("no: y")
    assert rows[-1] == "Done" and not any("thinking" in row for row in rows)
    assert screen_of(terminal).buffer[len(rows) - 1][0].bold


@pytest.mark.parametrize("how", ["dumb", "no extra"])
def test_where_it_cannot_be_drawn_the_reply_is_plain(wolf, model, how):
    (wolf.path / "sitecustomize.py").write_text("import sys; sys.modules['rich'] = None")
    model.script(Reply(["**One**\n\n", "two"]))
    terminal = Terminal(
        wolf, "wolf", "hello", env={"TERM": "dumb"} if how == "dumb" else {"PYTHONPATH": str(wolf.path)}
    )
    assert terminal.finish() == 0 and shown(terminal) == ["**One**", "", "two"]


@pytest.mark.parametrize("program", [["wolf", "hello"], ["wolf-chat"]])
def test_a_first_run_offers_the_choice_before_any_download(wolf, server, program):
    wolf.write("brain/identity/user.md", "# User\n\nThe owner keeps bees.\n")
    server.script("Welcome")
    terminal = Terminal(wolf, *program, env={"ANTHROPIC_BASE_URL": server.url})
    if program == ["wolf-chat"]:
        terminal.expect("/help")
        terminal.send("hello\r")
    steps = [("Choose 1", "2"), ("No Ollama", "1"), ("Which provider", "anthropic"), ("not shown", "sk-first-run-key")]
    for question, answer in steps:
        terminal.expect(question)
        terminal.send(f"{answer}\n")
    terminal.expect("Welcome")
    terminal.send("\x04")
    assert terminal.finish() == 0 and "sk-first-run-key" not in terminal.text
    assert wolf.config["model"] == "anthropic" and "sk-first-run-key" in wolf.read("secrets.env")


def test_a_running_ollama_is_offered_and_not_taken_unasked(wolf, server):
    server.ollama_models = {"able": ["completion", "tools"]}
    terminal = Terminal(wolf, "wolf", "hello", env={"OLLAMA_HOST": server.url})
    terminal.expect("Choose 1")
    assert "Ollama: able" in terminal.text and "model" not in wolf.config
    terminal.send("2\n")
    assert terminal.finish() == 0 and wolf.config["model"] == "ollama/able"


def test_leaving_the_choice_downloads_nothing_and_a_script_is_not_asked(wolf):
    terminal = Terminal(wolf, "wolf", "hello")
    terminal.expect("Choose 1")
    terminal.send("\x03")
    assert terminal.finish() == 1 and "model" not in wolf.config and not (wolf.path / ".cache/huggingface").exists()
    terminal = Terminal(wolf, "sh", "-c", "wolf hello </dev/null")
    assert terminal.finish() == 1 and "Choose" not in terminal.text


@pytest.mark.parametrize("shell", [pytest.param(shell, marks=needs(shell)) for shell in SHELLS])
def test_the_key_leaves_a_command_on_the_line(wolf, model, shell):
    argv, set_up = SHELLS[shell]
    typed = "make it's file $HOME"
    model.script(Failure(400, "not today"), "```\ntouch 'made here'; echo ran | tr a-z A-Z\n```")
    terminal = Terminal(wolf, *argv)
    terminal.send(f"{set_up}; echo set | tr a-z A-Z\n")
    terminal.expect("SET")
    terminal.send(typed + ALT_E)
    terminal.expect("not today")
    terminal.send(ALT_E)  # A failure has left the line as it was.
    terminal.expect("made")
    assert last_said(model.requests[-1]).endswith(typed) and not (wolf.cwd / "made here").exists()
    assert f"for {shell} on" in str(model.requests[-1])
    terminal.send("\n")
    terminal.expect("RAN")
    terminal.send("exit 0\n")
    assert terminal.finish() == 0 and (wolf.cwd / "made here").exists()
