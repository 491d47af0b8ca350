"""What becomes of a tool's output: masked, made inert, and cut to size."""

import os
import time
from contextlib import suppress

from wolftools.workspace.errors import WolfError
from wolftools.workspace.files import write_file
from wolftools.workspace.names import timed_id
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import escape_sections, head_and_tail, visible

DEFAULT_CHARACTERS = 12_000
KEPT_SECONDS = 7 * 24 * 3600


def for_the_model(workspace: Workspace, text: str, *, outside: bool = False, original: str | None = None) -> str:
    """`original` is a file that already holds the whole text."""
    text = workspace.secrets.redact(text)
    limit = workspace.config.integer("tools.output_characters", DEFAULT_CHARACTERS, least=200)
    if len(text) > limit:
        where = f"read {original} by startLine and endLine" if original else _keep(workspace, text, outside)
        text = head_and_tail(text, limit, where)
    return escape_sections(visible(text))


def _keep(workspace: Workspace, text: str, outside: bool) -> str:
    # Outside text has a folder of its own, so that it is still known for what it is when read later.
    folder = workspace.scratch / ("outside" if outside else "output")
    if folder.is_symlink():  # A sandboxed command could have aimed it elsewhere.
        return f"the rest was not kept, since {folder} is a link"
    path = folder / f"{timed_id()}.txt"
    try:
        write_file(path, text, mode=0o600, durable=False)
    except WolfError as error:
        return f"the rest could not be kept: {error}"
    for old in folder.glob("*.txt"):
        with suppress(OSError):
            if os.lstat(old).st_mtime < time.time() - KEPT_SECONDS:
                old.unlink()
    return f"the whole output is in {path}"
