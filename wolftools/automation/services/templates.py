"""The unit templates, filled in for one workspace and one installation."""

import os
import re
from pathlib import Path
from zlib import crc32

from wolftools.automation.launch import program, search_path
from wolftools.workspace.errors import InputError
from wolftools.workspace.paths import Workspace
from wolftools.workspace.setup import default_root, home

TIMER = "wolf-cron@.timer"
SERVE = "wolf-serve@.service"
ALWAYS_ENABLED = (TIMER, "wolf-flow@.path", "wolf-integration@.path", "wolf-integration@.service")
TEMPLATES = (*ALWAYS_ENABLED, "wolf-cron@.service", "wolf-flow@.service", SERVE)


def unit_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"


def unit_name(workspace: Workspace, template: str) -> str:
    return template.replace("@", "@" + _instance(workspace.root))


def render_unit(workspace: Workspace, template: str) -> str:
    """With absolute paths and the present PATH, since a user manager reads no shell profile."""
    root = str(workspace.root)
    text = (Path(__file__).with_name("units") / template).read_text(encoding="utf-8")
    text = text.replace("%h/.wolffish/agents/%i", _literal(root))
    text = re.sub(r"(?m)^Environment=PATH=.*", lambda _: f"Environment={_word(f'PATH={search_path()}')}", text)
    return re.sub(
        r"(?m)^ExecStart=/usr/bin/env (\S+)(.*) -a %i$",
        lambda line: f"ExecStart={_word(program(line[1]))}{line[2]} -w {_word(root).replace('$', '$$')}",
        text,
    )


def _instance(root: Path) -> str:
    """`default`, a named agent's name, or for any other folder its name and a digest of its path."""
    if root == default_root():
        return "default"
    plain = re.sub(r"[^A-Za-z0-9_.-]", "_", root.name)[:64]
    if root == (home() / "agents" / plain).resolve() and plain != "default":
        return plain
    return f"{plain}-{crc32(os.fsencode(root)):08x}"


def _literal(text: str) -> str:
    if not text.isprintable():
        raise InputError(f"{text!r} cannot stand in a unit file; use a path without control characters")
    return text.replace("%", "%%")


def _word(text: str) -> str:
    if re.fullmatch(r"[\w@:=+,./-]+", text):
        return text
    return '"' + _literal(text).replace("\\", "\\\\").replace('"', '\\"') + '"'
