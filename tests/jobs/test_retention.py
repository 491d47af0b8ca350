"""Everything that piles up is cleared, with or without consolidation or a timer."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest

OLD = [
    *("scratch/attachments/a.txt", "scratch/telegram/a.jpg", "scratch/output/a.txt", "scratch/outside/a.txt"),
    *("store/outbox-files/abc/a.pdf", "store/seen/key-1", "store/forgotten/a.z", "runs/a-b.jsonl"),
    *("brain/.0123456789ab.tmp", "brain/corpus/2020-01-01.log.md", "store/refused/a.json"),
    *("scratch/background-0a1b2c3d.log", "store/config-draft.json", "store/hook-copies/a/before-tool"),
]
KEPT = ["scratch/essay.md", "scratch/mine/a.txt", "brain/hippocampus/episodes/2020-01-01.md"]


def age(paths, days):
    for path in paths:
        os.utime(path, (time.time() - days * 86400,) * 2)


@pytest.mark.parametrize("command", [("wolf", "hello"), ("wolf-consolidate",), ("wolf-cron", "tick", "--wait")])
def test_old_things_go_and_the_rest_stays(wolf, model, command):
    wolf.configure(consolidation={"enabled": False})
    wolf.run("wolf-send", "an old message", status=None)
    (message,) = wolf.files("store/outbox/*.json")
    message.write_text(json.dumps(json.loads(message.read_text()) | {"time": "2020-01-01T09:00:00+00:00"}))
    old, kept = [message, *(wolf.write(name, "") for name in OLD)], [wolf.write(name, "") for name in KEPT]
    folders = [wolf.workspace / "store" / name for name in ("outbox-files/abc", "hook-copies/a")]
    age([*old, *kept, *folders, *wolf.files("store/locks/*")], 91)
    age(wolf.files("store/seen/.cleared"), 1.1)
    wolf.run("wolf-send", "--file", wolf.write("scratch/attachments/new.txt", "new"), "a new one", status=None)
    kept += [path for path in wolf.files("s*/**/new.txt") + wolf.files("store/outbox/*.json") if path != message]
    assert "could not be sent in 90 days" in wolf.run(*command).err
    assert [path for path in old if path.exists()] == []
    assert len(kept) == 6 and all(path.exists() for path in kept)


def test_no_link_is_followed(wolf):
    (photo := wolf.cwd / "photo.jpg").write_text("mine")
    age([photo], 400)
    (wolf.workspace / "scratch/attachments").mkdir(parents=True)
    (wolf.workspace / "scratch/attachments/inner").symlink_to(wolf.cwd)
    (wolf.workspace / "scratch/telegram").symlink_to(wolf.cwd)
    wolf.run("wolf-consolidate")
    assert photo.exists()


def test_checkpoints_expire_though_no_file_is_changed_again(wolf):
    (wolf.cwd / "a").write_text("old")
    wolf.run("wolf-tool", "run", "-y", "file_write", '{"path": "a", "content": "new"}')
    with closing(sqlite3.connect(wolf.workspace / "store/checkpoints/checkpoints.db")) as database:
        with database:
            assert database.execute("UPDATE turns SET time = time - 15 * 86400").rowcount == 1
        age([*wolf.files("store/checkpoints/expired"), wolf.write("store/removed-sessions/affair/a.jsonl", "")], 31)
        wolf.run("wolf-consolidate")
        assert database.execute("SELECT count(*) FROM contents").fetchone() == (0,)
    assert not wolf.files("store/removed-sessions/*")
