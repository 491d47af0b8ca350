"""A long result is cut to the model's window, its advice leads to the rest, and images in base64 are folded."""

import base64
import json
import random
import re

import pytest

from wolftools.tools.caller import Caller

IMAGE = base64.b64encode(random.Random(1).randbytes(30_000)).decode()


def run(tools, name, **arguments):
    caller = Caller(tools.home.cwd, allow=("file_write", "file_edit", "shell_exec"))
    return tools.toolbox().call(name, arguments, caller)


@pytest.mark.parametrize(("window", "shown"), [(8_000, 4_000), (32_000, 12_000), (200_000, 60_000)])
def test_the_limit_follows_the_window(tools, window, shown):
    lab = {"base_url": tools.home.closed_url, "context_window": window}
    tools.home.configure(model="lab/test", providers={"lab": lab})
    (tools.home.cwd / "long").write_text("some words\n" * 10_000)
    assert shown < len(run(tools, "file_read", path="long").output) < shown + 400


@pytest.mark.parametrize("name", ["long.txt", "long.html"])
@pytest.mark.parametrize("seed", range(3))
def test_the_advised_ranges_are_whole_and_hold_all_that_was_cut(tools, name, seed):
    rng = random.Random(seed)
    lines = [f"<p>line{number}:{' wörd' * rng.randrange(40)}</p>" for number in range(rng.randrange(150, 500))]
    (tools.home.cwd / name).write_text("<html>\n\n" + "\n".join(lines))
    seen = run(tools, "file_read", path=name).output
    advice = re.search(r"characters cut; (.*) …\]", seen)[1]
    for first, last in re.findall(r"(\d+) to (\d+)", advice):
        part = run(tools, "file_read", path=re.search(r"/\S+", advice)[0], startLine=int(first), endLine=int(last))
        assert "characters cut" not in part.output
        seen += part.output
    assert all(f"line{number}:" in seen for number in range(len(lines)))


def test_one_long_line_is_read_on_by_a_command(tools):
    (tools.home.cwd / "line").write_text(" ".join(f"é{number}" for number in range(3000)))
    advice = re.search(r"characters cut; (.*) …\]", run(tools, "file_read", path="line").output)[1]
    command, path = re.search(r"sed.*\d(?=;)", advice)[0], re.search(r"/\S+", advice)[0]
    assert " é1500 " in tools.home.sh(f"cat {path} | {command}").out


@pytest.mark.parametrize(
    "text",
    [
        f"before\r\n![kiln](data:image/png;base64,{IMAGE}) beside\r\nafter\r\n",
        json.dumps({"source": "before", "data": {"image/png": IMAGE + "\n"}, "then": "after"}, indent=1),
    ],
    ids=["note", "notebook"],
)
def test_an_image_is_folded_in_a_read_and_whole_after_a_write(tools, text):
    (file := tools.home.cwd / "note.md").write_bytes(text.encode())
    shown = run(tools, "file_read", path="note.md").output
    assert len(shown) < 200 and "after" in shown
    note = re.search(r"\[image folded.*?\]", shown)[0]
    assert run(tools, "file_write", path="note.md", content=shown.replace("before", "first")).outcome == "success"
    assert file.read_bytes() == text.replace("before", "first").encode()
    assert run(tools, "file_edit", path="note.md", old=note, new=f"{note}!").outcome == "success"
    assert IMAGE in file.read_text() and "folded" not in file.read_text()
    assert run(tools, "file_write", path="copy.md", content=shown).outcome == "failed"
    assert run(tools, "shell_exec", command=f"echo '{note}' > copy.md").outcome == "failed"
    assert not (tools.home.cwd / "copy.md").exists()


def test_an_edit_finds_nothing_inside_an_image(tools):
    text = f"Qz\r\n![](data:image/png;base64,{IMAGE}Qz)\r\nQz\r\n"
    (file := tools.home.cwd / "note.md").write_bytes(text.encode())
    assert run(tools, "file_edit", path="note.md", old="Qz", new="frame", all=True).outcome == "success"
    assert file.read_bytes() == text.replace("Qz\r", "frame\r").encode()
    assert run(tools, "file_edit", path="note.md", old="h", new="H", all=True).outcome == "failed"


def test_a_command_that_only_looks_has_images_folded_too(tools):
    image = "iVBORw0KGgo" + "Ab9/" * 500
    (tools.home.cwd / "note.md").write_text(f"![pot](data:image/png;base64,{image})\nend\n")
    assert run(tools, "shell_exec", command="cat note.md").output == run(tools, "file_read", path="note.md").output
    assert image not in run(tools, "shell_exec", command="grep pot note.md").output
    tools.home.configure(allow=["shell_exec"], sandbox=False)
    assert image in run(tools, "shell_exec", command="sh -c 'cat note.md'").output
