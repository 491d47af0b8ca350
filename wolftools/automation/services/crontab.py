"""The crontab line for a machine without systemd. The user's crontab is read, and never changed."""

import subprocess
from shlex import quote

from wolftools.automation.launch import program, search_path
from wolftools.workspace.errors import InputError
from wolftools.workspace.paths import Workspace

LONGEST_COMMAND = 998  # Vixie cron's limit.


def crontab_line(workspace: Workspace) -> str:
    """`wolf-integration run` ends at once unless an integration is on and has no listener yet."""
    where = _where(workspace)
    commands = (
        f"{_word(program('wolf-cron'))} tick {where} >/dev/null; "
        f"{_word(program('wolf-integration'))} run {where} >/dev/null 2>&1"
    )
    folders = search_path().split(":")
    while len(line := f"export PATH={_word(':'.join(folders))}; {commands}") > LONGEST_COMMAND and len(folders) > 1:
        folders.pop()
    return f"* * * * * {line}"


def in_crontab(workspace: Workspace) -> bool:
    try:
        listed = subprocess.run(["crontab", "-l"], capture_output=True, text=True, errors="replace", check=False)
    except OSError:
        return False
    lines = (line for line in listed.stdout.splitlines() if not line.lstrip().startswith("#"))
    return any(f" tick {_where(workspace)} " in f"{line} " for line in lines)


def _where(workspace: Workspace) -> str:
    return f"-w {_word(str(workspace.root))}"


def _word(text: str) -> str:
    if not text.isprintable():
        raise InputError(f"{text!r} cannot stand in a crontab; use a path without control characters")
    # Cron reads a bare % as a line break. Outside the quotes, \% means % to cron and to a shell alike.
    return r"\%".join(map(quote, text.split("%")))
