"""Tab completion in the real shells."""

import pytest
from support.programs import needs
from support.terminal import Terminal

SET_UP = {
    "bash": (["bash", "--norc"], 'eval "$(wolf --completions bash)"'),
    "zsh": (["zsh", "-f"], 'autoload compinit; compinit -u -D; eval "$(wolf --completions zsh)"'),
}
CASES = {
    "wolf consol": "idate",
    "wolf-turn --dry": "-run",
    "wolf session bra": "nch",
    "wolf -a stu": "dio",
    "wolf -f no": "tes.txt",
}


@pytest.fixture
def studio(home):
    home.run("wolf-init", "-a", "studio")
    (home.cwd / "notes.txt").touch()
    return home


@pytest.mark.parametrize("shell", [pytest.param(shell, marks=needs(shell)) for shell in SET_UP])
def test_tab_finishes_commands_flags_agents_and_files(studio, shell):
    argv, set_up = SET_UP[shell]
    terminal = Terminal(studio, *argv, env={"TERM": "dumb"})
    terminal.send(f"{set_up}; echo $((6 * 7))ready\n")
    terminal.expect("42ready")
    for typed, rest in CASES.items():
        terminal.send(f"{typed}\t")
        terminal.expect(rest)
        terminal.send("\x15")
    terminal.send("exit 0\n")
    assert terminal.finish() == 0


@needs("fish")
def test_fish_finishes_the_same(studio):
    asked = "; ".join(f"complete -C '{typed}'" for typed in CASES)
    lines = studio.run("fish", "--no-config", "-c", f"wolf --completions fish | source; {asked}").out.splitlines()
    assert [line.split("\t")[0] for line in lines] == [(typed + rest).split()[-1] for typed, rest in CASES.items()]
