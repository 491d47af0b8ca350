"""The keys that entries of `mcpServers` hold or point to, besides those that are named like keys, and their logins."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from msgspec import Struct, field

from wolftools.base.errors import WolfError
from wolftools.base.files import read_text
from wolftools.base.state import State, load_cache
from wolftools.base.text import lazy_regex
from wolftools.workspace.secrets import Secrets, is_setting, looks_secret, parse_env, passwords_in

REFERENCE = lazy_regex(
    r"\$\{(?:env:)?(?P<braced>\w+)(?::-(?P<default>[^{}]*))?\}|\{env:(?P<open>\w+)\}"
    r"|(?:^|(?<=^Bearer ))\$(?P<bare>\w+)$|\$\{input:(?P<asked>[^{}]*)\}"
)
_SETTING_IN_TEXT = lazy_regex(r"([\w-]{1,40}+)(?:=|:(?!//) ?)(?:(?:Bearer|Basic|Token) )?([^\s&?]++)")


class StoredValue(Struct):
    text: str
    expires: float | None = None


class Login(State):
    """What OAuth keeps for one server."""

    values: dict[str, StoredValue] = field(default_factory=dict)  # The SDK's records, by its own keys.
    secrets: list[str] = field(default_factory=list)  # The tokens in them, the latest first.
    issuer: str = ""  # Where a client that the owner registered belongs.


def add_logins(secrets: Secrets, files: list[Path]) -> None:
    """A damaged file is reported when its server is wanted."""
    for file in files:
        if login := load_cache(file, Login):
            secrets.add(set(login.secrets))


def value_of(reference: re.Match[str], lookup: Callable[[str], str | None], caller_folder: Path) -> str | None:
    places = {"workspaceFolder": caller_folder, "workspaceRoot": caller_folder, "userHome": Path.home()}
    name = reference["braced"] or reference["open"] or reference["bare"]
    return (lookup(name) or str(places.get(name, "")) or reference["default"]) if name else None


def read_env_file(secrets: Secrets, file: Path) -> dict[str, str]:
    """From now on, its keys are masked and the file is a secret."""
    secrets.files |= {file}
    values = parse_env(read_text(file), file)
    secrets.add({value for name, value in values.items() if not is_setting(name, value)})
    return values


def add_server_keys(secrets: Secrets, entries: object, root: Path) -> None:
    """For a caller in this process's folder. An entry's faults are reported when its server is wanted."""
    for entry in entries.values() if isinstance(entries, dict) else ():
        with suppress(WolfError, OSError, ValueError):
            if isinstance(entry, dict):
                _add_entry(secrets, entry, root, Path.cwd())


def _add_entry(secrets: Secrets, entry: dict[str, object], root: Path, here: Path) -> None:
    def filled(text: object) -> str:
        return REFERENCE.sub(lambda reference: value_of(reference, secrets.get, here) or "", str(text or ""))

    texts = [(name, filled(text)) for name, text in _named_texts(entry, "") if name != "description"]
    settings = _SETTING_IN_TEXT.findall("\n".join(text for _, text in texts))
    keys = {text for name, text in (*texts, *settings) if looks_secret(name) and not text.startswith("--")}
    keys |= {key.partition(" ")[2] for key in keys if re.match("(?:Bearer|Basic|Token) ", key)}
    secrets.add(keys.union(*(passwords_in(text) for _, text in texts)))
    if name := filled(entry.get("envFile")):
        folder = root / os.path.expanduser(filled(entry["cwd"])) if entry.get("cwd") else here
        if os.path.isfile(file := folder / os.path.expanduser(name)) or not os.path.lexists(file):
            read_env_file(secrets, file)


def _named_texts(value: object, name: str) -> Iterator[tuple[str, str]]:
    """An argument is named by the option before it."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _named_texts(child, key)
    elif isinstance(value, list):
        for before, child in pairwise(["", *value]):
            yield from _named_texts(child, before if re.fullmatch(r"--[\w-]+", str(before)) else "")
    elif isinstance(value, str):
        yield name, value
