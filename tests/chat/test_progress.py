"""Watching a turn work, in wolf and in wolf-chat."""

import re

import pytest
from support.home import wait_for
from support.model_server import Reply, call
from support.screen import screen_of, shown
from support.terminal import Terminal

KEY = "sk-kiln-0123456789abcdef0123456789"


@pytest.mark.parametrize("command", ["wolf", "wolf-chat"])
def test_output_shows_as_it_comes_and_an_edit_as_a_diff_with_no_secret(wolf, model, command):
    wolf.write("secrets.env", f"KILN_API_KEY={KEY}\n")
    wolf.configure(allow=["shell_exec", "file_edit"], sandbox=False)
    (wolf.cwd / "pot.py").write_text(f"heat = 900  # {KEY}\n")
    script = f"printf 'warming\\n{KEY[:20]}'; until [ -e go ]; do sleep 0.1; done; echo {KEY[20:]}; seq 7701 7704"
    (wolf.cwd / "fire").write_text(script)
    calls = [call("shell_exec", command="sh fire"), call("file_edit", path="pot.py", old="900", new="1200")]
    model.script(*(Reply(calls=[each]) for each in calls), "Fired.")
    terminal = Terminal(wolf, command, *(["fire it"] if command == "wolf" else []))
    if command == "wolf-chat":
        terminal.expect("/help")
        terminal.send("fire it\r")
    terminal.expect("warming")
    assert KEY[:20] not in "".join(shown(terminal))
    (wolf.cwd / "go").touch()
    terminal.expect("Fired.")
    if command == "wolf-chat":
        terminal.send("/quit\r")
    assert terminal.finish() == 0
    screen = "\n".join(shown(terminal))
    assert re.search(r"step 1 · cost unknown · [\d,]+ tokens", terminal.text)
    assert all(text in screen for text in ("7704", "-heat = 900  # [redacted]", "+heat = 1200  # [redacted]"))
    assert "warming" not in screen and "step 1" not in screen and KEY[:20] not in screen


@pytest.mark.parametrize("command", ["wolf", "wolf-chat"])
def test_a_narrow_terminal_shows_what_a_call_acts_on_and_that_it_was_stopped(wolf, model, command):
    wolf.write("secrets.env", f"KILN_API_KEY={KEY}\n")
    wolf.configure(allow=["shell_exec", "file_write"], sandbox=False)
    (wolf.cwd / "fire").write_text(f"printf '{KEY[:20]}\\033[1;31m{KEY[20:]}\\033[0m is hot\\n'; sleep 60")
    calls = [
        call("plan", steps=[{"text": "Glaze", "status": "pending"}]),
        call("file_write", content="cone 6\n", path="log"),
        call("shell_exec", timeout=90, command="sh fire"),
    ]
    model.script(Reply(calls=calls, cost=0.25, usage=(1000, 1, 0)))
    terminal = Terminal(wolf, command, *(["fire it"] if command == "wolf" else []), columns=45)
    if command == "wolf-chat":
        terminal.expect("/help")
        terminal.send("fire it\r")
    terminal.expect("is hot")

    def rows():
        terminal.read_on()
        return [row.rstrip() for row in screen_of(terminal, columns=45).display if row.strip()]

    wait_for(lambda: re.search(r"step 1 · \$0.2500( · [\d,]+ tokens)?$", rows()[-1]))
    terminal.send("\x03")
    terminal.expect("the turn was stopped")
    screen = "\n".join(rows()) + "\n"
    assert all(text in screen for text in ("file_write log\n", "sh fire (timeout=90)", "[redacted] is hot\n"))
    assert re.search(r": stopped\n|\[stopped\]", screen) and "failed" not in screen and "{" not in screen
    if command == "wolf-chat":
        terminal.send("/quit\r")
        terminal.finish()
        Terminal(wolf, command).expect('"go on" continues it')
