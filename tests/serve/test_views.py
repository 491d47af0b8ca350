"""The page's Files, Settings, Activity and Inbox in a real Chromium, while things change behind them."""

import re
import threading

from playwright.sync_api import expect
from serve import test_page
from serve.test_page import press, visit
from support.home import wait_for
from support.model_server import Reply, call
from support.projects import needs_bubblewrap

from wolftools.agent.inbox import mark_read
from wolftools.automation import outbox
from wolftools.automation.consolidation.skills import SkillDraft, propose_skill
from wolftools.memory.edit.notes import add_note, edit_memory, note_path
from wolftools.workspace.paths import Workspace

page, pytestmark = test_page.page, test_page.pytestmark


def answer(page, label):
    page.get_by_role("dialog").get_by_role("button", name=label).click()


def test_settings_show_what_is_saved_and_the_inbox_each_message_once(page, wolf):
    visit(page, "settings")
    zone, tokens = page.get_by_label("Time zone"), page.get_by_label("Tokens in a day")
    zone.fill("europe/berlin")
    page.reload()
    expect(page.locator(".unsaved")).to_contain_text("Unsaved")
    wolf.configure(timezone="Asia/Tokyo", limits={"daily_tokens": 7000})
    expect(page.locator(".unsaved")).to_contain_text("Meanwhile it was set to Asia/Tokyo")
    expect(tokens).to_have_value("7,000")
    held = []
    page.route("**/api/settings", lambda route: held.append(route) if route.request.post_data else route.continue_())
    press(page, "Save")
    tokens.fill("1.5")
    held.pop().continue_()
    expect(zone).to_have_value("Europe/Berlin")
    page.unroute("**/api/settings")
    page.set_viewport_size({"width": 320, "height": 400})
    tokens.press("Enter")
    expect(page.get_by_text("Tokens in a day must be a whole number")).to_be_in_viewport(ratio=1)
    assert "Saved" not in page.locator(".toasts").inner_text()
    press(page, "Discard")
    expect(tokens).to_have_value("7,000")

    page.set_viewport_size({"width": 1280, "height": 2000})
    workspace = Workspace(wolf.workspace)
    old = [outbox.send(workspace, f"Old {number}")["id"] for number in range(11)]
    mark_read(workspace, old)
    (report := wolf.cwd / "report.txt").write_text("All is well")
    outbox.send(workspace, "# *a* b", files=[report], task="Listing", verbatim=True)
    propose_skill(workspace, SkillDraft("tides", "Read a tide table", "Use metres."), "2027-01-01")
    visit(page, "inbox")
    expect(page.locator(".approval h2")).to_have_text("The new skill tides needs your approval")
    expect(page.locator(".approval .added").last).to_have_text("+Use metres.")
    expect(page.locator(".message", has_text="Listing").locator("pre")).to_have_text("# *a* b")
    expect(page.locator(".message header small").first).to_contain_text(re.compile("GMT|CE"))
    expect(page.locator(".badge")).to_have_text("1")
    press(page, "Show more")
    expect(page.get_by_text("Old 0")).to_be_visible()
    expect(page.locator(".message")).to_have_count(13)
    press(page, "Add the skill")
    expect(page.locator(".toasts")).to_contain_text("Added the skill tides")
    press(page, "report.txt", "link")
    expect(page.locator(".source")).to_have_text("All is well")


def test_a_file_is_followed_and_no_tabs_draft_is_lost(page, daemon, wolf):
    name, lines = "brain/hippocampus/notes/0123456789ab.md", [f"Line {number}" for number in range(1, 201)]
    path, editor = wolf.write(name, "Soon replaced"), page.get_by_label("Text of")
    visit(page, f"files/{name}?line=150")
    expect(page.locator(".source")).to_have_text("Soon replaced")
    wolf.write(name, "\r\n".join(lines))
    expect(page.locator(".target")).to_have_text("Line 150")
    # The list beside the editor comes late, so the editor is made well before it is shown.
    page.route("**/api/removed*", lambda route: page.wait_for_timeout(200) or route.continue_(), times=1)
    press(page, "Edit", "link")
    expect(editor).to_be_focused()
    wait_for(lambda: editor.evaluate("box => box.scrollTop") > 1000)  # Before any typing, which would scroll there.
    page.keyboard.type("Mine ")
    assert "\nMine Line 150" in editor.input_value()

    other = page.context.new_page()
    other.goto(f"{daemon.url}/#/files/{name}?edit=1")
    other.get_by_label("Text of").fill("Theirs")
    press(other, "Save")
    expect(page.locator(".theirs .differs")).to_have_text("Theirs")
    press(other, "Close")
    other.close()
    page.reload()
    press(page, "Overwrite with mine")
    expect(page.locator(".state")).to_have_text("Saved")
    assert path.read_bytes().decode() == "\r\n".join(lines).replace("Line 150", "Mine Line 150")

    held = []  # A save that ends after its editor has been left and opened again.
    page.route(
        "**/api/files/**/*.md", lambda route: held.append(route) if route.request.post_data else route.continue_()
    )
    editor.fill("The keys\n")
    press(page, "Save")
    press(page, "Files", "link")
    page.locator(".drafts a").click()
    editor.fill("The keys\nare with Ann")
    held.pop().continue_()
    wait_for(lambda: page.wait_for_timeout(20) or path.read_bytes() == b"The keys\r\n")
    page.unroute("**/api/files/**/*.md")
    press(page, "Save")
    expect(page.locator(".state")).to_have_text("Saved")
    path.unlink()
    press(page, "Save it here again")
    press(page, "Close")

    press(page, "Rename")
    page.keyboard.type("keys.md\n")
    expect(page.locator(".toasts")).to_contain_text("to brain/hippocampus/notes/keys.md")
    assert path.with_name("keys.md").read_bytes() == b"The keys\r\nare with Ann"
    expect(page.locator(".bar h1")).to_have_attribute("title", "brain/hippocampus/notes/keys.md")
    press(page, "Delete")
    expect(page.locator(".deleted .title")).to_have_text("The keys are with Ann")


@needs_bubblewrap
def test_activity_follows_jobs_and_memory(page, wolf, model):
    wolf.configure(sandbox="auto")
    wolf.sh("git init -q && git -c user.name=P -c user.email=p@x.org commit -q --allow-empty -m Start")
    wolf.run("wolf-project", "trust", wolf.cwd)
    workspace, jobs, memory = Workspace(wolf.workspace), page.get_by_label("Jobs"), page.get_by_label("Memory changes")
    visit(page, "activity")
    expect(jobs).to_contain_text("No job has run")
    steps = [call("plan", steps=["Mend the kiln"]), call("file_write", path="kiln.txt", content="mended\n")]
    model.script(Reply(calls=steps), "Done.", Reply(["Endless", "…"], hold=threading.Event()))
    job = wolf.start("wolf-job", "run", "--name", "kiln", "--until", "test -f other.txt", "mend it")
    wait_for(lambda: len(model.requests) == 3)
    jobs.locator("summary").click()
    expect(jobs.locator(".status")).to_have_text("running")
    expect(jobs.locator(".facts")).to_contain_text("Mend the kiln")
    expect(jobs.locator(".facts")).to_contain_text("test -f other.txt failed at try 1")
    press(page, "Stop")
    answer(page, "Stop it")
    expect(jobs.locator(".status")).to_have_text("cancelled")
    expect(jobs.locator(".diff .added").last).to_have_text("+mended")
    expect(jobs.locator(".facts")).to_contain_text(wolf.finish(job, status=None).record["branch"])
    expect(page.get_by_label("Cost by day")).to_contain_text("of input cached")

    note = note_path(workspace, add_note(workspace, "The locker code is 4711").id)
    edit_memory(workspace, "people", old="", new="Runs the kiln", topic="Ines", source="owner")
    people = wolf.write("brain/hippocampus/knowledge/people.md", "# People\n\n## Ines\n\n- Runs the big kiln\n")
    todo = wolf.write("brain/hippocampus/todo.md", "## Home\n- [ ] Call Ann\n## Work\n- [ ] Call Ann\n")
    locker = memory.locator(".with-action", has_text="4711")
    locker.get_by_role("button", name="Undo").click()
    page.locator(".toasts").get_by_role("button", name="Redo").click()
    expect(page.locator(".toasts")).to_be_empty()
    page.reload()
    expect(locker.get_by_role("button")).to_have_text("Undo")
    assert note.exists()
    memory.locator(".with-action", has_text="Runs the kiln").get_by_role("button").click()
    expect(page.get_by_role("dialog")).to_contain_text("cannot be undone")
    answer(page, "Cancel")
    assert "big kiln" in people.read_text() and memory.locator(".status").count() == 0

    done = page.get_by_label("Open items").get_by_role("button", name="Done")
    done.nth(1).click()
    expect(done).to_have_count(1)
    assert "## Home\n- [ ] Call Ann\n## Work\n- [x] Call Ann" in todo.read_text()
    done.click()
    expect(page.get_by_label("Open items")).to_contain_text("Nothing is open")
    press(page, "Forget a fact")
    page.keyboard.type("locker code\n")
    expect(page.locator(".going p")).to_have_text("The locker code is 4711")
    answer(page, "Forget")
    expect(memory).not_to_contain_text("4711")
    assert not note.exists()

    visit(page, f"files/brain/hippocampus/notes/{add_note(workspace, 'The gate sticks').id}.md")
    page.locator(".bar").get_by_role("button", name="Forget").click()
    answer(page, "Forget")
    expect(page.locator(".places")).to_be_visible()
