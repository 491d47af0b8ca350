"""Reading and changing settings and keys. A change is tried on a copy first, so a bad one writes nothing."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any
from zoneinfo import available_timezones

from wolftools.automation.outbox import check_destination
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json, parse_json, to_json
from wolftools.base.settings import Key, Section, Settings
from wolftools.models.providers import PRESETS, drop_ins, resolve
from wolftools.records.pipe import new_record
from wolftools.tools.gate.rules import check_rule
from wolftools.workspace.addons import installed_addons, load
from wolftools.workspace.config import Config
from wolftools.workspace.config_keys import declared_keys, integration_keys, locate, wrong_values
from wolftools.workspace.paths import Workspace
from wolftools.workspace.secret_settings import move_keys, store_variable
from wolftools.workspace.secrets import looks_secret, masked_setting

MAX_KEY_BYTES = 16_384
KEYED_PROVIDERS = [name for name, preset in PRESETS.items() if "api_key_env" in preset]


def parse_value(key: str, typed: str) -> Any:
    """JSON, or else text. Where only text will do, `2024` is text too."""
    _, declared = locate(key)
    try:
        value = parse_json(typed, key)
    except InputError:
        if declared and declared.kind in ("list", "table", "section", "entries") and typed.lstrip()[:1] in ("[", "{"):
            raise
        return _zone_meant(typed) if key == "timezone" else typed
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return typed if is_number and declared and declared.kind == "text" else value


def _zone_meant(typed: str) -> str:
    """`europe/berlin` and `New York` are stored as the system spells them."""
    zones, wanted = available_timezones(), typed.strip().replace(" ", "_").lower()
    whole = [zone for zone in zones if zone.lower() == wanted]
    meant = whole or [zone for zone in zones if zone.lower().endswith(f"/{wanted}")]
    return meant[0] if len(meant) == 1 else typed


def get_setting(workspace: Workspace, key: str) -> Json:
    """The value in force, with keys masked. `set` is false where that is the default."""
    written = workspace.written_settings
    path, declared = locate(key, written)
    value = _at(written, path)
    is_set = value is not None
    if declared and not is_set:
        value = _default(declared)
    value = workspace.secrets.redact(masked_setting(value, path[-1]))
    return new_record("setting", key=key, value=value, set=is_set, meaning=declared.meaning if declared else "")


def list_settings(workspace: Workspace, *, defaults: bool = False) -> list[Json]:
    """What the config holds; with `defaults`, every other key too."""
    data = workspace.config.raw.data
    written = [key for key in _written_keys(data) if key != "version"]
    keys = dict.fromkeys([*(known_keys(Config(Settings(data, ""))) if defaults else ()), *written])
    return [get_setting(workspace, key) for key in keys]


def change_settings(
    workspace: Workspace, changes: Mapping[str, Any], shown: Mapping[str, Any] | None = None
) -> list[Json]:
    """Set each key to its value, or unset it with None: all of them, or none. The rest of the file stays.

    A secret among the values goes to secrets.env. Each key of `shown` must still have that value.
    """

    def change(data: Json) -> None:
        for key, value in (shown or {}).items():
            if get_setting(workspace, key)["value"] != value:
                raise InputError(f'"{key}" was changed elsewhere meanwhile; nothing was changed', code="changed")
        before = {(name, str(error)) for name, error in _problems(workspace, data)}
        paths = []
        for key, value in changes.items():
            path, _ = locate(key, data if value is None else None)
            paths.append(path)
            _put(data, path, deepcopy(value))
        # A mistake that was there already must not keep the owner from mending another.
        touched = {path[0] for path in paths if _at(data, path) is not None and len(path) == 1}
        for name, error in _problems(workspace, data):
            if (name, str(error)) not in before or name in touched:
                reason = str(error).removeprefix(f"{workspace.config_file}: ").removesuffix("; correct it")
                raise InputError(f"{workspace.secrets.redact(reason)}; nothing was changed", code="bad_config")
        for path in paths:
            move_keys(workspace, data, path)

    workspace.update_config(change)
    return [get_setting(workspace, key) for key in changes if changes[key] is not None or _is_known(key)]


def check_config(workspace: Workspace, data: Json) -> list[str]:
    """What would be wrong if the config held `data`."""
    return [str(error) for _, error in _problems(workspace, data)]


def known_keys(section: Section, above: str = "") -> Iterator[str]:
    """Every key that holds a value, with those of each provider, server and integration that is named."""
    yield from (above + name for name in integration_keys(above))
    for name, key in declared_keys(type(section)).items():
        if key.inner is None:
            yield above + name
            continue
        given = section.raw.data.get(name)
        held = given if isinstance(given, dict) else {}
        inside = {"": held} if key.kind == "section" else {f"{entry}.": held[entry] for entry in held}
        for entry, data in inside.items():
            inner = key.inner(Settings(data if isinstance(data, dict) else {}, ""))
            yield from known_keys(inner, f"{above}{name}.{entry}")


def channel_tokens() -> dict[str, str]:
    """The variable of each channel that has a "token_env": by default, the first secret of its add-on."""
    tokens: dict[str, str] = {}
    for addon in installed_addons().values():
        if addon.secrets:
            tokens |= {name: addon.secrets[0] for name, keys in addon.integrations.items() if "token_env" in keys}
    return tokens


def key_variable(workspace: Workspace, name: str) -> str:
    """The variable that holds a provider's key; a variable's name stands for itself.

    No message repeats the name that it was given, which may be the key itself.
    """
    if provider := _provider(workspace, name):
        settings = resolve(workspace, f"{provider}/any").settings
        written = ((workspace.written_settings.get("providers") or {}).get(provider) or {}).get("api_key")
        if reference := re.fullmatch(r"\$\{?(\w+)\}?", written or settings.api_key):
            return reference[1]
        if settings.api_key:
            raise InputError(f"the config holds that key; first run: wolf-config unset providers.{provider}.api_key")
        return settings.api_key_env or re.sub(r"[^A-Z0-9]", "_", provider.upper()) + "_API_KEY"
    if name in channel_tokens():
        return workspace.config.raw.text(f"integrations.{name}.token_env", channel_tokens()[name])
    if re.fullmatch(r"[A-Z_][A-Z0-9_]{0,79}", name) or (re.fullmatch(r"[a-z_]{1,40}", name) and looks_secret(name)):
        return name
    raise InputError(
        f"name a variable, such as GITHUB_TOKEN, or one of {', '.join([*KEYED_PROVIDERS, *channel_tokens()])}. "
        "The key itself is asked for, and is never an argument"
    )


def store_key(workspace: Workspace, name: str, key: str) -> str:
    """Add or replace it, and keep the rest of the file. Returns the variable."""
    variable, key, path = key_variable(workspace, name), key.strip(), workspace.secrets_file
    if not key:
        raise InputError("no key was given; nothing was changed")
    if not key.isprintable():
        raise InputError(f"a key is one line of plain characters; paste it again, or write it in {path} yourself")
    store_variable(workspace, variable, key)
    if provider := _provider(workspace, name):
        settings = resolve(workspace, f"{provider}/any").settings
        if not (settings.api_key or settings.api_key_env):
            change_settings(workspace, {f"providers.{provider}.api_key_env": variable})
    return variable


def _provider(workspace: Workspace, name: str) -> str | None:
    known = [*workspace.config.providers, *drop_ins(workspace), *KEYED_PROVIDERS]
    return next((each for each in (name, name.lower()) if each in known), None)


class _Trial(Workspace):
    """The workspace as it would be with another config."""

    def __init__(self, workspace: Workspace, data: Json) -> None:
        super().__init__(workspace.root)
        self._data = data

    def _own_settings(self) -> Json:
        return deepcopy(self._data)


def _problems(workspace: Workspace, data: Json) -> Iterator[tuple[str, InputError]]:
    """Each with the top-level key that it is about."""
    trial = _Trial(workspace, data)
    try:
        config = trial.config
    except InputError as error:
        yield "providers", error
        return
    for name, key in declared_keys(Config).items():
        wrong = list(wrong_values(config, key))
        yield from ((name, error) for error in wrong)
        try:
            if not wrong and data.get(name) is not None:
                _check_meaning(trial, name)
                addon = installed_addons().get(name)
                if addon and addon.validate:
                    load(addon, addon.validate)(trial)
        except InputError as error:
            yield name, error


def _check_meaning(trial: Workspace, name: str) -> None:
    """What a value's type cannot tell."""
    config = trial.config
    if name in ("model", "fallback", "aliases"):
        for model in [config.model] if name == "model" else getattr(config, name):
            if model:
                resolve(trial, model)
    elif name == "providers":
        for provider in (provider for provider, entry in config.providers.items() if entry.base_url):
            resolve(trial, f"{provider}/any")
    elif name == "timezone":
        trial.now()
    elif name == "allow":
        for rule in config.allow:
            check_rule(rule)
    elif name == "channel" and config.channel:
        destination = check_destination(trial, config.channel)
        if re.match(r"owner$|session:", destination):
            raise config.raw.invalid("channel", "the name of an integration", config.channel)


def _is_known(key: str) -> bool:
    try:
        return bool(locate(key))
    except InputError:
        return False


def _default(key: Key[Any]) -> Any:
    if key.inner and key.kind == "section":
        return {name: _default(inner) for name, inner in key.inner.declared().items()}
    return {} if key.kind == "entries" else key.read(Settings({}, ""), key.name)


def _written_keys(data: Json, above: str = "") -> Iterator[str]:
    for name, value in data.items():
        if isinstance(value, dict) and value:
            yield from _written_keys(value, f"{above}{name}.")
        elif value is not None:
            yield above + name


def _at(data: Any, path: list[str]) -> Any:
    for name in path:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def _put(data: Json, path: list[str], value: Any, above: str = "") -> None:
    name, *rest = path
    if not rest:
        data[name] = value
    elif isinstance(inner := data.setdefault(name, {}) or {}, dict):
        _put(inner, rest, value, f"{above}{name}.")
        data[name] = inner or None
    elif value is not None:
        raise InputError(f'"{above}{name}" holds {to_json(inner)[:60]} and no keys; unset it first', code="bad_config")
    if data[name] is None:
        del data[name]
