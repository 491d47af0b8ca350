"""The whole disk is searched for secrets only where a command may name it."""

import pytest
from support.projects import Project, needs_bubblewrap

from wolftools.tools.gate.shell_rule import names_to_search
from wolftools.tools.gate.shell_syntax import ShellLine

SED = "grep -r clay . | sed -E 's/^..//; s/: +/: /'"


@pytest.mark.parametrize(
    "command",
    [
        SED,
        "python3 -c 'print(6 / 3, 7 // 2, \"/\".join(parts))'",
        "ls | awk -F / '{print $1 / 2}' | tr / _ | cut -d / -f 1",
        "grep -rn // src",
        "git commit -m 'Read / write'",
        "cat > a.c <<'END'\n/* Half\n*/ int a = 4 / 2; // two\nEND",
    ],
)
def test_a_slash_in_a_script_or_a_pattern_is_no_folder(command):
    assert not {"/", "//", "/*"} & set(names_to_search(ShellLine(command)))


@pytest.mark.parametrize(
    "command",
    [
        "grep -r key /",
        "grep -r / -e key",
        "rg --files '/'",
        "cd / && grep -r key .",
        "top=/; grep -r key $top",
        "scan --root=/",
        "sh -c 'grep -r key /'",
        "python3 -c 'print(list(os.walk(\"/\")))'",
        "sh <<END\nfind / -name a\nEND",
    ],
)
def test_the_root_counts_where_it_may_be_read(command):
    assert "/" in names_to_search(ShellLine(command))


@needs_bubblewrap
def test_a_sed_script_gets_no_note_of_hidden_folders(tools):
    project = Project(tools).trust()
    project.write("pots", "clay\n")
    assert project.sh(SED).output == "pots:clay\n"
