"""Random steps in two tabs and the shell. After each, the page agrees with the commands and nothing typed is lost.

WOLF_TEST_CASES sets the number of steps. Each walk of up to 100 has its own seed and its own workspace.
"""

import json
import os
import random
import re
import threading
import time
from itertools import count

import pytest
from playwright.sync_api import expect
from support.browser import another_tab, needs_chromium, press, say, signed_in, visit
from support.daemon import Daemon
from support.model_server import Failure, Reply, call

from wolftools.records.messages import text_of

STEPS, STEPS_A_WALK = int(os.environ.get("WOLF_TEST_CASES", "8")), 100
SESSIONS = ("main", "side")
PATIENCE_SECONDS = 90
WEIGHTS = {
    "send": 8,
    "steer": 3,
    "release": 2,
    "stop": 1,
    "approve": 5,
    "deny": 2,
    "undo_turn": 2,
    "undo_files": 3,
    "edit": 3,
    "take_back": 2,
    "switch": 2,
    "reload": 2,
    "restart": 1,
}

# Asks for the pulse at once, as coming back to a tab does, and reads what is on show.
LOOK = """() => {
    document.dispatchEvent(new Event("visibilitychange"));
    const all = (selector, root = document) => [...root.querySelectorAll(selector)];
    const texts = (selector, root) => all(selector, root).map((element) => element.textContent.trim());
    const file = (element) => element.textContent.match(/file-\\d+/)[0];
    return {
        said: texts(".said:not(.unread, .unsent *)"),
        replies: texts(".chat .markdown"),
        cards: all(".approval:not(.settled)").map(file).sort(),
        calls: all(".call:not(.changes)").map((row) => [file(row), texts("summary .status", row).at(-1)]),
        changes: all(".changes summary").map((row) => [texts("code", row)[0], texts(".status", row).length > 0]).sort(),
        working: document.querySelector(".working")?.hidden === false,
        box: document.querySelector(".composer textarea")?.value,
        waiting: texts(".said.unread, .unsent .said"),
    };
}"""

pytestmark = needs_chromium


class Tab:
    def __init__(self, page):
        self.page, self.session = page, "main"
        self.drafts = dict.fromkeys(SESSIONS, "")
        self.sent = {session: set() for session in SESSIONS}


class Walk:
    """A step that cannot be taken just now returns False."""

    def __init__(self, wolf, model, daemon, page, seed):
        self.wolf, self.daemon, self.rng = wolf, daemon, random.Random(seed)
        self.tabs, self.numbers = [Tab(page), Tab(another_tab(page))], count(1)
        self.held, self.hold = None, threading.Event()  # The session whose reply has paused.
        self.outcomes, self.queued = {}, []  # What each write should read; those approved behind the paused reply.
        self.refused, self.answers = set(), {}
        model.default = self.reply

    def reply(self, request):
        last = request["messages"][-1]
        asked = re.search(r"(say|write|slow|fail) (\d+)\s*$", last["content"]) if last["role"] == "user" else None
        kind, number = asked.groups() if asked else (None, None)
        if kind == "write":
            names = [f"file-{number}{digit}" for digit in range(1 + int(number) % 2)]
            self.outcomes |= {name: "waiting" for name in names if name not in self.outcomes}
            return Reply(calls=[call("file_write", path=name, content=name) for name in names])
        if kind == "fail" and number not in self.refused:
            self.refused.add(number)
            return Failure(401, "bad key")
        if kind == "slow":
            return Reply(["Thinking", " it over."], hold=self.hold)
        return f"Reply {number}." if number else "Noted."

    def ask(self, source, *argv):
        """A command's records. It is run again whenever a file that it reads has changed."""
        stamp = [(path, path.stat().st_mtime_ns, path.stat().st_size) for path in self.wolf.files(source)]
        if self.answers.get(argv, (None,))[0] != stamp:
            self.answers[argv] = stamp, self.wolf.run(*argv).records if stamp else []
        return self.answers[argv][1]

    def entries(self, session):
        return self.ask(f"brain/conversations/{session}.jsonl", "wolf-session", "show", session)

    def pending(self, session):
        found = self.ask("store/approvals/pending/*.json", "wolf-tool", "pending")
        return {each["arguments"]["path"]: each["id"] for each in found if each["session"] == session}

    def checkpoints(self, session):
        found = self.ask("store/checkpoints/checkpoints.db", "wolf-project", "checkpoints")
        return [each for each in found if each["session"] == session and not each["undoes"]]

    def expected(self, tab):
        entries = self.entries(tab.session)
        messages = [entry["message"] for entry in entries if entry["kind"] == "message"]
        words = [(message["role"], text_of(message)) for message in messages]
        words = [(role, text) for role, text in words if text and not text.startswith(("(The owner", "Approval "))]
        blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
        files = [block["arguments"]["path"] for block in blocks if block["type"] == "tool_call"]
        turns = {entry["turn_id"] for entry in entries}
        changes = [each for each in self.checkpoints(tab.session) if each["turn_id"] in turns]
        is_held = self.held == tab.session
        return {
            "said": [text for role, text in words if role == "user"],
            "replies": [text for role, text in words if role == "assistant"] + (["Thinking"] if is_held else []),
            "cards": sorted(self.pending(tab.session)),
            "calls": [[name, self.outcomes[name]] for name in files],
            "changes": sorted([", ".join(map(os.path.basename, each["paths"])), each["undone"]] for each in changes),
            "working": is_held,
            "box": tab.drafts[tab.session],
        }

    def compare(self):
        assert {turn["session"] for turn in self.daemon.get("/api/turns")} == {self.held} - {None}
        for tab in self.tabs:
            tab.page.evaluate(LOOK)
        for tab in self.tabs:
            expected, shown = self.expected(tab), tab.page.evaluate(LOOK)
            waiting = shown.pop("waiting")
            assert shown == expected
            log = self.wolf.read(f"brain/conversations/{tab.session}.jsonl")  # With the turns that were undone.
            for text in tab.sent[tab.session] - {*shown["said"], *waiting}:
                assert json.dumps(text)[1:] in log, "it is lost"
                assert not text.startswith("fail") or f"Reply {text[5:]}." in log, "it is lost"
        waits = {name for session in SESSIONS for name in self.pending(session)}
        assert waits == {name for name, outcome in self.outcomes.items() if outcome == "waiting"}
        undone = [each for session in SESSIONS for each in self.checkpoints(session) if each["undone"]]
        gone = {os.path.basename(path) for each in undone for path in each["paths"]}
        written = {name for name, outcome in self.outcomes.items() if outcome == "success"}
        assert {path.name for path in self.wolf.cwd.glob("file-*")} == written - gone

    def check(self):
        """The page follows within a moment, so a difference counts only if it lasts."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self.compare()
            except (AssertionError, FileNotFoundError):
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def step(self):
        while True:
            (name,) = self.rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
            tab, in_shell = self.rng.choice(self.tabs), self.rng.random() < 0.25
            if getattr(self, name)(tab, in_shell) is not False:
                tab.page.evaluate("document.querySelector('.toasts button:last-child')?.click()")
                return f"{name} in {'the shell' if in_shell else f'tab {self.tabs.index(tab)}'}, {tab.session}"

    def type_and_send(self, tab, kind):
        text = f"{tab.drafts[tab.session]}{kind} {next(self.numbers)}"
        say(tab.page, text)
        tab.drafts[tab.session] = ""
        tab.sent[tab.session].add(text)

    def send(self, tab, in_shell):
        if self.held == tab.session:
            return False
        kind = self.rng.choice(["say", "write", "write", "write", "slow", "slow", "fail"])
        if (kind == "slow" and (self.held or in_shell)) or (kind == "fail" and tab.drafts[tab.session]):
            kind = "say"
        if in_shell:
            self.wolf.run("wolf", "-s", tab.session, f"{kind} {next(self.numbers)}", status=None)
            return None
        if kind == "slow":
            self.held, self.hold = tab.session, threading.Event()
        with tab.page.expect_response("**/api/turns"):
            return self.type_and_send(tab, kind)

    def steer(self, tab, in_shell):
        if self.held != tab.session:
            return False
        if in_shell:
            tab.sent[tab.session].add(text := f"say {next(self.numbers)}")
            return self.wolf.run("wolf", "-s", tab.session, f"/steer {text}")
        with tab.page.expect_response("**/steer"):
            return self.type_and_send(tab, "say")

    def end_hold(self, outcome_of_queued):
        self.outcomes |= dict.fromkeys(self.queued, outcome_of_queued)
        self.held, self.queued = None, []

    def release(self, tab, in_shell):
        if not self.held:
            return False
        self.end_hold("success")
        return self.hold.set()

    def stop(self, tab, in_shell):
        if self.held != tab.session:
            return False
        self.end_hold("not run")
        return press(tab.page, "Stop")

    def answer(self, tab, in_shell, verb, label):
        if not (pending := self.pending(tab.session)) or (in_shell and self.held == tab.session):
            return False
        name = self.rng.choice(sorted(pending))
        self.outcomes[name] = "success" if verb == "approve" else "denied"
        if verb == "approve" and self.held == tab.session:
            self.outcomes[name] = "queued"
            self.queued.append(name)
        if in_shell:
            self.wolf.run("wolf-tool", verb, pending[name])
        else:
            card = tab.page.locator(".approval:not(.settled)").filter(has_text=re.compile(rf"{name}\b"))
            with tab.page.expect_response("**/api/approvals/*"):
                press(card, label)
                if card.count():  # Another card went just then, and one that has moved takes no press for a moment.
                    press(card, label)
            tab.page.mouse.move(0, 0)
        other = "deny" if verb == "approve" else "once"
        return self.daemon.post(f"/api/approvals/{pending[name]}", 404, choice=other)

    def approve(self, tab, in_shell):
        return self.answer(tab, in_shell, "approve", "Approve once")

    def deny(self, tab, in_shell):
        return self.answer(tab, in_shell, "deny", "Deny")

    def undo_turn(self, tab, in_shell):
        if self.held == tab.session or not self.entries(tab.session):
            return False
        asked = self.entries(tab.session)[-1].get("pending", [])
        waiting = [name for name, id in self.pending(tab.session).items() if id in asked]
        self.outcomes |= dict.fromkeys(waiting, "withdrawn")
        if in_shell:
            return self.wolf.run("wolf", "-s", tab.session, "/undo")
        press(tab.page, "Undo last turn")
        expect(tab.page.locator(".toasts")).to_contain_text("Took back")
        if not waiting or self.rng.random() < 0.5:
            return None
        self.check()
        self.outcomes |= dict.fromkeys(waiting, "waiting")
        with tab.page.expect_response("**/branch"):
            return press(tab.page.locator(".toasts"), "Redo")

    def undo_files(self, tab, in_shell):
        turns = {entry["turn_id"] for entry in self.entries(tab.session)}
        standing = [each for each in self.checkpoints(tab.session) if each["turn_id"] in turns and not each["undone"]]
        if not standing:
            return False
        turn = self.rng.choice(standing)["turn_id"]
        if in_shell:
            return self.wolf.run("wolf-project", "undo", turn)
        row = tab.page.locator(f".changes:has([data-turn={turn}])")
        if row.get_attribute("open") is None:
            row.locator("summary").click()
        press(row, "Undo these changes")
        return expect(tab.page.locator(".toasts")).to_contain_text("Undid")

    def edit(self, tab, in_shell):
        tab.drafts[tab.session] += f"draft {next(self.numbers)} "
        tab.page.get_by_label("Message").fill(tab.drafts[tab.session])

    def take_back(self, tab, in_shell):
        """A message that failed is sent again, or goes back to the box."""
        unsent = tab.page.locator(".unsent").first
        if self.held == tab.session or not unsent.count():
            return False
        text = unsent.locator(".said").text_content()
        if self.rng.random() < 0.5:
            with tab.page.expect_response("**/api/turns"):
                return press(unsent, "Send again")
        tab.sent[tab.session].remove(text)
        tab.drafts[tab.session] = "\n\n".join(filter(None, [text, tab.drafts[tab.session]]))
        return press(unsent, "Edit")

    def switch(self, tab, in_shell):
        (tab.session,) = set(SESSIONS) - {tab.session}
        visit(tab.page, f"chat/{tab.session}")
        expect(tab.page.locator("aside [aria-current]")).to_have_attribute("href", f"#/chat/{tab.session}")

    def reload(self, tab, in_shell):
        tab.page.reload()

    def restart(self, tab, in_shell):
        self.rng.choice([self.daemon.process.kill, self.daemon.process.terminate])()
        self.wolf.finish(self.daemon.process, status=None)
        self.daemon.http.close()
        self.end_hold("not run")
        if self.rng.random() < 0.5:
            with tab.page.expect_event("requestfailed", lambda request: request.method == "POST"):
                self.type_and_send(tab, "say")
        self.daemon = Daemon(self.wolf, "--port", self.daemon.url.rpartition(":")[2])


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("first", range(0, STEPS, STEPS_A_WALK))
def test_the_page_agrees_with_the_commands(browser, daemon, wolf, model, first):
    with signed_in(browser, daemon) as page:
        walk = Walk(wolf, model, daemon, page, seed=first + STEPS_A_WALK)
        for number in range(first, min(first + STEPS_A_WALK, STEPS)):
            print(number, walk.step(), flush=True)  # Shown if it fails.
            walk.check()
        walk.daemon.http.close()


def test_undo_withdraws_the_card_and_redo_brings_it_back(browser, daemon, wolf, model):
    model.script(Reply(calls=[call("shell_exec", command="touch made")]))
    with signed_in(browser, daemon) as page:
        say(page, "make it")
        card = page.locator(".approval:not(.settled)")
        expect(card).to_have_count(1)
        expect(page.locator(".working")).to_be_hidden()
        press(page, "Undo last turn")
        expect(card).to_have_count(0)
        press(page.locator(".toasts"), "Redo")
        expect(card).to_have_count(1)
        press(card, "Approve once")
        expect(page.locator(".chat")).to_contain_text("You approved shell_exec.")
        assert (wolf.cwd / "made").exists()
