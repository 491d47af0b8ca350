"""A workspace's tools, as the tests reach them."""

import json
from textwrap import dedent

from wolftools.base.control import Control
from wolftools.tools.caller import Caller
from wolftools.tools.registry.catalog import load_catalog
from wolftools.tools.toolbox import Toolbox
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace


class Tools:
    """A workspace's tools, through wolf-tool. Long tables of verdicts ask the gate in this process instead."""

    def __init__(self, home):
        self.home = home
        self.workspace = Workspace(home.workspace)
        home.configure(sandbox=False)  # So that verdicts are the parser's; tests/projects has the sandbox's.

    def run(self, name, /, *flags, status=0, env=None, **arguments):
        done = self.home.run("wolf-tool", "run", name, "-", *flags, stdin=arguments, status=status, env=env)
        return done.record

    def listed(self):
        return {record["name"]: record for record in self.home.run("wolf-tool", "list").records}

    def toolbox(self, ask=None, control=None):
        events = Events(self.workspace)
        return Toolbox(self.workspace, load_catalog(self.workspace), events, control or Control(), ask)

    def verdict(self, name, arguments, **caller):
        return self.toolbox().check(name, arguments, Caller(**{"cwd": self.home.cwd} | caller))

    def decide(self, name, arguments, **caller):
        return self.verdict(name, arguments, **caller).decision

    def write(self, name, text, executable=False):
        path = self.home.write(name, dedent(text).lstrip("\n"))
        path.chmod(0o755 if executable else 0o644)
        return path

    def events(self, name):
        lines = self.home.read("brain/corpus/*.md").split("\n")
        return [json.loads(line.partition(" → ")[2]) for line in lines if line.startswith(f"- {name} →")]
