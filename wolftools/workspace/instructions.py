"""The files that an AGENTS.md or a CLAUDE.md imports, by `@path`. The prompt reads them, and the gate guards them."""

import os
import re
from collections import deque
from pathlib import Path

from wolftools.base.files import decode
from wolftools.base.limits import MEGABYTE
from wolftools.base.text import lazy_regex, without_comments
from wolftools.workspace.projects import INSTRUCTION_FILES

MAX_IMPORTS = 50

_CODE = lazy_regex(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
# Only prose. To guard an `@package.json` would stop a package manager, and an `@alice` is no file.
_IMPORT = lazy_regex(r"(?<![^\s(])@([\w./~+-]{1,250}\.(?:md|mdc|markdown|txt|rst))(?![\w/-]|\.\w)", re.IGNORECASE)


def is_instruction_file(path: Path) -> bool:
    return path.name.casefold() in map(str.casefold, INSTRUCTION_FILES)


def imports_of(file: Path) -> list[Path]:
    """As they are named, with what they import in turn. One may be missing, or lie where none is followed."""
    found, waiting = {file: None}, deque([file])
    while waiting:
        importer = waiting.popleft()
        for name in _IMPORT.findall(_CODE.sub("", without_comments(_text(importer)))):
            path = Path(os.path.normpath(importer.parent / os.path.expanduser(name)))
            if path not in found and len(found) <= MAX_IMPORTS:
                found[path] = None
                if path.is_relative_to(file.parent):
                    waiting.append(path)
    return list(found)[1:]


def guarded_imports(file: Path) -> list[Path]:
    """Those in the file's own folder, or below. So whoever guards a path need look only at the folders above it."""
    return [path for path in imports_of(file) if path.is_relative_to(file.parent)]


def _text(file: Path) -> str:
    try:
        if file.is_file() and file.stat().st_size <= MEGABYTE:
            return decode(file.read_bytes(), file, lenient=True)
    except OSError:
        pass
    return ""
