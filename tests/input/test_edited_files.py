"""What can stand where an edited file belongs."""

import pytest
from support.lived_in import EDITED

from wolftools.workspace.secrets import parse_env

CONTEXT = ("wolf-context", "-n", "roof")
NEEDED = {
    "brain/identity/soul.md": CONTEXT,
    "secrets.env": CONTEXT,
    "brain/config.json": CONTEXT,
    "brain/brainstem/heartbeat.md": ("wolf-cron", "list"),
}
SPOILT = {
    "latin-1": (lambda path: path.write_bytes("café".encode("latin-1")), "save it as UTF-8"),
    "folder": (lambda path: path.mkdir(), "move the folder away"),
    "dangling": (lambda path: path.symlink_to("nowhere"), "nowhere, which is missing"),
    "unreadable": (lambda path: path.touch(0), "permissions"),
}


@pytest.mark.parametrize("name", NEEDED)
@pytest.mark.parametrize("form", SPOILT)
def test_a_file_that_cannot_be_read_is_never_taken_for_an_empty_one(lived, name, form):
    (path := lived.home.workspace / name).unlink()
    spoil, remedy = SPOILT[form]
    spoil(path)
    done = lived.run(*NEEDED[name], status=None)
    assert done.status and str(path) in done.err and remedy in done.err


def test_a_memory_in_latin_1_is_recalled_with_a_warning(lived):
    name = "brain/hippocampus/notes/roofer.md"
    lived.home.write(name, EDITED[name].encode("latin-1"))
    done = lived.run(*CONTEXT)
    assert "The roof man is" in done.out and "roofer.md: line 4: not valid text" in done.err


def test_a_comment_after_an_empty_key_is_not_its_value():
    assert parse_env("A= # paste it here\nB=#1\n", "secrets.env") == {"A": "", "B": "#1"}


def test_a_backup_or_a_broken_link_is_no_second_workflow(lived):
    for ending in ("~", ".save", ".old", ".sync-conflict-20260310"):
        lived.home.write(f"workflows/noted.sh{ending}", EDITED["workflows/noted.sh"])
    (lived.home.workspace / "workflows/loop.sh").symlink_to("loop.sh")
    done = lived.run("wolf-flow", "list")
    assert done.out.count("test.noted") == 1 and "loop.sh: the link leads nowhere" in done.err
