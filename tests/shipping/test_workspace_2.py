"""`workspace-2` holds the formats that `workspace-1` lacks. Every later version must open it, so never edit it.

The commands wrote it, with a scripted model and the stand-in homeserver. Its caches, locks, snapshots, event log, page
token and shipped files are left out, its home folder is renamed, and its keys are made up.
"""

import itertools
import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from uuid import UUID

import pytest
from support import matrix_server
from support.daemon import Daemon
from support.exports import chat, zipped
from support.mail_servers import Maildir, letter
from support.records import everything, said

WRITTEN_IN = "/home/ann"


@pytest.fixture
def old(home, server):
    """As if it had been written in this home a moment ago, so that nothing in it has expired."""
    shutil.copytree(Path(__file__).with_name("workspace-2"), home.workspace, copy_function=shutil.copyfile)
    for path in home.files("store/projects.json") + home.files("store/sandbox/*.json"):
        path.write_text(path.read_text().replace(WRITTEN_IN, str(home.path)))
    with closing(sqlite3.connect(home.workspace / "store/checkpoints/checkpoints.db")) as database, database:
        for table, column in (("turns", "folder"), ("changes", "path")):
            moved = f"UPDATE {table} SET {column} = CAST(replace({column}, ?, ?) AS BLOB), time = ?"
            database.execute(moved, (WRITTEN_IN, str(home.path), time.time()))
    home.write("store/seen/.cleared", "")
    (home.cwd / "CLAUDE.md").write_text("Fire slowly.\n")
    home.configure(providers={"lab": server.provider("openai")}, integrations={"mailbox": {}})
    return home


def test_its_settings_and_memory_reach_the_prompt(old):
    (old.path / "notes").mkdir()
    (old.path / "notes/paint.md").write_text("The shed is painted with linseed oil.\n")
    done = old.run("wolf-context", "which shed?")
    assert "Always give metric units" in done.record["system"] and "config.json" not in done.err
    outside = {Path(fragment["source"]).name: fragment["outside"] for fragment in done.record["memory"]}
    assert outside["paint.md"] and "2020-09-13.md" in outside
    settings = {setting["key"]: setting["value"] for setting in old.run("wolf-config", "list").records}
    assert (settings["sandbox"], settings["context.budget"], settings["calendars"]) == ("auto", "auto", ["~/diary.ics"])


def test_its_project_is_trusted_swept_and_can_be_undone(old):
    (old.cwd / "AGENTS.md").write_text("Planted by the command that was running.\n")
    system = old.run("wolf-context", "hello").record["system"]
    assert "Fire slowly." in system and "Planted" not in system and (old.cwd / "AGENTS.md.unapproved").exists()
    (plan := old.cwd / "plan.txt").write_text("The roof is of slate.\n")
    plan.chmod(0o644)
    assert old.run("wolf-project", "checkpoints").record["session"] == "roof"
    old.run("wolf-project", "undo")
    assert plan.read_text() == "The roof is of tile.\n"


def test_what_was_removed_or_forgotten_comes_back(old):
    old.run("wolf-session", "restore", "wall")
    assert "Lime mortar, then." in old.run("wolf-session", "export", "wall").out
    with Daemon(old) as daemon:
        (removed,) = daemon.get("/api/removed")
        daemon.post(f"/api/removed/{removed['id']}/restore")
    assert old.read("scratch/list.md") == "Buy nails\n"
    (forgetting,) = [change for change in old.run("wolf-memory", "log").records if change["action"] == "forget"]
    old.run("wolf-memory", "undo", forgetting["id"])
    assert old.run("wolf-memory", "list").record["text"] == "The gate code is 4321"


def test_what_it_has_read_imported_or_seen_is_not_new(old):
    messages = {message["text"]: message for message in old.run("wolf-inbox", "--all").records}
    assert (messages["The bill came"]["status"], messages["The slater is late"]["status"]) == ("read", "refused")
    assert Path(*messages["The bill came"]["files"]).read_text() == "12 EUR\n"
    imported = old.run("wolf-import", zipped(old.path / "export.zip", [chat(1, "Which shed?", "The green shed.")]))
    assert imported.record["already"] and not imported.record["added"]
    inbox = Maildir(old.path / "Maildir")
    for subject in ("Old", "New"):
        inbox.deliver(letter(subject, Message_ID=f"<{subject.lower()}@example.com>"))
    old.run("wolf-integration", "call", "mailbox", "check")
    assert [json.loads(path.read_text())["data"]["subject"] for path in old.files("store/queue/*.json")] == ["New"]


def test_its_matrix_chat_carries_on_from_the_question_that_it_sent(old, server, monkeypatch):
    numbers = itertools.count()  # So that the room gets the id that it had.
    monkeypatch.setattr(matrix_server, "uuid4", lambda: UUID(int=next(numbers)))
    with matrix_server.MatrixServer() as homeserver:
        bot, ann = (matrix_server.Person(homeserver.url, name) for name in ("wolf", "ann"))
        bot.say(room := bot.open_room(ann), "Shall I renew the lease?")
        ann.call("POST", f"rooms/{room}/join")
        ann.say(room, "yes please")
        old.configure(integrations={"matrix": {"homeserver": homeserver.url, "owner": ann.id}})
        (old.path / "notes").mkdir()  # Its source, or a warning would come first.
        (old.path / "notes/paint.md").write_text("Linseed oil.\n")
        server.script("Renewed.")
        old.start("wolf-integration", "run")
        assert ann.heard(room, bot, 2)[1]["content"]["body"] == "Renewed."
    assert "yes please" in everything(server.requests[0])
    assert "Shall I renew the lease?" in said(server.requests[0], "assistant")
