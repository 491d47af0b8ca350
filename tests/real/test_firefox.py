"""The page's main flows in Firefox, driven over Marionette, its own remote protocol.

Opt in with WOLF_TEST_REAL=1, and `firefox-esr` on PATH.
"""

import json
import os
import socket
import subprocess
import threading
from itertools import count

import pytest
from support.daemon import Daemon
from support.home import wait_for
from support.model_server import Reply, call
from support.programs import needs

PATIENCE_SECONDS = 120
ENTER, CONTROL = "\ue007", "\ue009"
NO_BACKGROUND_TRAFFIC = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.startup.homepage_override.mstone": "ignore",
    "browser.startup.page": 0,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # Whatever the rest misses finds no host.
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
FIND = """const [selector, text] = arguments;
    const isReady = (e) => e.checkVisibility() && !e.disabled && !e.ariaDisabled;
    return [...document.querySelectorAll(selector)].find((e) => isReady(e) && e.textContent.includes(text));"""

pytestmark = [
    pytest.mark.skipif(not os.environ.get("WOLF_TEST_REAL"), reason="set WOLF_TEST_REAL=1 to run Firefox"),
    pytest.mark.timeout(900),
    needs("firefox-esr"),
]


class Firefox:
    def __init__(self, stream):
        self.stream, self.numbers = stream, count()
        self.receive()  # Its greeting.
        self.command("NewSession")

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox hung up"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def command(self, name, **parameters):
        packet = json.dumps([0, next(self.numbers), f"WebDriver:{name}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(packet), packet))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result.get("value")

    def script(self, source, *arguments):
        return self.command("ExecuteScript", script=source, args=arguments)

    def find(self, selector, text=""):
        """Waits until such an element is shown and takes a press, and gives its id."""
        (reference,) = wait_for(lambda: self.script(FIND, selector, text), PATIENCE_SECONDS).values()
        return reference

    def press(self, label, selector="button"):
        """By keyboard, since a button that has just come to lie under the pointer ignores a click."""
        self.command("ElementSendKeys", id=self.find(selector, label), text=ENTER)

    def click(self, selector, text=""):
        self.command("ElementClick", id=self.find(selector, text))

    def type(self, selector, keys):
        self.command("ElementSendKeys", id=self.find(selector), text=keys)


@pytest.fixture
def firefox(wolf, tmp_path):
    (profile := tmp_path / "profile").mkdir()
    preferences = NO_BACKGROUND_TRAFFIC | {"marionette.port": 0}
    lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items()]
    (profile / "user.js").write_text("".join(lines))
    command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile]
    env = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
    wolf.start(*command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    announced = profile / "MarionetteActivePort"
    port = wait_for(lambda: announced.exists() and announced.read_text(), PATIENCE_SECONDS)
    with socket.create_connection(("127.0.0.1", int(port))) as connection, connection.makefile("rwb") as stream:
        yield Firefox(stream)


@pytest.fixture
def daemon(wolf, model):
    with Daemon(wolf) as daemon:
        yield daemon


def test_the_main_flows(daemon, firefox, wolf, model):
    firefox.command("Navigate", url=daemon.url)
    firefox.type(".sign-in input", daemon.token + ENTER)

    release = threading.Event()
    model.script(Reply(["**Half**", " and half."], hold=release))
    firefox.type(".composer textarea", f"go on{ENTER}")
    firefox.find(".markdown strong", "Half")
    release.set()
    firefox.find(".turn-end")
    firefox.find(".markdown", "Half and half.")

    (plan := wolf.cwd / "plan.md").write_text("old line\n")
    model.script(Reply(calls=[call("file_write", path="plan.md", content="new line\n")]), "May I?", "Written.")
    firefox.type(".composer textarea", f"change the plan{ENTER}")
    firefox.find(".approval .removed", "-old line")
    firefox.press("Approve once")
    firefox.find(".markdown", "Written.")
    assert plan.read_text() == "new line\n"

    firefox.click(".changes summary")
    firefox.find(".changes .added", "+new line")
    firefox.press("Undo these changes")
    firefox.find(".changes .status", "undone")
    assert plan.read_text() == "old line\n"

    model.script(Reply(calls=[call("shell_exec", command="rm plan.md")]), "And this?")
    firefox.type(".composer textarea", f"remove it{ENTER}")
    firefox.press("Deny")
    firefox.find(".call .status", "denied")
    assert plan.exists() and daemon.get("/api/approvals") == []

    note = wolf.write("house.md", "# House\r\n")
    firefox.click("nav a", "Files")
    firefox.click("a.file", "house.md")
    firefox.click("a.button", "Edit")
    firefox.type(".editor textarea", f"The roof is tin.{ENTER}")
    firefox.find(".state", "Unsaved")
    firefox.command("Refresh")  # The draft outlasts it.
    firefox.type(".editor textarea", f"{CONTROL}s")
    firefox.find(".state", "Saved")
    assert sorted(note.read_bytes().splitlines(keepends=True)) == [b"# House\r\n", b"The roof is tin.\r\n"]

    firefox.click("nav a", "Settings")
    firefox.type("[id='limits.daily_tokens']", "500,000")
    firefox.press("Save")
    firefox.find(".toasts", "Saved")
    assert wolf.config["limits"] == {"daily_tokens": 500_000}

    wolf.run("wolf-send", "The **backup** failed", status=None)
    firefox.find(".badge", "1")
    firefox.click("nav a", "Inbox")
    firefox.find(".message strong", "backup")
    wait_for(lambda: daemon.get("/api/inbox") == [], PATIENCE_SECONDS)
