"""A workspace that lives through many faults, and a model whose every tool call can be counted."""

import json
import re
from collections import Counter
from itertools import count

from support.model_server import APIS, Reply, call
from support.records import everything

TOKEN = re.compile(r"tok\d+z")


class World:
    """Whatever must happen at most or at least once makes an empty file in `effects`, named for it."""

    def __init__(self, home, server):
        self.home, self.server = home, server
        self.effects = home.path / "effects"
        self.effects.mkdir()
        self.breakages = []  # Each spoils one answer of the model.
        self.replies = []  # What it says next, in place of "Done."
        self.calls = {}  # Made once, for the message that holds the token.
        self.skills = {}  # What consolidation drafts, for the day that holds the token.
        self.kept = {}  # Whatever a scenario sets up once for each workspace.
        self._serial = count(1)
        server.default = self._answer
        home.run("wolf-init")
        home.configure(
            model="openai/test",
            providers={api: server.provider(api, retries=1, api_key="not-a-real-key") for api in APIS},
            context={"budget": 6000},  # Small, so that faults meet compaction too.
            limits={"daily_tokens": 10**10},
            consolidation={"enabled": False},
            timezone="UTC",
            integrations={"command": {"run": self.effect("sent-$(head -c 12 | tr -cd a-z0-9)")}},
        )

    def token(self):
        return f"tok{next(self._serial)}z"

    def effect(self, name):
        return f'mktemp "{self.effects}/{name}.XXXXXX" >/dev/null'

    def counts(self):
        return Counter(path.stem for path in self.effects.iterdir())

    def _answer(self, body):
        reply = self._reply(body)
        return self.breakages.pop()(reply) if self.breakages else reply

    def _reply(self, body):
        whole, last = everything(body), everything((body.get("messages") or body["input"])[-1])
        if "Known facts:" in whole:
            token = TOKEN.findall(last)[-1]
            fact = {"text": f"The gate code is {token}", "file": "technical", "topic": "", "entry": 1, "replaces": ""}
            skills = self.skills.get(token, [])
            return Reply(json.dumps({"summary": [f"Summary of {token}"], "facts": [fact], "skills": skills}))
        if not body.get("tools") or "Write a summary" in last:
            return Reply("They ran many errands.")
        for token in self.calls.keys() & TOKEN.findall(last):
            return Reply("On it.", self.calls.pop(token))
        if re.search(r"errand tok\d+z now", last) and not re.search("tool_result|call_id|tool_name", last):
            errand = call("shell_exec", command=self.effect(f"call-{self.token()}"), unconfined=True)
            return Reply("On it.", [errand], reasoning=self.token())
        return Reply(self.replies.pop() if self.replies else "Done.")
