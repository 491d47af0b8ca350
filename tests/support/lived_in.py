"""A workspace that holds one of everything that wolftools stores, and can be put back as it was."""

import json
import shutil

from support.forking import Forking
from support.model_server import Reply, call
from support.records import everything

EDITED = {
    "brain/identity/soul.md": "# Soul\n\nYou are Zoë, a café's helper.\n",
    "brain/identity/user.md": "# User\n\n- Lives in Málaga\n",
    "brain/prefrontal/agents.md": "# Work\n\nSay olé when done.\n",
    "MEMORY.md": "# Memory\n\n- The café closes at six\n",
    "secrets.env": "# Clés\nLAB_KEY=not-a-real-key\n",
    "brain/brainstem/heartbeat.md": "## Café | Daily (08:00)\nrun: true\n",
    "brain/cerebellum/roof/SKILL.md": "---\nname: roof\ndescription: Mend a roof\ntriggers: [roof]\n---\nUse béton.\n",
    "brain/hippocampus/episodes/2026-03-09.md": "# 2026-03-09\n\n- 09:00 — The roof of the café leaks\n",
    "brain/hippocampus/knowledge/house.md": "# House\n\n- The roof is of slate from León\n",
    "brain/hippocampus/notes/roofer.md": "---\nkind: fact\n---\nThe roof man is José\n",
    "prompts/fix.md": "---\ndescription: Répare\n---\nFix the $1, café\n",
    "workflows/noted.sh": "#!/bin/sh\n# on: test.noted\n# Déjà vu\nwolf-flow step one -- true\n",
    "workflows/failing.py": '# on: test.failing\ndef run(event, ctx):\n    ctx.step("one", lambda: 1)\n    1 / 0\n',
    "schema.json": '{\n"type": "object",\n"description": "café"\n}\n',
}


def _answer(body):
    if "Known facts:" in everything(body):
        return Reply(json.dumps({"summary": ["The roof leaks"], "facts": []}))
    if "list the folder" in everything(body["messages"][-1]):
        return Reply(calls=[call("shell_exec", command="ls")])
    return Reply('{"done": true}')


class LivedIn(Forking):
    def __init__(self, home, server):
        super().__init__(home)
        server.default = _answer
        self.run("wolf-init")
        home.configure(
            model="lab/test",
            providers={"lab": server.provider("openai", retries=0)},
            timezone="UTC",
            consolidation={"enabled": False},
            limits={"daily_tokens": 10**9},
        )
        for name, text in EDITED.items():
            home.write(name, text)
        (home.workspace / "workflows/noted.sh").chmod(0o755)
        self.run("wolf-consolidate", "--now", "2026-03-10T03:00")
        self.run("wolf", "-n", "list the folder")
        self.run("wolf-session", "tag", "main", "topic=roof")
        self.run("wolf-memory", "add", "The gate code is 4321")
        self.run("wolf-memory", "forget", "--yes", "gate code")
        self.run("wolf-cron", "remind", "in 2h", "Call the roofer")
        for now in ("2026-03-10T07:00", "2026-03-10T08:00"):
            self.run("wolf-cron", "tick", "--wait", "--now", now)
        self.run("wolf-job", "run", "-n", "--name", "survey", "Survey the roof")
        for event in ("test.noted", "test.failing"):
            self.run("wolf-flow", "emit", event)
        self.run("wolf-flow", "dispatch", status=None)
        self.run("wolf-flow", "emit", "test.noted")
        self.run("wolf-send", "The roof is done", status=None)
        self.run("wolf-tool", "run", "shell_exec", '{"command": "touch x"}', status=3)
        self._saved = home.path / "saved"
        # With this folder's claim to the timers, a copy would count as another machine's.
        shutil.copytree(self.home.workspace, self._saved, symlinks=True, ignore=shutil.ignore_patterns("timers"))

    def put_back(self):
        shutil.rmtree(self.home.workspace)
        shutil.copytree(self._saved, self.home.workspace, symlinks=True)
