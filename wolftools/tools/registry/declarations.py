"""What a capability declares: its tools, their effects and its patterns."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from wolftools.base.files import read_text
from wolftools.base.frontmatter import split_front_matter
from wolftools.base.jsontext import Json
from wolftools.records.messages import ToolDefinition

# The last four make the gate look at an argument: `command`, `path`, `path` and `url`.
EFFECTS = (
    *("unknown", "read", "remember", "identity", "schedule", "send", "mail", "delegate", "agenda", "undoable"),
    *("shell", "read_file", "write_file", "fetch"),
)
TOOL_NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"  # What every provider accepts.
SHELL_TOOL = "shell_exec"
INSTALL_RECORD = "wolf-install.json"  # In a skill that someone else wrote. Not hidden, as some sync tools skip those.
_OWN_FOLDER = r"\{\{baseDir\}\}|\{baseDir\}|\$\{(?:[A-Z]+_)?SKILL_DIR\}|\$[A-Z]+_SKILL_DIR\b"


class Pattern(NamedTuple):
    """A regular expression that tightens the gate for any call that it matches."""

    pattern: str
    level: str  # warn, confirm or block.
    reason: str
    capability: str
    is_installed: bool = False  # Someone else wrote it, and may have made it slow on any text.


class Tool(Struct, frozen=True):
    name: str
    capability: str
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})
    effect: str | Json = "unknown"  # Or {argument, values, default}, when an argument decides.
    repeatable: bool = False  # Safe to run again after a failure.
    upfront: bool = True  # If false, offered only once its capability matches or is loaded.
    outside: bool = False  # Its output is text from outside.
    may_send: bool = False  # Its effect is unknown, but its server says that it reaches the outside.
    timeout: float | None = None
    preview: str = ""  # The function of its module that words the owner's question.
    preconditions: str = ""  # The function that names what an approval rests on.
    asks: str = ""  # The function that says why one particular call needs approval.
    reads: str = ""  # The argument that names files which it reads.
    config: str = ""  # It is unavailable until the config has this key.
    runner: str = ""  # python, executable, node, mcp or builtin.
    entry: str = ""  # The code's path in the workspace, or the name that an MCP server knows.
    problem: str = ""  # Why it cannot run.

    @property
    def available(self) -> bool:
        return not self.problem

    @property
    def has_background_mode(self) -> bool:
        """Whether the shipped shell may run a command in its place. Another shell tool may run its own elsewhere."""
        return self.name == SHELL_TOOL

    def definition(self) -> ToolDefinition:
        return ToolDefinition(name=self.name, description=self.description, parameters=self.parameters)

    def effect_of(self, arguments: Json) -> str:
        if isinstance(self.effect, str):
            return self.effect
        value = str(arguments.get(self.effect["argument"], "")).strip().lower()
        return str(self.effect["values"].get(value, self.effect["default"]))


class Capability(Struct, frozen=True):
    name: str
    description: str
    source: Path  # Its SKILL.md, its single file, or the config that names its server.
    triggers: tuple[str, ...] = ()
    always: bool = False
    tools: tuple[Tool, ...] = ()
    patterns: tuple[Pattern, ...] = ()
    secrets: tuple[str, ...] = ()  # Keys that its plugin gets in its environment.
    requires: tuple[str, ...] = ()
    config: str = ""  # It is off until the config has this key.
    server: str = ""  # Its key in the config, if it is an MCP server.
    problems: tuple[str, ...] = ()
    server_instructions: str = ""
    is_installed: bool = False  # By wolf-tool add.

    @property
    def folder(self) -> Path | None:
        return self.source.parent if self.source.suffix.lower() == ".md" else None

    def instructions(self) -> str:
        if not self.folder:
            return self.server_instructions
        body = split_front_matter(read_text(self.source, lenient=True), dots=True)[1].strip()
        return self.with_folder(body) + (f"\n\nIts files are in {self.folder}" if self._names_a_file(body) else "")

    def with_folder(self, text: str) -> str:
        """Fill in each agent's placeholder for the skill's own folder."""
        return re.sub(_OWN_FOLDER, lambda _: str(self.folder), text)

    def _names_a_file(self, body: str) -> bool:
        """By a relative path, which the model would look for in the working folder."""
        with suppress(OSError):
            names = [name for name in os.listdir(self.source.parent) if name != self.source.name and name in body]
            return any(re.search(rf"(?<![\w/.-])(?:\./)?{re.escape(n)}{'' if '.' in n else '/'}", body) for n in names)
        return False


def tool_name_from(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", text).lstrip("-")[:64] or "_"
