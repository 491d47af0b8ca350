"""What becomes of a tool's output: masked, made inert, cut to size, and noted in `basalganglia/`."""

import os
import time
from contextlib import suppress
from pathlib import Path

from wolftools.workspace.errors import WolfError
from wolftools.workspace.files import append_text, write_file
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.names import timed_id
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import escape_sections, head_and_tail, one_line, visible

DEFAULT_CHARACTERS = 12_000
KEPT_SECONDS = 7 * 24 * 3600
FEEDBACK_CHARACTERS = 200


def kept_outputs(workspace: Workspace, *, outside: bool) -> Path:
    """Outside text has a folder of its own, so that it is still known for what it is when read later."""
    return workspace.scratch / ("outside" if outside else "output")


def for_the_model(workspace: Workspace, text: str, *, outside: bool = False, original: str | None = None) -> str:
    """`original` is a file that already holds the whole text."""
    text = workspace.secrets.redact(text)
    limit = workspace.config.integer("tools.output_characters", DEFAULT_CHARACTERS, least=200)
    if len(text) > limit:
        where = f"read {original} by startLine and endLine" if original else _keep(workspace, text, outside)
        text = head_and_tail(text, limit, where)
    return escape_sections(visible(text))


def _keep(workspace: Workspace, text: str, outside: bool) -> str:
    folder = kept_outputs(workspace, outside=outside)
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


def note_feedback(workspace: Workspace, tool: str, arguments: Json, outcome: str, detail: str) -> None:
    def field(text: str) -> str:
        return one_line(workspace.secrets.redact(text)[: FEEDBACK_CHARACTERS * 4], FEEDBACK_CHARACTERS)

    def code(text: str) -> str:
        return "`" + field(text).replace("`", "'") + "`"

    now = workspace.now()
    lines = [
        f"- {now:%H:%M} | {field(tool).replace('|', '/')} | {outcome}",
        f"  - Args: {code(to_json(workspace.secrets.redact(arguments)))}",
    ]
    if outcome in ("success", "approved"):
        lines += [f"  - Output: {code(detail)}"] if detail.strip() else []
    else:
        lines.append(f"  - {'Error' if outcome == 'failed' else 'Reason'}: {field(detail)}")
    append_text(workspace.feedback / f"{now:%Y-%m-%d}.md", "\n".join(lines) + "\n\n", header=f"# {now:%Y-%m-%d}\n\n")
