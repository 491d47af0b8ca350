"""What becomes of a tool's output: it is masked, and cut to size."""

import glob
import os
import re
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

from wolftools.base.errors import WolfError
from wolftools.base.files import write_file
from wolftools.base.jsontext import Json
from wolftools.base.names import timed_id
from wolftools.base.saved import encodable
from wolftools.base.text import head_and_tail
from wolftools.models.providers import context_window
from wolftools.tools.gate.rules import Proposal
from wolftools.tools.gate.shell_syntax import ShellLine
from wolftools.tools.writing import MARKUP_NOTE, READING_NOTE
from wolftools.workspace.env_files import ENV_NAME, is_template, secrets_in
from wolftools.workspace.masks import Masks
from wolftools.workspace.paths import Workspace

KEPT_SECONDS = 7 * 24 * 3600
USUAL_WINDOW = 32_000  # Tokens, where the model's is unknown.
LEAST_OUTPUT, MOST_OUTPUT = 4_000, 60_000
NOTE_ROOM = 300  # For a note that a read puts before the text.
MAX_RANGES = 6
MAX_FILES = 200  # Of each kind. A secret in a further one is still known by its shape.

# As grep names a file, before a line that could be a key's or a table's.
_HIT = re.compile(r"^([^\s:][^:\n]{0,250}):(?=.*?(?:[A-Za-z0-9+/]{40}|,.*,))", re.MULTILINE)


def masks_for(call: Proposal, line: ShellLine | None, output: str) -> Masks:
    """They know the files that a result came from, whose secrets it may show without their shape."""
    workspace, arguments, cwd = call.workspace, call.arguments, call.caller.cwd
    folder = cwd / os.path.expanduser(_text(arguments, "cwd"))
    words = (line or ShellLine(_text(arguments, "command"))).long_names
    words = list(dict.fromkeys(filter(None, [_text(arguments, "path"), *words])))[:MAX_FILES]
    folders = [folder, *filter(os.path.isdir, _paths(words, [folder]))][:8]  # A command may change its folder.
    files = list(filter(os.path.isfile, _paths(words, folders)))[:MAX_FILES]
    hits = list(filter(str.isprintable, dict.fromkeys(_HIT.findall(output))))[:MAX_FILES]
    masks = Masks(workspace, cwd, *folders, *(file.parent for file in files[:8]))
    masks.study([*files, *(place / hit for place in folders for hit in hits)])
    # An env file's earlier values, which git shows, are in no file now.
    if any(ENV_NAME.fullmatch(word.rpartition(":")[2].rpartition("/")[2]) for word in words if ":" in word):
        masks.add(secrets_in(output))
    for diff in output.split("diff --git ")[1:]:
        name = diff.partition("\n")[0].rpartition("/")[2]
        if ENV_NAME.fullmatch(name):
            masks.add(secrets_in(diff.partition("\n@@")[2], template=is_template(name)))
    return masks


def _text(arguments: Json, name: str) -> str:
    value = arguments.get(name)
    return value if isinstance(value, str) and "\0" not in value else ""


def _paths(words: list[str], folders: list[Path]) -> list[Path]:
    paths = []
    for word in filter(str.isprintable, words):
        name = os.path.expanduser(word)
        for folder in folders:
            paths.append(folder / name)
            if 0 < name.count("*") <= 2:
                paths += [folder / found for found in islice(glob.iglob(name, root_dir=folder), MAX_FILES)]
    return paths


def for_the_model(
    workspace: Workspace,
    text: str,
    masks: Masks | None = None,
    *,
    outside: bool = False,
    original: str | None = None,
    first_line: int = 1,
    model: str | None = None,
) -> str:
    """Nothing is escaped, so that the model can quote it. Whatever shows a result must make it `visible`.

    `original` is a file that already holds the whole text, from `first_line` on.
    """
    text = (masks or Masks(workspace)).hide(encodable(text))
    limit = output_limit(workspace, model)
    if len(text) <= limit:
        return text
    start, end = limit // 2, len(text) - limit // 2
    # A page's text has other lines than its source, and only a plain file's long line can be cut by a command.
    if original and not text.startswith(MARKUP_NOTE) and max(map(len, text.split("\n"))) < limit - NOTE_ROOM:
        if READING_NOTE.match(text):
            first_line -= 1
        return head_and_tail(text, limit, f"read {original} {_how_to_read(text, start, end, limit, first_line)}")
    return head_and_tail(text, limit, _keep(workspace, text, outside, _how_to_read(text, start, end, limit, 1)))


def output_limit(workspace: Workspace, model: str | None = None) -> int:
    """The most characters of one result: about a tenth of what the prompt may hold."""
    config = workspace.config
    if config.tools.output_characters:
        return config.tools.output_characters
    tokens = context_window(workspace, model) or USUAL_WINDOW
    if config.context.budget != "auto":
        tokens = min(tokens, config.context.budget)
    return min(max(tokens * 3 // 8, LEAST_OUTPUT), MOST_OUTPUT)


def _how_to_read(text: str, start: int, end: int, limit: int, first_line: int) -> str:
    """Ranges that cover `text[start:end]`, each short enough to be shown whole."""
    room, ranges = max(limit - NOTE_ROOM, limit // 2), list[str]()
    place = text.rfind("\n", 0, start) + 1
    line, last = (first_line + text.count("\n", 0, offset) for offset in (place, end - 1))
    while line <= last and len(ranges) < MAX_RANGES:
        stop = len(text) if len(text) - place <= room else text.rfind("\n", place, place + room)
        if stop < 0:
            break
        through = min(line + text.count("\n", place, stop), last)
        ranges.append(f"{line} to {through}")
        place, line = stop + 1, through + 1
    steps = [f"by startLine and endLine, {', then '.join(ranges)}"] if ranges else []
    if line <= last and len(ranges) < MAX_RANGES:
        byte = len(text[place:start].encode()) + 1
        steps.append(f"line {line} in pieces, as with sed -n {line}p | cut -b {byte}-{byte + room - 1}")
        line += 1
    if line <= last:
        steps.append(f"on to line {last}")
    return ", then ".join(steps)


def _keep(workspace: Workspace, text: str, outside: bool, lines: str) -> str:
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
    return f"for those, read {lines}; the whole output is in {path}"
