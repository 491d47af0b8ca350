"""The page, in a real headless Chromium."""

import json
import os
import threading
from datetime import timedelta

import pytest
from playwright.sync_api import expect
from support.browser import needs_chromium, press, say, signed_in, visit
from support.daemon import Daemon
from support.home import wait_for
from support.model_server import Failure, Reply, call

from wolftools.memory.edit.notes import add_note, find_note, note_path
from wolftools.tools.approvals import expire_approvals
from wolftools.workspace.paths import Workspace

pytestmark = needs_chromium


@pytest.fixture
def page(browser, daemon):
    with signed_in(browser, daemon) as page:
        expect(page.get_by_label("Message")).to_be_focused()
        yield page


def statuses(page, holder):
    return page.locator(f"{holder} .status")


def writing(path, content="new\n"):
    return Reply(calls=[call("file_write", path=path, content=content)])


def assert_fits(page, width=320):
    """Nothing scrolls sideways, and no control is cut off."""
    outside = """width => [...document.querySelectorAll("button, a, input, select, textarea, .status, .scroller")]
        .filter(e => e.checkVisibility() && !e.closest(".markdown"))
        .filter(e => e.getBoundingClientRect().right > width || e.getBoundingClientRect().left < 0
            || (e.matches(".scroller, nav a") && e.scrollWidth > e.clientWidth + 3))
        .map(e => e.outerHTML.slice(0, 120))"""
    assert page.evaluate(outside, width) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_signing_out_and_in_by_keyboard(page, daemon):
    assert daemon.token not in page.url
    page.get_by_role("button", name="Sign out").press("Enter")
    for token, shown in (("wrong", "That token was refused."), (daemon.token, "Nothing here yet.")):
        expect(page.get_by_label("Token")).to_be_focused()
        page.keyboard.insert_text(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()


def test_signing_out_asks_and_then_leaves_no_draft_in_the_browser(page):
    stored = "JSON.stringify(localStorage)"
    page.locator("textarea").fill("the safe code is 4711")
    for answer, is_kept in (("Cancel", True), ("Discard and sign out", False)):
        page.get_by_role("button", name="Sign out", exact=True).click()
        page.get_by_role("button", name=answer).click()
        expect(page.locator("textarea") if is_kept else page.get_by_label("Token")).to_be_visible()
        assert ("4711" in page.evaluate(stored)) == is_kept


def test_the_page_outlives_the_daemon_and_its_token(page, daemon, wolf, model):
    port, box = daemon.url.rpartition(":")[2], page.get_by_label("Message")
    model.script(writing("plan.md"), "May I?", Reply(["Endless", "…"], hold=threading.Event()), "At last.", "Queued.")
    say(page, "write the plan")
    expect(page.locator(".turn-end")).to_have_count(1)
    say(page, "and then?")
    expect(page.get_by_text("Endless")).to_be_visible()
    daemon.process.kill()
    expect(page.locator(".offline")).to_contain_text("Offline")
    expect(page.get_by_text("Working", exact=True)).to_be_hidden()
    press(page, "Approve once")
    expect(page.locator(".toasts")).to_contain_text("offline")
    say(page, "sent into the void")
    expect(statuses(page, ".unsent")).to_have_text("not sent")
    box.fill("half a thought")

    with Daemon(wolf, "--port", port):
        expect(statuses(page, ".turn-end")).to_have_text("interrupted")
        expect(page.locator(".offline")).to_be_empty()
        expect(page.get_by_role("button", name="Approve once")).to_be_enabled()
        press(page, "Carry on")
        expect(page.get_by_text("At last.")).to_be_visible()
        expect(page.get_by_text("Endless")).to_have_count(0)
    press(page, "Activity", "link")
    expect(page.locator("main")).to_have_text("wolf-serve is offline.")
    (wolf.workspace / "store/serve/token.json").unlink()
    with Daemon(wolf, "--port", port) as renewed:
        expect(page.get_by_text("You are signed out")).to_be_visible()
        page.goto(f"{renewed.url}/#token={renewed.token}")
        expect(box).to_have_value("half a thought")
        page.locator(".unsent").get_by_role("button", name="Send again").click()
        expect(page.get_by_text("Queued.")).to_be_visible()
        expect(page.locator(".unsent")).to_have_count(0)


def test_an_edit_is_never_lost_and_changes_no_other_byte(page, wolf):
    name, before = "brain/hippocampus/knowledge/house.md", "# House\r\n\nThe roof is slate.\r\n"
    path, editor = wolf.write(name, before.encode("utf-16")), page.get_by_label("Text of")
    press(page, "Files", "link")
    page.get_by_label("Search").fill("slate")
    press(page, "house.md:3", "link")
    press(page, "Edit", "link")
    editor.fill("# House\n\nThe roof is tin.\n")
    held = []
    page.route("**/api/files/**/house.md", held.append, times=1)
    page.keyboard.press("Control+s")
    page.keyboard.type("More")
    held[0].continue_()
    wait_for(lambda: path.read_bytes() == before.replace("slate", "tin").encode("utf-16"))
    page.keyboard.type(" to say")
    expect(editor).to_have_value("# House\n\nThe roof is tin.\nMore to say")
    page.keyboard.press("Control+s")
    expect(page.locator(".state")).to_have_text("Saved")

    editor.fill("# House\nmine")
    wolf.write(name, "# House\ntheirs")
    press(page, "Save")
    expect(page.locator(".theirs .differs")).to_have_text("theirs")
    press(page, "Discard")
    press(page, "Cancel")
    assert path.read_text() == "# House\ntheirs"
    path.rename(wolf.workspace / "scratch/house.md")
    visit(page, "files")
    page.reload()
    page.locator(".drafts a").click()
    expect(page.get_by_text("moved or deleted")).to_be_visible()
    expect(editor).to_have_value("# House\nmine")
    press(page, "Save it here again")
    press(page, "Close")

    press(page, "Rename")
    page.get_by_role("textbox", name="New name").fill("scratch/house.md")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("exists already")
    page.get_by_role("textbox", name="New name").fill("scratch/home.md")
    page.keyboard.press("Enter")
    expect(page.locator(".bar h1")).to_have_text("scratch/home.md")
    press(page, "Undo")
    expect(page.locator(".bar h1")).to_have_text(name)
    press(page, "Delete")
    expect(page.locator(".deleted")).to_be_visible()
    assert not path.exists()
    press(page, "Undo")
    expect(page.locator(".markdown")).to_contain_text("mine")


def test_turns_and_steers_show_as_they_happen_wherever_they_began(page, wolf, model):
    wolf.write("prompts/brief.md", "Keep it to $1 words")
    release = threading.Event()
    model.script(Reply(["**Half**", " and half."], hold=release), "Steered.")
    say(page, "go on")
    expect(page.locator(".markdown strong")).to_have_text("Half")
    say(page, "/brief ten")
    expect(page.locator(".said")).to_have_text(["go on", "Keep it to ten words"])
    page.reload()
    expect(page.locator(".markdown strong")).to_have_text("Half")
    expect(page.locator(".said")).to_have_text(["go on", "Keep it to ten words"])
    release.set()
    expect(page.locator(".turn-end")).to_have_count(1)
    expect(page.locator(".markdown")).to_have_text(["Half and half.", "Steered."])

    model.script(Reply(["Endless", "…"], hold=threading.Event()))
    shell = wolf.start("wolf", "-s", "garden", "when do I plant garlic?")
    press(page, "when do I plant garlic?", "link")
    expect(page.locator(".said")).to_have_text(["when do I plant garlic?"])
    expect(page.get_by_text("Working", exact=True)).to_be_visible()
    page.keyboard.press("Escape")
    expect(statuses(page, ".turn-end")).to_have_text("stopped")
    wolf.finish(shell, status=None)

    press(page, "Rename")
    page.keyboard.type("Garlic\n")
    expect(page.locator(".bar h1")).to_have_text("Garlic")
    press(page, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator("aside .title")).to_have_text(["go on"])
    page.locator(".toasts").get_by_role("button", name="Undo").click()
    expect(page.locator(".bar h1")).to_have_text("Garlic")


def test_a_stream_that_breaks_is_rejoined_where_it_broke(page, daemon, model):
    def cut_short(route):
        if route.request.method != "POST":
            return route.fulfill(json=[])  # Else the page may find the running turn, and follow it by a whole stream.
        whole = route.fetch()
        return route.fulfill(response=whole, body=whole.text().partition("id: 2")[0] + "id: 2\ndata: {")

    page.route(f"{daemon.url}/api/turns", cut_short)
    with page.expect_request(lambda request: request.headers.get("last-event-id") == "1"):
        say(page, "hello")
    expect(page.locator(".turn-end")).to_have_count(1)
    assert len(model.requests) == 1


def test_a_message_that_fails_stays_and_can_be_sent_again(page, wolf, model):
    release, box = threading.Event(), page.get_by_label("Message")
    model.script(lambda _: release.wait() and Failure(401, "bad key"), "Read it.")
    page.locator("[type=file]").set_input_files({"name": "list.txt", "mimeType": "text/plain", "buffer": b"eggs"})
    say(page, "read this")
    box.fill("and one more thing")
    wait_for(lambda: page.wait_for_timeout(20) or model.requests)
    press(page, "Files", "link")
    page.reload()
    release.set()
    press(page, "Chat", "link")
    expect(page.locator(".unsent")).to_contain_text("bad key")
    expect(page.locator(".said")).to_have_text("read thislist.txt")
    expect(box).to_have_value("and one more thing")
    press(page, "Send again")
    expect(page.locator(".turn-end")).to_have_count(1)
    expect(box).to_be_focused()
    assert "eggs" in json.dumps(model.requests[-1])

    model.script(Reply(calls=[call("memory_search", query="eggs")]), Failure(401, "bad key"))
    say(page, "look it up")
    expect(statuses(page, ".turn-end")).to_have_text("failed")
    expect(page.locator(".said", has_text="look it up")).to_have_count(1)
    expect(box).to_have_value("")
    wolf.configure(limits={"daily_tokens": 1})
    press(page, "Carry on")
    expect(page.locator(".approval")).to_contain_text("Let this turn spend")


def test_an_approval_stays_put_and_its_call_shows_how_it_ended(page, daemon, wolf, model):
    (plan := wolf.cwd / "plan.md").write_text("old line\n")
    model.script(writing("plan.md", "new line\n"), "May I?", writing("other.md"), "And me?", "Written.")
    page.set_viewport_size({"width": 1280, "height": 1200})  # With room below it, a card could be pushed down.
    say(page, "change the plan")
    expect(page.locator(".approval .removed")).to_have_text("-old line")
    expect(statuses(page, ".call")).to_have_text("waiting")
    approve = page.locator(".approval", has_text="old line").get_by_role("button", name="Approve once")
    approve.hover()
    place = approve.bounding_box()
    daemon.turn("write another", session="other")
    expect(page.get_by_text("1 other approval")).to_be_visible()
    assert approve.bounding_box() == place
    approve.click()
    expect(page.get_by_text("Written.")).to_be_visible()
    expect(page.get_by_label("Message")).to_be_focused()
    expect(statuses(page, ".call:not(.changes)")).to_have_text(["approved", "success"])
    assert plan.read_text() == "new line\n"

    page.locator(".changes summary").click()
    expect(page.locator(".changes .added")).to_have_text("+new line")
    press(page, "Undo these changes")
    expect(statuses(page, ".changes summary")).to_have_text("undone")
    assert plan.read_text() == "old line\n"
    press(page, "Redo these changes")
    expect(statuses(page, ".changes summary")).to_have_count(0)
    assert plan.read_text() == "new line\n"
    plan.write_text("my line\n")
    press(page, "Undo these changes")
    press(page, "Overwrite them")
    expect(statuses(page, ".changes summary")).to_have_text("undone")
    assert plan.read_text() == "old line\n"

    press(page, "Inbox", "link")
    (deny := page.get_by_role("button", name="Deny").first).hover()
    place = deny.bounding_box()
    model.script(writing("third.md"), "Me too?", "Then not.")
    daemon.turn("write a third", session="third")
    expect(page.locator(".approval")).to_have_count(2)
    daemon.post(f"/api/approvals/{daemon.get('/api/approvals')[0]['id']}", choice="deny")
    expect(page.get_by_text("Settled elsewhere")).to_be_visible()
    page.mouse.click(place["x"] + 5, place["y"] + 5)
    assert deny.bounding_box() == place and len(daemon.get("/api/approvals")) == 1
    workspace = Workspace(wolf.workspace)
    expire_approvals(workspace, workspace.now() + timedelta(days=91))
    visit(page, "chat/third")
    expect(statuses(page, ".call")).to_have_text("unanswered")
    visit(page, "chat/other")
    expect(statuses(page, ".call")).to_have_text("denied")
    expect(page.locator(".turn-end")).to_have_count(2)
    page.get_by_role("button", name="Undo last turn").dblclick()
    expect(page.locator(".toasts")).to_contain_text("Took back")
    expect(page.locator(".turn-end")).to_have_count(1)
    press(page, "Redo")
    expect(page.get_by_text("Then not.")).to_be_visible()


def test_the_inbox_and_the_settings(page, daemon, wolf):
    wolf.run("wolf-send", "The **backup** failed", status=None)
    expect(page.locator(".badge")).to_have_text("1")
    press(page, "Inbox", "link")
    expect(page.locator(".message strong")).to_have_text("backup")
    expect(page.locator(".badge")).to_be_empty()
    assert daemon.get("/api/inbox") == []

    press(page, "Settings", "link")
    page.get_by_label("Dollars in a day").fill("1,5")
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    press(page, "Save")
    expect(page.locator(".settings .problem")).to_contain_text("nothing was changed")
    page.reload()
    page.get_by_label("Dollars in a day").fill("1.5")
    press(page, "Save")
    expect(page.locator(".toasts")).to_contain_text("Saved")
    assert (wolf.config["limits"], wolf.config["timezone"]) == ({"daily_cost": 1.5}, "Asia/Tokyo")


def test_long_lists_go_on_and_undoing_memory_moves_no_row(page, wolf):
    workspace = Workspace(wolf.workspace)
    notes = [add_note(workspace, f"Tile number {number} is cracked") for number in range(17)]
    wolf.write("scratch/tiles.txt", "a loose slate\n" * 8)
    press(page, "Activity", "link")
    rows = page.locator(".with-action")
    expect(rows).to_have_count(15)
    press(page, "Show more")
    expect(rows).to_have_count(17)
    rows.first.get_by_role("button").dblclick()
    expect(page.locator(".toasts")).to_contain_text("Undid “Tile number 16 is cracked”")
    expect(rows).to_have_count(17)
    assert not find_note(workspace, notes[16].id)
    press(page, "Redo")
    expect(rows.first.get_by_role("button")).to_be_enabled()
    assert find_note(workspace, notes[16].id)
    edited = note_path(workspace, notes[15].id)
    edited.write_text(edited.read_text().replace("cracked", "mended"))
    rows.nth(1).get_by_role("button").click()
    expect(page.get_by_role("dialog")).to_contain_text("edited since")

    wolf.run("wolf-todo", "add", "refrigerator: mend it")
    expect(page.get_by_label("Memory changes")).to_contain_text("To do: refrigerator: mend it")

    for number in range(200):
        os.utime(wolf.write(f"brain/hippocampus/notes/{number:03}.md", f"Old note {number}"), (number, number))
    visit(page, "files/brain/hippocampus/notes")
    expect(page.locator("a.file")).to_have_count(200)
    expect(page.locator("a.file", has_text="Tile number 15 is mended")).to_be_visible()
    press(page, "Show more")
    page.locator("a.file").nth(216).click()
    expect(page.locator(".bar h1")).to_have_text("Old note 0")
    expect(page.locator("a.file")).to_have_count(217)
    wolf.write("brain/hippocampus/notes/000.md", "Café, 100%")
    expect(page.locator(".bar h1")).to_have_text("Café, 100%")
    page.get_by_label("Search").fill("loose slate")
    press(page, "3 more in this file")
    expect(page.locator("aside .entry")).to_have_count(8)


def test_a_snapshot_leads_to_the_line_that_was_recalled(page, daemon, wolf):
    facts = "# House\n\n## Top\n\n- The slate roof repair costs 4,200 euros.\n\n## Shed\n\n- Its roof is tin.\n"
    wolf.write("brain/hippocampus/knowledge/house.md", facts)
    wolf.configure(ras={"memory_threshold": 0.8})
    daemon.turn("hello")
    say(page, "what does the slate roof repair cost?")
    expect(page.locator(".turn-end")).to_have_count(2)
    page.locator(".turn-end a").last.click()
    expect(page.locator(".token-bar [data-section=memory]")).to_be_visible()
    expect(page.locator(".left-out")).to_contain_text("under the threshold")
    expect(page.locator(".diff .added", has_text="what does the slate roof")).to_be_visible()
    tokens = daemon.get("/api/snapshots/last")["tokens"]
    parts = page.locator(".token-bar + .legend b").all_inner_texts()
    assert sum(int(part.replace(",", "")) for part in parts) == tokens["total"]
    assert sum(tokens.values()) == 2 * tokens["total"] + tokens["budget"]
    press(page, "house.md:5", "link")
    expect(page.locator(".source .target")).to_have_text("- The slate roof repair costs 4,200 euros.")
    expect(page.locator(".conflict")).to_have_count(0)
    for changed, notice in ((f"- New.\n{facts}", "now at line 6"), (facts.replace("4,200", "900"), "no longer in it")):
        wolf.write("brain/hippocampus/knowledge/house.md", changed)
        page.reload()
        expect(page.locator(".conflict")).to_contain_text(notice)
    expect(page.locator(".target")).to_have_count(0)


def test_a_snapshot_shows_what_earlier_turns_recalled_until_it_is_corrected(page, daemon, wolf):
    wolf.write("brain/hippocampus/notes/roof.md", "The roofer is Alvaro\n")
    daemon.turn("who is the roofer?")
    daemon.turn("thanks")
    visit(page, "snapshots")
    expect(page.locator(".carried")).to_contain_text("The roofer is Alvaro")
    wolf.write("brain/hippocampus/notes/roof.md", "")
    daemon.turn("bye")
    page.reload()
    expect(page.locator(".snapshots")).to_contain_text("something that was recalled has changed")
    expect(page.locator(".carried")).to_have_count(0)


def test_markup_in_a_note_or_a_reply_stays_text(page, daemon, wolf, model):
    tags = "<script>window.ran = 1</script> <img src=x onerror='window.ran = 1'>"
    text = f"{tags} ![chart]({model.url}/pixel.png) [click](javascript:window.ran=1)"
    wolf.write("scratch/note.md", text)
    model.script(text)
    say(page, tags)
    expect(page.locator(".turn-end")).to_be_visible()
    for address, holder in (("chat", ".chat"), ("files/scratch/note.md", ".files"), ("snapshots", ".snapshots")):
        visit(page, address)
        expect(page.locator(f"{holder} > section")).to_contain_text(tags)
        assert page.locator("main :is(script, img, a[href^=javascript])").count() == 0
    assert page.evaluate("window.ran") is None


def test_every_view_on_a_small_dark_phone(page, daemon, wolf, model, workflow):
    wolf.write("brain/brainstem/heartbeat.md", "## Briefing | Daily (07:30)\n\nBrief me.\n")
    workflow("backup.sh", "#!/bin/sh\n# on: webhook.backup\necho disk full\nexit 3\n")
    daemon.post("/api/webhooks/backup", 202)
    wolf.run("wolf-job", "run", "--name", "quotes", "Compare the quotes")
    model.script(writing("a/long/way/down/to/the/plan-for-the-roof.md"), "May I?")
    daemon.turn("write the plan")
    wait_for(lambda: any(run["ended"] for run in daemon.get("/api/runs")), 100)

    page.set_viewport_size({"width": 320, "height": 640})
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/g).every(part => part < 64)")
    expect(page.get_by_role("button", name="Deny")).to_be_in_viewport(ratio=1)
    assert page.get_by_label("Message").bounding_box()["width"] > 250
    assert_fits(page)
    press(page, "Activity", "link")
    expect(page.locator(".figures b").first).to_have_text("unknown")
    page.locator(".chart li").last.click()
    expect(page.get_by_label("Cost by day").get_by_role("status")).to_contain_text("unknown")
    expect(page.get_by_label("Coming heartbeats")).to_contain_text("No timer is running")
    expect(page.get_by_label("Coming heartbeats")).not_to_contain_text("Next")
    for card, detail in (("Jobs", "Run started"), ("Workflow runs", "disk full")):
        page.get_by_label(card).locator("summary").press("Enter")
        expect(page.get_by_label(card).get_by_text(detail).last).to_be_visible()
    assert_fits(page)
    views = {"inbox": ".approval", "files/MEMORY.md": ".markdown", "snapshots/last": ".token-bar", "settings": "form"}
    for address, shown in (views | {"files": ".new-file"}).items():
        visit(page, address)
        expect(page.locator(f".{address.partition('/')[0]}:is(:has({shown}), {shown})")).to_be_visible()
        assert_fits(page)

    for kind, name, text in (("Note", "Garden gate", "Its code is 4821"), ("Skill", "Tide tables", "Use metres.")):
        visit(page, "files")
        page.get_by_label("Kind").select_option(kind)
        page.get_by_label("New file").fill(name)
        press(page, "Add")
        expect(page.get_by_label("Text of")).to_be_focused()
        page.keyboard.insert_text(text)
        assert_fits(page)
        press(page, "Save")
        expect(page.locator(".state")).to_have_text("Saved")
        daemon.turn(f"about the {name}")
        assert text in json.dumps(model.requests[-1])


def test_a_slash_command_is_offered_run_and_shown(page, model):
    say(page, "about slate")
    expect(page.locator(".turn-end")).to_be_visible()
    page.get_by_label("Message").fill("/rev")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Message")).to_have_value("/review ")
    page.get_by_label("Message").fill("/und")
    press(page, "Take back the last turn")
    page.get_by_label("Message").press("Enter")
    expect(page.locator(".report")).to_contain_text("The last turn is undone.")
    expect(page.get_by_text("Nothing here yet.")).to_be_visible()
    say(page, "/new roof")
    expect(page.get_by_role("heading", name="roof")).to_be_visible()
    say(page, "/model lab/other")
    expect(page.locator(".trouble")).to_contain_text("the page uses the model in Settings")
    assert len(model.requests) == 1
