"""Chat keeps what is typed and what is being read, in a real headless Chromium."""

import json
import threading

import pytest
from playwright.sync_api import expect
from support.browser import another_tab, needs_chromium, press, say, signed_in
from support.model_server import Failure, Raw, Reply, call, sse

PASTE_PICTURE = """async (box) => {
    const canvas = new OffscreenCanvas(8, 8);
    canvas.getContext("2d");
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([await canvas.convertToBlob()], "shot.png"));
    box.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
}"""

pytestmark = needs_chromium


@pytest.fixture
def page(browser, daemon):
    with signed_in(browser, daemon, permissions=["clipboard-read", "clipboard-write"]) as page:
        yield page


def piece(text, finish=None):
    return sse({"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": finish}]})


def test_a_draft_or_a_failed_message_stays_with_its_tab_and_its_session(page, wolf, model):
    press(page, "New session")
    expect(page.locator(".bar h1")).to_have_text("New session")
    box, address, other = page.get_by_label("Message"), page.url, another_tab(page)
    box.fill("mine")
    other.get_by_label("Message").fill("theirs")
    other.get_by_label("Message").evaluate(PASTE_PICTURE)
    expect(other.locator(".chip")).to_contain_text("shot.png")
    press(page, "Files", "link")
    press(page, "Chat", "link")
    expect(box).to_have_value("mine")
    assert page.url == address
    press(page, "main", "link")
    press(page, "New session Draft", "link")
    expect(box).to_have_value("mine")
    model.script(Failure(401, "bad key"))
    box.press("Enter")
    expect(page.locator(".unsent")).to_contain_text("bad key")
    expect(page.locator(".unsent")).to_contain_text("in the config (wolf-config changes it)")
    wolf.run("wolf", "-s", address.rpartition("/")[2], "/retry")
    expect(page.locator(".unsent")).to_have_count(0)

    other.close()  # Its draft passes to the next that looks.
    page.reload()
    expect(box).to_have_value("theirs")
    expect(page.locator(".chip")).to_contain_text("shot.png")
    model.script(Failure(401, "bad key"), "Seen.", Failure(401, "bad key"))
    box.press("Enter")
    expect(page.locator(".unsent")).to_be_visible()
    say(page, "/retry")
    expect(page.get_by_text("Seen.")).to_be_visible()
    expect(page.locator(".said")).to_have_text(["mine", "theirsshot.png"])
    say(page, "doomed")
    expect(page.locator(".unsent")).to_be_visible()
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.locator("aside .title")).to_have_text(["main"])
    press(page.locator(".toasts"), "Undo")
    expect(page.locator(".unsent .said")).to_have_text("doomed")


def test_a_reply_that_streams_moves_nothing_that_is_being_read(page, wolf, model):
    wolf.write("brain/identity/soul.md", "Be kind. " * 9000)
    more, last, scroller = threading.Event(), threading.Event(), page.locator(".chat .scroller")
    lines = "".join(f"Line {number}\n\n" for number in range(60))
    chunks = [piece(lines), more, piece(f"{lines}More"), last, piece("\n```\nls -l\n```", "stop"), sse("[DONE]")]
    model.script(Raw(chunks))
    say(page, "go on")
    expect(page.get_by_text("Line 59")).to_be_in_viewport()
    page.get_by_text("Line 20").scroll_into_view_if_needed()
    page.get_by_text("Line 20").select_text()
    top = scroller.evaluate("e => e.scrollTop")
    for event, shown in ((more, page.get_by_text("More")), (last, page.locator(".turn-end"))):
        event.set()
        expect(shown).to_be_visible()
        assert (scroller.evaluate("e => e.scrollTop"), page.evaluate("String(getSelection())")) == (top, "Line 20")
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "ls -l"
    page.reload()
    expect(page.locator(".warning a")).to_have_text("brain/identity/soul.md")
    expect(page.locator(".warning")).not_to_contain_text("config.json")

    page.set_viewport_size({"width": 320, "height": 400})  # With the keyboard up.
    page.get_by_label("Message").fill("/")
    expect(page.get_by_role("button", name="/new")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
    assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [320, 400]


def test_a_late_answer_is_not_shown_as_given_and_a_failure_is_carried_on(page, daemon, wolf, model):
    model.script(Reply(calls=[call("shell_exec", command="echo x >> made")]), "May I?", Failure(401, "bad key"))
    say(page, "make it")
    held = []
    page.route("**/api/approvals/*", held.append, times=1)
    press(page, "Deny")
    daemon.post(f"/api/approvals/{daemon.get('/api/approvals')[0]['id']}", 502, choice="once")
    expect(page.locator(".trouble")).to_contain_text("bad key")
    held[0].continue_()
    expect(page.locator(".toasts")).to_contain_text("this answer changed nothing")
    assert page.get_by_text("Denied").count() == 0
    assert daemon.get("/api/sessions")[0]["last_message"] == "make it"
    expect(page.locator(".call:not(.changes) .status")).to_have_text(["approved", "success"])
    page.reload()
    press(page, "Carry on")
    expect(page.locator(".markdown").last).to_have_text("ok")
    assert (wolf.cwd / "made").read_text() == "x\n" and json.dumps(model.requests[-1]).count("make it") == 1
    wolf.configure(limits={"daily_tokens": 1})
    say(page, "more")
    expect(page.locator(".trouble").get_by_role("link", name="Settings")).to_be_visible()
    wolf.run("wolf-job", "run", "-n", "Compare the quotes", status=None)
    press(page, "Inbox", "link")
    expect(page.locator(".message").first).to_contain_text("raise “Tokens in a day” in Settings, or wait")
    press(page, "Activity", "link")
    page.get_by_label("Jobs").locator("summary").click()
    expect(page.locator(".facts")).to_contain_text("raise “Tokens in a day” in Settings, or wait")


def test_what_wakes_a_session_is_not_shown_as_the_owners_words(page, daemon, model):
    def reply(request):
        if "running as the job" in json.dumps(request["messages"]):
            return "Slate is **cheaper**."
        return "Take slate." if "has ended" in json.dumps(request["messages"][-1]) else "Started."

    model.default = reply
    model.script(Reply(calls=[call("job_run", task="Compare the quotes", wait=False)]))
    say(page, "which roof?")
    expect(page.get_by_text("Take slate.")).to_be_visible()
    expect(page.locator(".said")).to_have_text(["which roof?"])
    expect(page.locator(".works-in")).to_have_text("~/project")
    page.get_by_text("Work in the background has ended").click()
    expect(page.locator(".notice pre")).to_contain_text("Slate is **cheaper**.")
    assert [each["last_message"] for each in daemon.get("/api/sessions") if each["session"] == "main"] == [
        "which roof?"
    ]
    press(page, "Activity", "link")
    page.get_by_label("Jobs").locator("summary").click()
    expect(page.locator(".facts strong")).to_have_text("cheaper")
