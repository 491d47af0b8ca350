"""Tab completion, and telling a mistyped command from a message of one word.

The shells' scripts ask `wolf --complete`, so they never fall behind the commands.
"""

import os
from importlib import import_module
from pathlib import Path

import click
from click.shell_completion import ShellComplete

from wolftools.base.errors import InputError
from wolftools.base.names import decode_name
from wolftools.base.spelling import is_one_edit
from wolftools.cli import COMMANDS
from wolftools.workspace.addons import installed_addons, load
from wolftools.workspace.paths import Workspace
from wolftools.workspace.setup import default_root, home, named_root

_TAKE_A_SESSION = [[word] for word in ("show", "export", "rename", "rm", "tag", "branch", "undo", "stop")]


def script(shell: str) -> str:
    text = Path(__file__).with_name("shells").joinpath(f"wolf.{shell}").read_text(encoding="utf-8")
    return text.replace("@COMMANDS@", " ".join(["wolf", *(f"wolf-{name}" for name in _command_names())]))


def key_binding(shell: str) -> str:
    return Path(__file__).with_name("shells").joinpath(f"key.{shell}").read_text(encoding="utf-8")


def click_command(name: str) -> click.Command:
    """The command behind `wolf-NAME`, or behind `wolf MESSAGE` for any other name."""
    for addon in installed_addons().values():
        if name in addon.commands and name not in COMMANDS:
            added = load(addon, addon.commands[name])
            return added if isinstance(added, click.Command) else click.Command(name)
    module = {"cron": "cron_commands", "inbox": "inbox_commands", "import": "importing"}.get(
        name, name if name in COMMANDS else "message"
    )
    command: click.Command = import_module(f"wolftools.cli.{module}").main
    return command


def _command_names() -> list[str]:
    return [*COMMANDS, *(name for addon in installed_addons().values() for name in addon.commands)]


def candidates(words: list[str]) -> list[tuple[str, str]]:
    """Each way to finish the last word, with a line of help. None at all means: complete file names."""
    program, *before, current = words
    name = os.path.basename(program).removeprefix("wolf-")
    if name == "wolf" and before[:1] and before[0] in _command_names():
        name = before.pop(0)
    if before[-1:] in (["-a"], ["--agent"]):
        found = [(folder.name, "") for folder in sorted(home().glob("agents/*"))]
    elif before[-1:] in (["-s"], ["--session"]) or (name == "session" and before[-1:] in _TAKE_A_SESSION):
        files = Workspace(named_root() or default_root()).conversations.glob("*.jsonl")
        found = [(decode_name(file.stem), "") for file in sorted(files)]
    elif name == "wolf" and not before and not current.startswith("-"):
        found = [(command, "") for command in (*_command_names(), "help", "status")]
    else:
        items = ShellComplete(click_command(name), {}, program, "").get_completions(before, current)
        found = [(item.value, item.help or "") for item in items if item.type == "plain"]
    return [(word, " ".join(help_text.split())) for word, help_text in found if word.startswith(current)]


def refuse_typo(word: str) -> None:
    if not (word.isascii() and word.isalpha() and word.islower()):
        return
    if near := [name for name in (*COMMANDS, "help", "status") if is_one_edit(word, name)]:
        ordinary = Path(__file__).with_name("ordinary_words.txt").read_text(encoding="utf-8").partition("\n\n")[2]
        if word not in ordinary.split():
            guesses = " or ".join(f"wolf {name}" for name in near)
            raise InputError(f"did you mean {guesses}? To ask the model instead: wolf -- {word}")
