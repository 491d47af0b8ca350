"""Who is asking, and from where."""

import hashlib
import os
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, unquote

from wolftools.base.errors import InputError

DEFAULT_SESSION = "main"
SCOPE_KEYS = ("workspace", "channel", "account", "recipient", "thread", "job")
UNATTENDED = "WOLF_UNATTENDED"  # Set for whatever a workflow or a command of heartbeat.md runs.

Scope = dict[str, str]


def runs_unattended() -> bool:
    return bool(os.environ.get(UNATTENDED))


def check_scope(value: Any, source: object = "scope") -> Scope:
    """A scope in its one canonical form: known keys in a fixed order, and string values."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InputError(f'{source}: a scope is an object, as in {{"channel": "chat"}}')
    given = {str(key).strip().lower(): item for key, item in value.items()}
    for key, item in given.items():
        if key not in SCOPE_KEYS:
            raise InputError(f"{source}: {key!r} is not a scope key; use {', '.join(SCOPE_KEYS)}")
        if isinstance(item, bool) or not isinstance(item, str | int) or item == "":
            raise InputError(f"{source}: {key} needs a string value")
    return {key: str(given[key]) for key in SCOPE_KEYS if key in given}


def parse_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """KEY=VALUE arguments as a dictionary."""
    parsed = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise InputError(f"{pair!r}: expected KEY=VALUE, as in channel=chat")
        parsed[key] = value
    return parsed


def scope_key(scope: Scope) -> str:
    """One string per scope, different for different scopes and safe inside a markdown comment."""
    return ",".join(f"{key}={_quote(scope[key])}" for key in SCOPE_KEYS if key in scope)


def scope_from_key(text: str) -> Scope:
    pairs = (pair.partition("=") for pair in text.split(",") if pair)
    return {key.lower(): unquote(value, errors="surrogatepass") for key, _, value in pairs}


def guest_session(scope: Scope) -> str:
    if not scope:
        raise InputError("a guest's request needs a scope; add one, as in --scope channel=chat")
    # The digest keeps apart scopes that differ in letter case alone, or past the readable part.
    key = scope_key(scope)
    return f"guest:{key[:40].replace('%', '')}:{hashlib.sha256(key.encode()).hexdigest()[:16]}"


def _quote(value: str) -> str:
    return quote(value, safe=":@+", errors="surrogatepass").replace("--", "-%2D")
