"""Keeping keys out of the config, which goes into git. Each is stored in `secrets.env`, and named in its place."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from wolftools.base.editing import update_file
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json, to_json
from wolftools.base.locks import locked
from wolftools.base.text import lazy_regex
from wolftools.workspace.paths import MOVED_PREFIX, Workspace
from wolftools.workspace.secrets import has_private_urls, keys_in, parse_env, passwords_in
from wolftools.workspace.server_keys import REFERENCE
from wolftools.workspace.setup import SECRETS_HEADER

_PAIR = lazy_regex(r"([\w-]{1,40}+)(?:=|:(?!//) ?)(?:(?:Bearer|Basic|Token) )?([^\s&?'\"]++)")
_TOKEN = lazy_regex(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]*[A-Za-z0-9]{16}[\w-]*")
_CARRIERS = ("env", "environment", "headers")  # Their names are anyone's choice, so the value must tell.
_PROSE = ("allow", "description", "triggers")


def move_keys(workspace: Workspace, data: Json, path: list[str]) -> None:
    """Replace each key at or under `path` in a config with a reference."""
    holder: Any = data
    for name in path[:-1]:
        holder = holder.get(name, {})
    if path[-1] not in holder:
        return
    for parent, place, names in list(_texts(holder, path[-1], path)):
        for key in _keys(workspace, parent, place, names):
            if key in parent[place]:
                variable = _free_variable(names, to_json(data))
                store_variable(workspace, variable, key)
                reference = f"${variable}" if key == parent[place] else f"${{{variable}}}"
                parent[place] = parent[place].replace(key, reference)


def store_variable(workspace: Workspace, variable: str, key: str) -> None:
    """Add or replace it, and keep the rest of the file."""
    path = workspace.secrets_file
    line = f"{variable}={key}" if re.fullmatch(r"[\w.:/+=@-]+", key) else f"{variable}='{key}'"
    if parse_env(line, path) != {variable: key}:
        raise InputError(f"the quotes in this key cannot be stored; write it in {path} yourself")

    def change(text: str) -> str:
        wanted = parse_env(text, path) | {variable: key}
        replaced = re.sub(rf"(?m)^([ \t]*(?:export[ \t]+)?){variable}[ \t]*=.*", lambda old: old[1] + line, text)
        try:
            if parse_env(replaced, path) == wanted:
                return replaced
        except InputError:
            pass  # The old value ran over several lines. Of two, the last counts.
        return (text or SECRETS_HEADER).rstrip("\n") + f"\n{line}\n"

    with locked(workspace.lock_file("secrets")):
        update_file(path, change, mode=0o600)


def _texts(parent: Any, place: str | int, names: list[str]) -> Iterator[tuple[Any, Any, list[str]]]:
    """Each string, as its container, its place there and the names that lead to it."""
    value = parent[place]
    if isinstance(value, str) and not set(names) & set(_PROSE):
        yield parent, place, names
    elif isinstance(value, dict):
        for name in value:
            yield from _texts(value, name, [*names, name])
    elif isinstance(value, list):
        for index in range(len(value)):
            yield from _texts(value, index, names)


def _keys(workspace: Workspace, parent: Any, place: Any, names: list[str]) -> list[str]:
    """The whole text, if it holds a key. A server's text may hold references too, so then only the keys in it."""
    text, name = parent[place], names[-1]
    if isinstance(place, int) and place and re.fullmatch(r"--[\w-]+", str(parent[place - 1])):
        name = "" if text.startswith("--") else parent[place - 1]  # An argument is named by the option before it.
    plain = REFERENCE.sub(" ", text)
    parts = passwords_in(plain) + [value for label, value in _PAIR.findall(plain) if _is_key(label, value)]
    is_address = names[0] in ("mcpServers", "integrations") and "://" in text
    if is_address or (set(names[:-1]) & set(_CARRIERS) and not text.startswith(("/", "~"))):
        parts += _TOKEN.findall(plain)
    if plain != text:
        return parts if names[0] == "mcpServers" else []
    if has_private_urls(names[0]) and (isinstance(place, int) or place in (names[0], "url")):
        parts += keys_in(parent if place == "url" else text, names[0]) & {text.strip()}
    return [text] if parts or _is_key(name, text) or workspace.secrets.redact(text) != text else []


def _is_key(name: str, value: str) -> bool:
    if not value.strip() or value.startswith(("$", "/", "~/")):  # These only say where a key is.
        return False
    return bool(keys_in(value, name)) or name.lower() in ("cookie", "auth", "sig", "signature")


def _free_variable(names: list[str], config: str) -> str:
    """Named after the setting, so that its next key takes the place of this one."""
    stem = MOVED_PREFIX + re.sub(r"[^A-Z0-9]+", "_", "_".join(names).upper())
    candidates = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in candidates if not re.search(rf"{name}\b", config))
