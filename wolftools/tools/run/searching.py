"""Finding lines and file names under a folder, and never in what holds secrets."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from wolftools.base.ignoring import NEVER_WANTED, Rules, is_ignored, rules_above, rules_in
from wolftools.base.limits import MEGABYTE
from wolftools.base.paths import needs_consent, within
from wolftools.base.replacing import nearest_lines
from wolftools.base.saved import Saved
from wolftools.tools.gate.home import all_workspaces
from wolftools.tools.gate.protected import OutsideText, SecretFiles
from wolftools.tools.run.call import Call, ToolError
from wolftools.workspace.env_files import ENV_NAME, secrets_of
from wolftools.workspace.masks import Masks
from wolftools.workspace.paths import Workspace

MAX_HITS = 100
MAX_FILE_BYTES = 16 * MEGABYTE
LINE_CHARACTERS = 200
SECONDS = 20


class Search:
    def __init__(self, call: Call) -> None:
        self._call, self._workspace = call, Workspace(call.workspace)
        self._secrets, self._outside = SecretFiles(self._workspace, call.cwd), OutsideText(self._workspace)
        self._private = all_workspaces(self._workspace) if call.guest else []
        self._cwd = Path(os.path.realpath(call.cwd))
        self._large = 0
        self._passed_over: list[str] = []

    def may_show(self, path: Path) -> bool:
        return not (self._secrets.why(path) or any(within(path, root) for root in self._private))

    def nearest(self, file: Path, data: bytes, wanted: str) -> str:
        """Advice after a failed edit. Permission to change a file is none to read it."""
        if self._call.guest or not self.may_show(file):
            return "read the file and copy the text exactly"
        if self._outside.found_in(file):
            self._call.mark_outside()
        return nearest_lines(Masks(self._workspace, self._cwd, file.parent).hide(Saved(data).shown), wanted)

    def run(self, pattern: str, top: Path) -> str:
        if not self.may_show(top):
            raise ToolError(f"{top} may hold secrets, and is never searched; file_read asks the owner")
        expression, deadline = _compiled(pattern), time.monotonic() + SECONDS
        hits: list[str] = []
        notes = []
        masks = Masks(self._workspace, self._cwd, top if top.is_dir() else top.parent)
        for path in self._files(str(top), rules_above(top)) if top.is_dir() else [str(top)]:
            hits += self._hits(Path(path), masks, pattern, expression, MAX_HITS + 1 - len(hits))
            if len(hits) > MAX_HITS or time.monotonic() > deadline:
                why = "there are more" if len(hits) > MAX_HITS else f"it stopped after {SECONDS} seconds"
                notes.append(f"[{why}; narrow the pattern or the path]")
                break
        if self._large:
            notes.append(f"[{self._large} over {MAX_FILE_BYTES // MEGABYTE} MB went unsearched; use grep]")
        if self._passed_over:
            notes.append(f"[macOS keeps {', '.join(self._passed_over)} private; name one as the path to search it]")
        nothing = f"no line or file name in {top} matches (ignored files and secrets are not searched)"
        if fault := _fault(pattern):
            nothing += f". It was taken as plain text, since it is no Python regular expression: {fault}"
        return "\n".join([*(hits[:MAX_HITS] or [nothing]), *notes])

    def _files(self, folder: str, rules: Rules) -> Iterator[str]:
        """Links are not followed."""
        rules, entries = rules_in(folder, rules), []
        with suppress(OSError):
            entries = sorted(os.scandir(folder), key=lambda entry: (entry.name[0] == ".", entry.name))
        for entry in entries:
            if entry.is_file(follow_symlinks=False) and not is_ignored(entry.path, rules):
                yield entry.path
            elif needs_consent(entry.path):
                self._passed_over.append(entry.name)
            elif entry.is_dir(follow_symlinks=False) and entry.name not in NEVER_WANTED:
                wanted = not is_ignored(f"{entry.path}/", rules) and not os.path.exists(f"{entry.path}/pyvenv.cfg")
                if wanted and self.may_show(Path(entry.path)):
                    yield from self._files(entry.path, rules)

    def _hits(self, path: Path, masks: Masks, pattern: str, expression: re.Pattern[str], room: int) -> list[str]:
        name = str(path.relative_to(self._cwd) if path.is_relative_to(self._cwd) else path)
        glob = pattern.replace("**/", "")
        named = expression.search(path.name) or fnmatch(f"/{name}" if "/" in glob else f"/{path.name}", f"*/{glob}")
        if ENV_NAME.fullmatch(path.name):
            masks.add(secrets_of(path))
        # Masked before it is matched, or a key could be guessed letter by letter.
        text = masks.hide(self._text(path))
        if not (named or expression.search(text)):
            return []
        hits: list[str] = []
        for number, line in enumerate(text.removesuffix("\n").split("\n") if text else [], 1):
            if len(hits) < room and (match := expression.search(line)):
                start = max(match.start() - LINE_CHARACTERS // 2, 0) if len(line) > LINE_CHARACTERS else 0
                end = start + LINE_CHARACTERS
                hits.append(f"{name}:{number}:{'…' * bool(start)}{line[start:end]}{'…' * (end < len(line))}")
        if not (hits or named) or not self.may_show(path):
            return []
        if self._outside.found_in(path):
            self._call.mark_outside()
        return hits or [name]

    def _text(self, path: Path) -> str:
        with suppress(OSError):
            if path.stat().st_size > MAX_FILE_BYTES:
                self._large += 1
            elif path.is_file() and not (saved := Saved(path.read_bytes())).is_binary:
                return saved.shown
        return ""


def _compiled(pattern: str) -> re.Pattern[str]:
    """Lower case matches either case. Models often mean `total(x)` as it stands, so that is looked for too."""
    if not pattern:
        raise ToolError("pattern is empty; give text, a regular expression, or a name such as *.py")
    flags = re.MULTILINE | (re.IGNORECASE if pattern == pattern.lower() else 0)
    forms = [re.escape(pattern)] if _fault(pattern) else [pattern, re.escape(pattern)]
    return re.compile("|".join(dict.fromkeys(forms)), flags)


def _fault(pattern: str) -> str | None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return None
