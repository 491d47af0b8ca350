"""wolf. `wolf NAME …` runs `wolf-NAME`: the user's own on PATH, or else ours, or else an add-on's."""

import os
import re
import signal
import sys
from importlib import import_module

from wolftools.cli import COMMANDS

_NAME = r"[a-z][a-z0-9_-]*"
_VARIABLES = {"-w": "WOLF_WORKSPACE", "--workspace": "WOLF_WORKSPACE", "-a": "WOLF_AGENT", "--agent": "WOLF_AGENT"}


def main(*, ours_first: bool = False) -> None:
    last_command = os.environ.pop("WOLF_LAST_COMMAND", "")  # From `wolf --shell`. No child may inherit it.
    # Imports wait until the job is known, so that no job pays for another's.
    if sys.argv[1:2] == ["--complete"] and len(sys.argv) > 3:
        from wolftools.cli.completion import candidates

        sys.stdout.writelines(f"{word}\t{help_text}\n" for word, help_text in candidates(sys.argv[2:]))
        return
    run_named_command(sys.argv[1:], ours_first=ours_first)
    from wolftools.cli.message import main as answer_message

    answer_message(prog_name="wolf", obj=last_command)


def run_named_command(arguments: list[str], *, ours_first: bool) -> None:
    """Become that command, if the first word after any -w or -a names one. Otherwise return."""
    position, chosen = 0, {}
    while position < len(arguments) and (flag := arguments[position].partition("="))[0] in _VARIABLES:
        position += 1 if flag[1] else 2
        chosen[_VARIABLES[flag[0]]] = flag[2] if flag[1] else "".join(arguments[position - 1 : position])
    name, rest = "".join(arguments[position : position + 1]), arguments[position + 1 :]
    if not (ours_first and name in COMMANDS) and (program := _users_own(name)):
        _execute(program, rest, chosen)
    if name in COMMANDS:
        sys.argv = [f"wolf-{name}", *arguments[:position], *rest]
        module = "importing" if name == "import" else name  # Python keeps that word for itself.
        sys.exit(import_module(f"wolftools.cli.{module}").main())
    if re.fullmatch(_NAME, name):
        from wolftools.cli.common import run_addon_command

        run_addon_command(name, rest, chosen.get("WOLF_WORKSPACE"), chosen.get("WOLF_AGENT"))


def _users_own(name: str) -> str | None:
    """A program on PATH. Ours are told by the `wolf-turn` that stands beside them."""
    for folder in filter(None, os.get_exec_path()) if re.fullmatch(_NAME, name) else ():
        if os.path.isfile(program := os.path.join(folder, f"wolf-{name}")) and os.access(program, os.X_OK):
            beside = os.path.join(os.path.dirname(os.path.realpath(program)), "wolf-turn")
            if name not in COMMANDS or not os.path.exists(beside):
                return program
    return None


def _execute(program: str, arguments: list[str], chosen: dict[str, str]) -> None:
    """Another's command may not know our flags, so the workspace reaches it through the environment."""
    inherited = {key: value for key, value in os.environ.items() if not chosen or key not in _VARIABLES.values()}
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on.
    try:
        os.execve(program, [program, *arguments], inherited | chosen)
    except OSError as error:
        sys.exit(f"wolf: {program}: {error.strerror}; check that it starts with a #! line")
