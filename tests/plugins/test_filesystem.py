"""The file tools."""

import os

import pytest
from support.variants import SAVED_AS

from wolftools.tools.caller import Caller


def test_a_file_is_written_appended_to_patched_and_read(tools):
    path = str(tools.workspace.scratch / "new/plan.md")
    tools.run("file_write", path=path, content="cone 6\n")
    tools.run("file_write", path=path, content="hold\ncone 6\n", mode="append")
    assert "2 occurrences" in tools.run("file_edit", path=path, all=True, old="cone 6", new="cone 10")["output"]
    assert tools.run("file_read", path=path, startLine=2)["output"] == "hold\ncone 10\n"
    assert "is not in" in tools.run("file_edit", path=path, all=True, old="cone 7", new="", status=1)["output"]
    near = tools.home.run(
        "wolf-tool", "run", "file_write", '{"path": "a", "content": "one"}', cwd=tools.workspace.scratch
    )
    assert near.record["output"] == "wrote 3 characters to a"


@pytest.mark.parametrize("form", ["bom", "crlf", "notepad"])
def test_a_patch_keeps_the_way_a_file_was_saved(tools, form):
    path = tools.home.write("scratch/plan.md", SAVED_AS[form]("één\ntwo\nthree\n"))
    path.chmod(0o750)
    tools.run("file_edit", path=str(path), all=True, old="één\ntwo", new="one\n2")
    assert path.read_bytes() == SAVED_AS[form]("one\n2\nthree\n")
    assert path.stat().st_mode & 0o777 == 0o750


def test_what_is_not_text_is_refused_or_shown_as_an_image(tools):
    cwd, toolbox = tools.home.cwd, tools.toolbox()
    (cwd / "blob").write_bytes(b"\0\1\2")
    (cwd / "photo").write_bytes(b"\x89PNG\r\n")
    os.mkfifo(cwd / "pipe")
    results = {
        name: toolbox.call("file_read", {"path": name}, Caller(cwd)) for name in ("blob", "pipe", "gone", "photo")
    }
    assert [result.outcome for result in results.values()] == ["failed", "failed", "failed", "success"]
    assert [image["media_type"] for image in results["photo"].images] == ["image/png"]
    assert tools.events("capability.error") == []


def test_reading_a_log_counts_as_outside_text(tools):
    episode = tools.write("brain/hippocampus/episodes/2026-03-10.md", "# 2026-03-10\n")
    assert [tools.run("file_read", path=str(path))["outside"] for path in (episode, tools.workspace.user)] == [
        True,
        False,
    ]
