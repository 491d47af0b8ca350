"""Files as Windows, a web page's clipboard and other programs leave them."""

import subprocess
from codecs import BOM_UTF8
from email.message import EmailMessage
from pathlib import Path

import pytest

from wolftools.base.documents.reading import read_document
from wolftools.base.editing import update_file
from wolftools.base.errors import InputError
from wolftools.base.files import append_text
from wolftools.base.frontmatter import parse_front_matter
from wolftools.base.scripts import command_line
from wolftools.memory.formats.entries import OWNER
from wolftools.memory.formats.episodes import parse_episodes
from wolftools.memory.formats.todo_file import parse_items
from wolftools.memory.index.folders import document_entries
from wolftools.memory.index.indexing import Bookmark, read_on
from wolftools.plugins.filesystem import _text_of
from wolftools.records.pipe import read_records, starts_with_record
from wolftools.workspace.bindings import parse_settings

windows_encodings = pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])


@windows_encodings
def test_a_write_keeps_the_encoding_and_the_line_ends(tmp_path, encoding):
    (path := tmp_path / "a.md").write_bytes("café\r\nold".encode(encoding))
    update_file(path, lambda text: text.replace("old", "new\nnewer"))
    append_text(path, "last\n")
    assert path.read_bytes() == "café\r\nnew\r\nnewer\r\nlast\r\n".encode(encoding)


@windows_encodings
def test_a_script_with_no_interpreter_line_runs_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "before-tool").write_bytes("if true; then\r\n  echo café\r\nfi\r\n".encode(encoding))
    with command_line(path) as argv:
        assert subprocess.check_output(argv) == "café\n".encode()


def test_no_break_spaces_hide_no_item_and_no_field():
    text = "- [ ] send it (waiting for Ann) (due 2027-02-03 16:00)\n".replace(" ", "\xa0")
    (item,) = parse_items(text, Path("todo.md"))
    assert (item.text, item.waiting, item.due) == ("send it", "Ann", "2027-02-03 16:00")
    (entry,) = parse_episodes("## 09:00 — Roof?\n-\xa0**User:** Roof?\n-\xa0**Response:** Slate.\n", None)
    assert entry.text == "User: Roof? | Reply: Slate."
    assert parse_settings("#\xa0on:\xa0backup.done\n") == {"on": ["backup.done"]}


@pytest.mark.parametrize(
    "page",
    [
        BOM_UTF8 + "<meta charset=windows-1252>café".encode(),
        "<meta charset=utf-16>café".encode(),
        "<meta charset=windows-1252>café".encode("cp1252"),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_was_last_saved_in(page):
    assert read_document("a.html", page).with_flaw == "café"


def test_a_page_that_loses_letters_says_so():
    assert "a.html: line 1: not valid text" in read_document("a.html", "<p>950 €".encode("cp1252")).flaw


@pytest.mark.parametrize("mark", [b"", BOM_UTF8])
def test_a_saved_message_is_decoded_and_its_source_can_be_had(mark):
    message = EmailMessage()
    message["Subject"] = "Café"
    message.set_content("It costs 950 €.", charset="cp1252", cte="base64")
    message.add_attachment(b"%PDF-", "application", "pdf", filename="quote.pdf")
    data = mark + message.as_bytes()
    assert _text_of(Path("a.eml"), data, by_line=False)[1].split("\n") == [
        "Subject: Café",
        "[attached, not read: quote.pdf (application/pdf, 5 bytes)]",
        "",
        "It costs 950 €.",
    ]
    assert _text_of(Path("a.eml"), data, by_line=True)[1] == message.as_string()


def test_a_record_with_a_quoted_mark_is_refused_and_not_taken_for_text():
    line = '{"wolf": "1", "type": "request", "message": "hi", "guest": true}\n'
    assert starts_with_record(iter([line]))[0]
    assert 'an object with "wolf": 1' in str(next(read_records([line], "given")))


def test_a_list_of_records_is_refused_and_any_other_list_is_text():
    with pytest.raises(InputError, match="list of records"):
        starts_with_record(iter(["[\n", "  {\n", '    "wolf": 1,\n']))
    lines = ["[\n", "  {\n", '    "fox": 1\n']
    assert starts_with_record(iter(lines)) == (False, lines)


def test_a_turn_saved_in_windows_1252_is_still_outside_text(tmp_path, capsys):
    text = '# Day\n\n## 09:00 — Roof?\n<!-- wolf {"outside":true} -->\n- **Response:** Slate.\n'
    (path := tmp_path / "2026-03-09.md").write_bytes(text.encode("cp1252"))
    _, _, (entry,), _ = read_on(path, Bookmark())
    assert entry.origin.outside and entry.text == "User: Roof? | Reply: Slate."
    assert "2026-03-09.md: line 3: not valid text" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("07.11.2026", "2026-11-07"),
        ("'7 Nov 2026'", "2026-11-07"),
        ("Saturday, November 7th, 2026 9:30 AM", "2026-11-07"),
        ("07/11/2026", None),
    ],
)
def test_a_notes_date_is_read_unless_it_is_ambiguous(capsys, written, day):
    note = read_document("a.md", f"---\ndate: {written}\n---\nSlate.\n".encode())
    assert document_entries(note, Path("vault/a.md"), OWNER)[-1].date == day
    assert ("vault: a date like" in capsys.readouterr().err) == (day is None)


def test_a_skill_copied_with_its_code_fence_is_not_taken_for_one_without_front_matter():
    with pytest.raises(InputError, match="wrapped in a code block"):
        parse_front_matter("```markdown\n---\nname: kiln\n---\nFire it.\n```\n", "SKILL.md")


@pytest.mark.parametrize("flags", [[], ["--lines"]])
def test_piped_text_that_loses_letters_says_so_once(wolf, flags):
    done = wolf.run("wolf-ras", *flags, stdin="Zoë\ncafé\n".encode("cp1252"))
    assert done.err.count("convert it to UTF-8") == 1
