"""What the page's Files, Settings, Activity and Inbox are told, and the actions that name what they were shown."""

import os
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.daemon import Daemon
from support.model_server import Reply, call
from support.scheduling import schedule, tick
from support.telegram_server import settle_down

from wolftools.automation import outbox
from wolftools.base.errors import InputError
from wolftools.memory.edit import journal
from wolftools.memory.edit.notes import add_note, edit_memory
from wolftools.serve.routes.settings import typed_value
from wolftools.serve.safe_html import to_html
from wolftools.workspace.paths import Workspace

DUE = "2090-01-01T08:00"


def test_settings_are_read_as_typed_and_refused_if_changed_meanwhile(shared):
    home, tokens = shared.home, "limits.daily_tokens"
    shared.post("/api/settings", timezone="europe/berlin", **{tokens: "500,000", "limits.job_cost": "$1.50"})
    assert (home.config["timezone"], home.config["limits"]) == (
        "Europe/Berlin",
        {"daily_tokens": 500_000, "job_cost": 1.5},
    )
    shown = {setting["key"]: setting["value"] for setting in shared.get("/api/settings")}
    for wrong in ({"model": " "}, {"limits.daily_cost": "500.000"}, {"limits.daily_cost": "1,5"}, {tokens: "1.5"}):
        assert next(iter(wrong)) in shared.post("/api/settings", 400, shown=shown, **wrong)["message"]
    home.configure(timezone="Asia/Tokyo")
    assert "timezone" in shared.post("/api/settings", 412, shown=shown, **{tokens: "7"})["message"]
    assert home.config["limits"]["daily_tokens"] == 500_000
    shared.post("/api/settings", shown=shown | {"timezone": "Asia/Tokyo"}, **{tokens: ""})
    assert home.config["limits"] == {"job_cost": 1.5}


@given(st.integers(0, 10**12), st.sampled_from([",", ".", " ", "'", ""]), st.text("0123456789.,$ -e", max_size=9))
def test_a_typed_cap_is_the_number_meant_or_is_refused(number, separator, typed):
    assert typed_value("limits.turn_tokens", f"{number:,}".replace(",", separator)) == number
    assert typed_value("limits.turn_cost", f"{number / 100:,.2f}") == number / 100
    try:
        value = typed_value("limits.turn_cost", typed)
    except InputError:
        return
    assert value is None if not typed.strip() else value == float(typed.replace(",", "").replace("$", ""))


def test_a_change_is_one_row_however_often_and_wherever_it_is_undone(shared):
    workspace, file = Workspace(shared.home.workspace), "brain/hippocampus/knowledge/people.md"
    first = edit_memory(workspace, "people", old="", new="Runs the kiln", topic="Ines", source="owner")

    def row():
        record = shared.get("/api/changes", folded=1)[0]
        assert record["id"] == first.id and record["undone"] == ("kiln" not in shared.home.read(file))
        return record

    for _ in range(2):
        stale = row()["latest"]
        shared.post(f"/api/changes/{stale}/undo", left=[])
        shared.post(f"/api/changes/{stale}/undo", 409, left=[])
    stale = row()["latest"]
    journal.undo(workspace, first.id)  # By its first id, as from a shell.
    shared.post(f"/api/changes/{stale}/undo", 409)
    shared.post(f"/api/changes/{row()['latest']}/undo")
    assert not row()["undone"] and shared.home.read(file).count("kiln") == 1

    latest = row()["latest"]
    assert shared.get(f"/api/changes/{latest}/undo")["left"] == []
    path = shared.home.write(file, shared.home.read(file).replace("the kiln", "the big kiln"))
    shared.post(f"/api/changes/{latest}/undo", 412, left=[])
    preview = shared.get(f"/api/changes/{latest}/undo")
    assert (preview["left"], preview["edits"], row()["latest"]) == ([str(path)], [], latest)


def test_exactly_what_was_shown_is_forgotten_or_closed(shared):
    workspace = Workspace(shared.home.workspace)
    add_note(workspace, "The locker code is 4711")
    shown = shared.post("/api/forget", text="locker code")
    assert [one["text"] for one in shown["removed"]] == ["The locker code is 4711"]
    add_note(workspace, "Ann's locker code is 9")
    shared.post("/api/forget", 412, text="locker code", stamp=shown["stamp"])
    shown = shared.post("/api/forget", text="locker code")
    assert len(shown["removed"]) == len(shared.get("/api/search", q="locker code")) == 2
    done = shared.post("/api/forget", text="locker code", stamp=shown["stamp"])
    assert shared.get("/api/search", q="locker code") == [] and "4711" not in str([done, shared.get("/api/changes")])
    shared.post("/api/forget", 404, text="locker code")
    assert [row["latest"] for row in shared.get("/api/changes", folded=1, limit=3)] == [done["change"], None, None]

    shared.home.write("brain/hippocampus/todo.md", "- [ ] Call Ann (due 2020-01-01)\n")
    (old,) = shared.get("/api/todos")
    shared.home.write("brain/hippocampus/todo.md", "- [ ] Call Bob\n")
    shared.post(f"/api/todos/{old['id']}/done", 412)
    shared.post(f"/api/todos/{shared.get('/api/todos')[0]['id']}/done")
    assert old["overdue"] and shared.get("/api/todos") == []


def test_a_file_is_moved_only_as_it_was_shown(shared):
    name = "brain/hippocampus/notes/0123456789ab.md"
    shared.home.write(name, "The keys are under the pot\n")
    old = shared.http.get(f"/api/files/{name}").headers["etag"]
    shared.home.write(name, "The keys are with Ann\n")
    assert shared.http.delete(f"/api/files/{name}", headers={"If-Match": old}).status_code == 412
    shared.post("/api/rename", 412, name=name, to="keys.md", etag=old)
    assert shared.post("/api/rename", name=name, to="keys.md")["left_memory"]
    assert not shared.post("/api/rename", name="keys.md", to=name)["left_memory"]
    shared.http.delete(f"/api/files/{name}").raise_for_status()
    assert shared.get("/api/removed")[0]["title"] == "The keys are with Ann"


def test_an_attachment_can_be_read_and_nothing_else_of_the_store(shared):
    (report := shared.home.cwd / "report.txt").write_text("All is well")
    outbox.send(Workspace(shared.home.workspace), "See this", files=[report])
    name = os.path.relpath(shared.get("/api/inbox")[-1]["files"][0], shared.home.workspace)
    assert shared.http.get(f"/api/files/{name}").text == "All is well"
    assert shared.http.put(f"/api/files/{name}", content="x").status_code == 403
    (link := (shared.home.workspace / name).with_name("link")).symlink_to("../../serve/token.json")
    for closed in (link.relative_to(shared.home.workspace), "store/outbox-files/%2E%2E/heartbeat.json"):
        assert shared.http.get(f"/api/files/{closed}").status_code == 403


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("<!-- Off:\n\n## Backup | Nightly\n-->\n## On", "## Backup | Nightly\n--&gt;</pre><h2>On</h2>"),
        ("Text <!--\n## Off\n--> more", '<p>Text</p>\n<pre class="comment">&lt;!--\n## Off\n--&gt;</pre><p>more</p>'),
        ("<!-- never closed\n\n## Off <b>", "## Off &lt;b&gt;</pre>"),
        ("- a <!-- *b* -->", '<span class="comment">&lt;!-- *b* --&gt;</span>'),
        ("Open one with <!-- and\n## On", "<h2>On</h2>"),
        ("```\n<!--\n```\n## On", "<h2>On</h2>"),
        ("pkg/__init__.py is __very odd__", "pkg/__init__.py is <strong>very odd</strong>"),
        ("2*3*4 is *not* 2**3**4", "2*3*4 is <em>not</em> 2**3**4"),
    ],
)
def test_comments_and_names_are_not_drawn_as_markup(text, wanted):
    assert wanted in to_html(text)


def test_snapshots_keep_their_times_and_order_in_another_zone(daemon, wolf):
    wolf.configure(timezone="Asia/Tokyo")
    daemon.turn("first")
    (before,) = daemon.get("/api/snapshots")
    wolf.configure(timezone="America/Lima")
    daemon.turn("second")
    second, first = daemon.get("/api/snapshots")
    assert (first["message"], second["message"]) == ("first", "second")
    assert datetime.fromisoformat(first["time"]) == datetime.fromisoformat(before["time"])


def test_the_channel_gets_an_approved_tasks_result_but_not_what_was_read(wolf, model, telegram):
    schedule(wolf, "## Listing | Daily (08:00)\nrun: echo '# *.py'\n")
    wolf.run("wolf-cron", "remind", "--task", DUE, "Write the report")
    model.script(Reply(calls=[call("file_write", path="~/report.txt", content="x")]), "May I?", "It is written.")
    telegram.down = True
    tick(wolf, "2090-01-01T07:59", DUE)
    with Daemon(wolf) as daemon:
        *messages, approval = daemon.get("/api/inbox")
        about = {message["text"]: (message["task"], message["verbatim"]) for message in messages}
        assert about == {"# *.py": ("Listing", True), "May I?": ("Write the report", False)}
        assert len(daemon.post("/api/inbox/read", ids=[message["id"] for message in messages])["read"]) == 2
        daemon.post(f"/api/approvals/{approval['id']}", choice="once")
        assert [message["task"] for message in daemon.get("/api/inbox")] == ["Write the report"]
    telegram.down = False
    wolf.start("wolf-integration", "run")
    settle_down(wolf, telegram)
    assert telegram.texts() == ["It is written."]
