"""`wolf help` and `wolf --man`."""

import os
import re
import sys

from wolftools.base.errors import InputError, WolfError
from wolftools.workspace.addons import installed_addons

_OVERVIEW = """\
Usage: wolf MESSAGE, or wolf COMMAND, which is also the program wolf-COMMAND

Start here
  wolf "what did I decide about the roof?"      ask
  wolf chat                                     talk in the terminal
  wolf project trust                            let it work here unasked
  wolf cron remind --task "Daily (07:30)" TEXT  schedule a task
  wolf inbox                                    read results, and approve

The stages of a turn, which you can pipe and edit
  wolf-ras "roof" | wolf-context | wolf-turn    recall, prompt, answer

The rest
  Memory         memory, todo, session, index, consolidate, import
  While away     job, flow, send, service
  Other places   serve (the web page), integration (chat apps), mcp
  Upkeep         status, doctor, config, usage, tool, init, warm
  Add-ons        {added}

wolf help COMMAND and wolf --help give the options, and wolf --man the manual.
"""


def overview() -> str:
    added = [name for addon in installed_addons().values() for name in addon.commands]
    return _OVERVIEW.format(added=", ".join(added))


def show_manual(wanted: str) -> None:
    """`config` shows the page of each section that has one; `5 config`, `config.5` and `config(5)` just one."""
    from wolftools.base.manual import manual_pages  # Slow to import.

    pages, section = manual_pages().values(), "".join(re.findall(r"\d", wanted))
    name = wanted.strip("0123456789.() ")
    found = [str(page) for page in pages if page.stem in (name, f"wolf-{name}") and section in ("", page.suffix[1:])]
    if not found:
        raise InputError(f"no manual page {wanted!r}; choose from {', '.join(sorted({page.stem for page in pages}))}")
    sys.stdout.flush()
    try:
        os.execvp("man", ["man", *found])
    except OSError:
        raise WolfError(f"man is not installed; install it, or read {' and '.join(found)}") from None
