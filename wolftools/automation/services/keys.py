"""Keys that only this shell has, which no timer would see."""

import os
import re

from wolftools.models.presets import PRESETS
from wolftools.workspace.bindings import enabled_integrations
from wolftools.workspace.files import read_text, write_file
from wolftools.workspace.paths import Workspace
from wolftools.workspace.secrets import looks_secret


def shell_only_keys(workspace: Workspace) -> list[str]:
    """The variables that the models and integrations in use take from the environment alone."""
    config = workspace.config
    models = list(filter(None, [config.text("model", None), *config.strings("fallback")]))
    used = {name.partition("/")[0].lower() for name in models} or set(PRESETS)
    wanted = {PRESETS[name].get("api_key_env") for name in used & set(PRESETS)}
    for entry in config.sections("providers").values():
        wanted |= {entry.text("api_key_env", None), *re.findall(r"^\$\{?(\w+)\}?$", entry.text("api_key", ""))}
    prefixes = tuple(f"{name.upper()}_" for name in enabled_integrations(workspace))
    return sorted(
        name
        for name, value in os.environ.items()
        if (name in wanted or (name.startswith(prefixes) and looks_secret(name)))
        and value.strip()
        and value.strip().isprintable()
        and not workspace.secrets.stored.get(name)
    )


def save_shell_keys(workspace: Workspace) -> list[str]:
    """Add them to `secrets.env`, and return their names."""
    if names := shell_only_keys(workspace):
        lines = [read_text(workspace.secrets_file).rstrip("\n"), *(f"{n}='{os.environ[n].strip()}'" for n in names)]
        write_file(workspace.secrets_file, "\n".join(lines).lstrip("\n") + "\n", mode=0o600)
    return names
