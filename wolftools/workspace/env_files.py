"""A project's env files, and which of their values look secret."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from wolftools.base.errors import WolfError
from wolftools.base.files import decode, read_bytes
from wolftools.base.ignoring import NEVER_WANTED
from wolftools.base.paths import entry_names, walk
from wolftools.base.secret_shapes import url_passwords
from wolftools.base.text import lazy_regex
from wolftools.workspace.git import index_stamp, tracked_files
from wolftools.workspace.job_copies import originals_of
from wolftools.workspace.paths import Workspace, file_stamp
from wolftools.workspace.projects import project_of, repository_of
from wolftools.workspace.secrets import SHORTEST_SECRET, names_a_key

ENV_NAME = lazy_regex(r"\.env(\..*)?|.*\.env|\.envrc", re.IGNORECASE)

_ENV_OR_KEY = lazy_regex(f"{ENV_NAME.pattern}|id_.*", re.IGNORECASE)
_TEMPLATES = {"example", "sample", "template", "dist"}
_ASSIGNMENT = lazy_regex(r"""[#+\s-]*+(?:export\s+)?([A-Za-z_][\w.-]*+)\s*+[=:]\s*+("(?:[^"\\]|\\.)*|'[^']*|.*)""")
_SECRET_WORD = lazy_regex(r"(?:^|_)(?:pass|pwd?|pin|salt|pepper|seed|auth|cookie|mnemonic)$", re.IGNORECASE)
_ABOUT_A_SECRET = lazy_regex(
    r"_(?:ttl|url|uri|name|header|type|length|algorithm|enabled|required|prefix|dir|expir\w*|lifetime|timeout)$", re.I
)
_LONG_WORD = lazy_regex(r"[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ONE_OR_TWO_WORDS = lazy_regex(r"[A-Z]?[a-z]{1,12}(?:[-_ ][a-z]{1,12})?|[A-Z]{1,12}(?:_[A-Z]{1,12})?")


class EnvSecrets(NamedTuple):
    values: frozenset[str]  # Masked wherever they stand.
    weak: frozenset[tuple[str, str]]  # Such as DB_PASSWORD=postgres: masked only after the name.


def env_files(workspace: Workspace, folder: Path) -> set[Path]:
    """Those that git tracks in the folder's repository, and those in the folder and at the project's root."""
    try:
        repository = repository_of(folder)
    except FileNotFoundError:  # The working folder has been removed.
        return set()
    tracked = tracked_secrets(repository) if repository else ()
    if repository and tracked is None:  # Git cannot say which are tracked, so all count.
        tracked = _all_under(repository, index_stamp(repository))
    found = {file for file in tracked or () if ENV_NAME.fullmatch(file.name)}
    for place in filter(None, {folder, repository, project_of(workspace, folder), *originals_of(workspace, folder)}):
        found.update(place / name for name in entry_names(place) if ENV_NAME.fullmatch(name))
    return found


def tracked_secrets(repository: Path) -> tuple[Path, ...] | None:
    """The env files and SSH keys that git tracks, in submodules too. None if it cannot say."""
    return _tracked(repository, index_stamp(repository))


def is_template(name: str) -> bool:
    return bool(_TEMPLATES.intersection(name.lower().split(".")))


def secrets_of(file: Path) -> EnvSecrets:
    return _read(file, file_stamp(file))


def secrets_in(text: str, *, template: bool = False) -> EnvSecrets:
    """A line that is commented out counts. In a template, only a random value is more than a placeholder."""
    values, weak = set(), set()
    for line in set(text.split("\n")):
        if not (assignment := _ASSIGNMENT.match(line)):
            if _is_random(line) and len(line.split()) == 1:  # It goes on with a quoted value.
                values.add(line.strip().strip("\"'"))
            continue
        name, value = assignment.groups()
        value = value[1:] if value.startswith(("'", '"')) else value.partition(" #")[0].strip()
        if passwords := [value[start:end] for start, end in url_passwords(value)]:
            values.update(word for word in passwords if not _is_weak(word) and not template)
        elif _is_reference(value):
            continue
        elif _is_random(value):
            values.add(value)
        elif _names_a_secret(name) and not template:
            if _is_weak(value):
                weak.add((name, value))
            else:
                values.add(value)
    return EnvSecrets(frozenset(values), frozenset(weak))


def _names_a_secret(name: str) -> bool:
    return bool(names_a_key(name) or _SECRET_WORD.search(name)) and not _ABOUT_A_SECRET.search(name)


def _is_reference(value: str) -> bool:
    """Nothing, a switch, another variable or a file."""
    if value.lower() in ("", "true", "false", "yes", "no", "on", "off", "none", "null", "0", "1"):
        return True
    is_path = value.startswith(("./", "../", "~/")) or (value.startswith("/") and os.path.exists(value))
    return is_path or bool(re.fullmatch(r"\$[A-Z_]+|\$\{\w+\}|\$\(.*\)", value))


def _is_random(value: str) -> bool:
    """Whether it holds a long word that is no name: one with digits, or whose case changes too often."""
    words = _LONG_WORD.findall(value)
    return any(len(re.findall(r"\d+|[a-z][A-Z]", word)) * 6 >= min(len(word), 24) or word.isdigit() for word in words)


def _is_weak(value: str) -> bool:
    """Masking it everywhere would garble ordinary text."""
    return len(value) < SHORTEST_SECRET or bool(_ONE_OR_TWO_WORDS.fullmatch(value))


@lru_cache(maxsize=1024)
def _read(file: Path, _stamp: object) -> EnvSecrets:
    text = ""
    with suppress(OSError, WolfError):
        if file.is_file():
            text = decode(read_bytes(file), file, lenient=True)
    return secrets_in(text, template=is_template(file.name))


@lru_cache(maxsize=16)
def _tracked(repository: Path, _stamp: object) -> tuple[Path, ...] | None:
    names = tracked_files(repository, submodules=True)
    if names is None:
        return None
    return tuple(repository / name for name in names if _ENV_OR_KEY.fullmatch(name.rpartition("/")[2]))


@lru_cache(maxsize=16)
def _all_under(top: Path, _stamp: object) -> tuple[Path, ...]:
    entries = walk(top, lambda folder: folder.name not in NEVER_WANTED)
    return tuple(Path(entry.path) for entry in entries if ENV_NAME.fullmatch(entry.name))
