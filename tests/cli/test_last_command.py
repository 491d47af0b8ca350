"""What "why did that fail?" brings, in the real shells and under a tmux server of the test's own."""

import tempfile

import pytest
from support.home import wait_for
from support.model_server import Failure
from support.programs import needs
from support.terminal import Terminal

from wolftools.cli.last_command import asks_about_failure, masked, output_of

LOAD_BASH = 'eval "$(wolf --shell bash)"'
SHELLS = {
    "bash": ("bash --norc", f"HISTCONTROL=ignoreboth:erasedups; {LOAD_BASH}"),
    "zsh": ("zsh -f", 'eval "$(wolf --shell zsh)"'),
    "fish": ("fish --no-config", "wolf --shell fish | source"),
}
# Where no bash 3.2 is at hand, a later one is made to take its branches.
AS_BASH_3 = r"""eval "$(wolf --shell bash | sed 's/BASH_VERSINFO\[0\]/3/')" """
WHY = 'wolf --new "why did that fail?"'


def attached(request):
    return str(request["messages"][-1]).partition('<attachment name="last command">')[2]


def test_only_a_question_about_the_last_command_counts():
    yes = """why did that fail?|Why did it fail|why didn’t that work?|what went wrong|what's wrong with that command?
        |why is this failing, and how do I fix it?|explain that error|fix the last command|hmm, why did that crash?
        |can you tell me why that failed|what does this error mean?|why did the last command fail? Be brief
        |why did that fail - any idea?|why did that fail\nbe brief|why did that fail? I have installed gcc"""
    no = """hello|why did the Roman empire fail?|why did that fail to convince them?|what went wrong in 1929?|fix that
        |translate: why did that fail?|what is wrong with my roof|why did that bank fail|fix the failing test|why?
        |what happened|explain the error handling here|what is the command for listing files
        |What went wrong, in your view, with Brexit?|what's wrong? you seem slow|why did it fail, the Apollo 13 tank?
        |what is wrong and what is right?|why did it break? my dishwasher was new|explain the command, tar
        |what does this error mean? TypeError: x is undefined|what broke.txt says"""
    assert [message for message in yes.split("|") if not asks_about_failure(message)] == []
    assert [message for message in no.split("|") if asks_about_failure(message)] == []
    assert asks_about_failure("why didn't that work?", has_failed=False)
    assert not asks_about_failure("why did it fail?", has_failed=False)


@pytest.mark.parametrize(
    "line",
    [
        "API_TOKEN=% make",
        "export DB_PASS='%'",
        "set -x API_KEY %",
        "curl -H 'Authorization: Bearer %' host",
        'curl -H "X-Api-Key: %" host',
        "curl -s -u me:% host",
        "curl 'host/?a=1&access_token=%&b=2'",
        """curl -d '{"password": "%"}' host""",
        "deploy --fast --password % now",
        "deploy --api-key=% now",
        "mysql -u root -p% shop",
        "psql postgres://me:%@db/shop",
        "redis-cli -a % ping",
        "echo % | docker login --password-stdin",
        "openssl enc -pass pass:%",
        "aws_secret_access_key = %",
        "npm config set //host/:_authToken %",
        "curl -H 'Cookie: %' host",
    ],
)
def test_a_typed_key_is_masked_wherever_it_stands(line):
    shown = masked(f"{line}\nrefused %".replace("%", "hunter2hunter2"))
    assert "hunter2" not in shown and shown.startswith(line[:4]) and shown.endswith("\nrefused [redacted]")


def test_other_text_is_left_and_the_output_is_that_of_the_command_alone():
    plain = "mkdir -p out && CC=gcc make --jobs 4\nmain.c:3: error: expected ';'\nKeyError: 'name'"
    assert masked(plain) == plain
    pane = ["% cat diary", "private", "% mk", "old", "% mk      10:02", "zsh: command not found: mk", f"% {WHY}", "So."]
    assert output_of("mk", pane) == "zsh: command not found: mk"
    assert output_of("seq 300", [str(number) for number in range(300)]).startswith(
        "[100 earlier lines are left out]\n100"
    )


@needs("tmux")
@pytest.mark.parametrize("shell", [pytest.param(shell, marks=needs(shell)) for shell in SHELLS])
def test_under_tmux_the_question_brings_the_command_its_status_and_its_output(wolf, model, shell):
    program, set_up = SHELLS[shell]
    wolf.write("secrets.env", "KILN_KEY=sk-kiln-0123456789\n")
    (wolf.cwd / "fire").write_text("echo the kiln cracked, sk-kiln-0123456789 >&2; exit 7")
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.

        def tmux(*words):
            return wolf.run("tmux", "-S", f"{folder}/socket", "-f", "/dev/null", *words).out

        def enter(line, awaited):
            tmux("send-keys", "-l", line, ";", "send-keys", "Enter")
            wait_for(lambda: awaited in tmux("capture-pane", "-p").rstrip().rpartition("\n")[0])

        def ask(line):
            model.script(answer := f"Answer {len(model.requests)}.")
            enter(line, answer)
            return attached(model.requests[-1])

        tmux("new-session", "-d", "-x", "150", "-y", "50", program)
        try:
            enter(f"{set_up}; echo earlier | tr a-z A-Z", "EARLIER")
            enter("env API_TOKEN=hunter2hunter2 sh fire", "cracked")
            brought = ask(WHY)
            expected = (
                r"$ env API_TOKEN=[redacted] sh fire\n[exit status 7]\n[its output]\nthe kiln cracked, [redacted]"
            )
            assert brought.startswith(rf"\n{expected}\n</attachment>")
            assert "the attachment last command" in wolf.read("brain/conversations/*")  # The source of its taint.
            assert (
                not ask("wolf --new why did the kiln fail")
                and "sh fire" not in str(model.requests[-1]["messages"][-1]).partition("</memory>")[2]
            )
            assert ask(WHY) == brought
            assert r"[exit status 3]\n[its output]\nlate\n</" in ask(f"sh -c 'echo late; exit 3' || {WHY}")
            enter("echo diary | tr a-z A-Z", "DIARY")
            assert not ask("wolf --new tell me of the Tay bridge") and not ask(WHY)
        finally:
            tmux("kill-server")
    assert "hunter2" not in str(model.requests) + wolf.read("brain/**/*.md") + wolf.read("brain/conversations/*")


@pytest.mark.parametrize(
    "set_up",
    [LOAD_BASH, AS_BASH_3, f'{LOAD_BASH}; PROMPT_COMMAND=":; $PROMPT_COMMAND"'],
    ids=["bash", "as bash 3.2", "behind another hook"],
)
def test_bash_follows_repeats_and_hidden_lines_and_no_other_program_is_told(wolf, model, set_up):
    (own := wolf.cwd / "wolf-env").write_text("#!/bin/sh\nenv | grep -c 'sh fire'\n")
    own.chmod(0o755)
    (wolf.cwd / "fire").write_text("echo >> tries; exit $(wc -l < tries)")
    env = {"PS1": "<$?> ", "HISTCONTROL": "ignoreboth", "PATH": f"{wolf.cwd}:{wolf.env['PATH']}"}
    terminal = Terminal(wolf, "bash", "--norc", env=env)
    terminal.expect("<0> ")

    def enter(line, status):
        terminal.send(f"{line}\n")
        terminal.expect(f"<{status}> ")

    for line, status in [(set_up, 0), ("sh fire", 1), ("sh fire", 2), ("", 2), (WHY, 0)]:
        enter(line, status)
    assert attached(model.requests[-1]).startswith(r"\n$ sh fire\n[exit status 2]\n</attachment>")
    for line, status in [("wolf env", 1), ("history > kept", 0), (" sh fire", 3), (WHY, 0)]:
        enter(line, status)
    assert not attached(model.requests[-1]) and (wolf.cwd / "kept").read_text().count("sh fire") == 1
    terminal.send("exit 0\n")
    assert terminal.finish() == 0


def test_the_key_works_without_what_bash_4_added(wolf, model):
    typed = "make it's file; $(touch ran) !!"
    model.script(Failure(400, "not today"), "touch 'made here'; echo ran | tr a-z A-Z")
    terminal = Terminal(wolf, "bash", "--norc")
    terminal.send(f"{AS_BASH_3}; echo set | tr a-z A-Z\n")
    terminal.expect("SET")
    terminal.send(f"{typed}\x1be")
    terminal.expect("not today")
    terminal.expect(typed)
    terminal.send("\x1be")
    terminal.expect("made here")
    assert model.requests[-1]["messages"][-1]["content"] == typed and not list(wolf.cwd.iterdir())
    terminal.send("\n")
    terminal.expect("RAN")
    terminal.send("exit 0\n")
    assert terminal.finish() == 0 and [path.name for path in wolf.cwd.iterdir()] == ["made here"]
