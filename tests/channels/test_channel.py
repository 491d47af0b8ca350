"""A new channel is its transport and two short workflows."""

import json
import re

from support.model_server import Failure, Reply, call
from support.telegram_server import OWNER, settle_down

TRANSPORT = """
import json
from wolftools.api import Channel

class Pigeon(Channel):
    def send(self, message):
        with open(self.config.text("loft", ""), "a") as loft:
            print(json.dumps([message.address, message.text, message.approval]), file=loft)

    def hear(self, sender, text, key):
        self.take_message({"chat": sender, "sender": sender, "text": text}, key=key)

    def press(self, sender, approval):
        return self.take_answer(sender, {"address": sender}, approval, "approve", key=approval)
"""


def test_a_transport_gets_pairing_guests_commands_and_approvals(wolf, model, workflow):
    loft, made = wolf.workspace / "loft", wolf.cwd / "made"
    wolf.write("integrations/pigeon.py", TRANSPORT)
    wolf.configure(integrations={"pigeon": {"loft": str(loft), "allow": ["@guest"]}})
    for name in ("inbound", "reply"):
        workflow(f"pigeon-{name}.py", wolf.read(f"workflows/telegram-{name}.py").replace("telegram", "pigeon"))

    def act(action, **arguments):
        return wolf.run("wolf-integration", "call", "pigeon", action, json.dumps(arguments)).record["result"]

    def sent():
        wolf.run("wolf-flow", "dispatch")
        return [json.loads(line) for line in loft.read_text().splitlines()]

    code = re.search(r"/pair \w+", wolf.run("wolf-integration", "pair", "pigeon", "--text").out)[0]
    model.script(Reply(calls=[call("shell_exec", command=f"touch {made}")]), "I have asked.", "Made.")
    said = [("@ada", code), ("@stranger", "hello"), ("@guest", "/memory"), ("@ada", "make it")]
    for key, (sender, text) in enumerate(said):
        act("hear", sender=sender, text=text, key=str(key))
    paired, refused, asked, question = sent()
    assert (paired[:2], asked[:2]) == (["@ada", "Paired: you are my owner."], ["@ada", "I have asked."])
    assert refused[:2] == ["@guest", "Only my owner can do that, in our private chat."]
    assert act("press", sender="@guest", approval=question[2]) is None
    assert act("press", sender="@ada", approval=question[2]) == "Approved."
    assert sent()[-1][:2] == ["@ada", "Made."] and made.exists()


def test_a_turns_warnings_reach_the_owner_once_and_never_a_guest_or_the_model(wolf, telegram, model, listen):
    telegram.connect(wolf, allow=[51])
    wolf.configure(fallback=["lab/spare"])
    listen()
    for sender in (51, 51, OWNER, OWNER):
        model.script(Failure(402), "Fine.")
        telegram.say("hello", sender=sender)
        settle_down(wolf, telegram)
    sent = [(int(message["chat_id"]), message["text"]) for message in telegram.called("sendMessage")]
    assert [text for chat, text in sent if chat == 51] == ["Fine.", "Fine."]
    of_guest, own = [text for chat, text in sent if chat == OWNER and "falling back" in text]
    assert of_guest.startswith("Warning, in a guest") and own.startswith("Warning:")
    assert "falling back" not in json.dumps(model.requests)
    assert not wolf.files("store/notices/*/*")


def test_a_schedules_warnings_go_to_the_owners_channel(wolf, telegram, model):
    wolf.configure(fallback=["lab/spare"])
    wolf.write("brain/brainstem/heartbeat.md", "## domain | Daily (08:00)\n\nCheck the domain.\n")
    model.script(Failure(402), "Renewed.")
    wolf.run("wolf-cron", "run", "domain")
    wolf.run("wolf-flow", "dispatch")
    warning, answer = telegram.texts()
    assert "falling back" in warning and answer == "Renewed."
