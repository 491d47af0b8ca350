"""`workspace-3` holds what the commands stored in format 3. Every later version must open it, so never edit it."""

import json
import re
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support.records import everything

from wolftools.memory.formats.entries import digest

WRITTEN_IN = "/home/ann"


@pytest.fixture
def old(home, server):
    """As if it had been written in this home a moment ago, so that nothing in it has expired."""
    shutil.copytree(Path(__file__).with_name("workspace-3"), home.workspace, copy_function=shutil.copyfile)
    now = datetime.now(UTC).isoformat()
    for path in home.files("**/*.json") + home.files("**/*.jsonl"):
        moved = path.read_text().replace(WRITTEN_IN, str(home.path))
        path.write_text(re.sub(r"2027-01-02T[\d:.]+(\+00:00|Z)", now, moved))
    with closing(sqlite3.connect(home.workspace / "store/checkpoints/checkpoints.db")) as database, database:
        for table, column in (("turns", "folder"), ("changes", "path")):
            moved = f"UPDATE {table} SET {column} = CAST(replace({column}, ?, ?) AS BLOB), time = ?"
            database.execute(moved, (WRITTEN_IN, str(home.path), time.time()))
    (notes,) = home.files("brain/hippocampus/projects/*")
    notes.rename(notes.with_stem(f"project-{digest(ascii(str(home.cwd)))[:8]}"))
    projects = json.loads(home.read("store/projects.json"))
    home.write("store/projects.json", json.dumps(projects | {"identities": {}}))  # They name that folder's inodes.
    home.configure(providers={"lab": server.provider("openai")})
    return home


def test_its_long_turn_carries_on_in_its_project_and_can_be_undone(old, server):
    assert old.run("wolf-project", "list").record["hosts"] == ["packages.example.org"]
    old.run("wolf", "-s", "roof", "how long?")
    sent = everything(server.requests[0])
    assert "the ridge is 9 m long" in sent and "read every part" in sent and "make check" in sent
    (plan := old.cwd / "plan.txt").write_text("The roof is of slate.\n")
    plan.chmod(0o644)
    old.run("wolf-project", "undo")
    assert plan.read_text() == "The roof is of tile.\n"


def test_its_items_job_skill_approval_and_watcher_are_whole(old, server):
    items = old.run("wolf-todo", "list").records
    assert [(item["text"], item["due"]) for item in items] == [
        ("Order the slates", "2090-01-05"),
        ("The slater's quote", None),
    ]
    assert old.run("wolf-job", "list").record["status"] == "succeeded"
    assert "feldspar" in old.run("wolf-tool", "run", "load_capability", '{"name": "glazes"}').record["output"]
    assert old.run("wolf-tool", "pending").record["arguments"]["path"] == "~/approved.txt"
    (old.path / "price.txt").write_text("14 EUR\n")
    old.run("wolf-cron", "tick", "--wait", "--now", "2090-01-01T11:00")
    assert all(change in everything(server.requests[0]) for change in ("-12 EUR", "+14 EUR"))
