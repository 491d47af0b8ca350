"""wolf-config"""

import os
import sys
from contextlib import suppress
from getpass import getpass
from typing import Any

import click
from click.shell_completion import CompletionItem

from wolftools.agent import settings
from wolftools.base import limits
from wolftools.base.editing import rebase, update_file
from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import decode, read_text, write_file
from wolftools.base.jsontext import Json, parse_object, to_json
from wolftools.base.locks import locked
from wolftools.base.settings import Settings
from wolftools.chat.theme import load_theme
from wolftools.cli.common import chosen_workspace, complain, group, shared_option, show
from wolftools.models.providers import api_key, resolve
from wolftools.records.pipe import new_record
from wolftools.workspace.config import Config
from wolftools.workspace.config_keys import config_warnings, locate
from wolftools.workspace.paths import MOVED_PREFIX, Workspace
from wolftools.workspace.setup import default_root, named_root


def _complete_key(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Completing creates no workspace, and works with a broken config."""
    config = Config(Settings({}, ""))
    with suppress(WolfError, OSError):
        root = named_root(context.meta.get("wolf.workspace"), context.meta.get("wolf.agent"))
        config = Workspace(root or default_root()).config
    found = ((key, locate(key)[1]) for key in settings.known_keys(config) if key.startswith(typed))
    return [CompletionItem(key, help=declared.meaning if declared else None) for key, declared in found]


def _complete_value(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    with suppress(WolfError):
        if declared := locate(context.params.get("key") or "")[1]:
            return [*declared.choices, *(("true", "false") if declared.kind == "flag" else ())]
    return []


key_argument = click.argument("key", shell_complete=_complete_key)


@group("wolf-config")
def main() -> None:
    """Read and change the settings, and store keys. `wolf --man 5 config` describes each setting.

    \b
    Examples:
      wolf-config key anthropic
      wolf-config set model anthropic/claude-sonnet-5-6
      wolf-config set limits.daily_cost 2
    """


@main.command()
@key_argument
def get(key: str) -> None:
    """Print the value in force. Exits 1 if there is none."""
    click.get_current_context().meta["wolf.prefers_text"] = True
    record = settings.get_setting(chosen_workspace(), key)
    show(record, "" if record["value"] is None else _bare(record["value"]) + "\n")
    if record["value"] is None:
        sys.exit(1)


@main.command("set", context_settings={"ignore_unknown_options": True})
@key_argument
@click.argument("value", shell_complete=_complete_value)
def set_(key: str, value: str) -> None:
    """Change a setting. The value is JSON, or else text."""
    workspace, parsed = chosen_workspace(), settings.parse_value(key, value)
    _check_above(workspace, key, parsed)
    for record in settings.change_settings(workspace, {key: parsed}):
        show(record, _line(record))
        if to_json(record["value"]).count(MOVED_PREFIX) > value.count(MOVED_PREFIX):
            complain(f"the secret is in {workspace.secrets_file}, and the config only names it")
    if key == "model" and workspace.config.model:
        _mention_missing_key(workspace, workspace.config.model)


@main.command()
@key_argument
def unset(key: str) -> None:
    """Remove a setting, so that its default holds."""
    for record in settings.change_settings(chosen_workspace(), {key: None}):
        show(record, _line(record))


@main.command("list")
@click.option("--all", "defaults", is_flag=True, help="Show the defaults too, and what each key means.")
def list_(defaults: bool) -> None:
    """List what the config sets."""
    records = settings.list_settings(chosen_workspace(), defaults=defaults)
    for record in records:
        show(record, f"{_line(record):<48}  # {record['meaning']}" if defaults and record["meaning"] else _line(record))
    if not records and sys.stdout.isatty():
        complain("nothing is set; wolf-config list --all shows the defaults")


@main.command()
def edit() -> None:
    """Open the config in your editor. It is checked before it is saved."""
    workspace = chosen_workspace()
    path = workspace.config_file
    before = draft = read_text(path)
    while True:
        draft = click.edit(draft, extension=".json", require_save=False) or ""
        if draft == before:
            return
        if not (problems := _problems(workspace, draft)):
            break
        for problem in problems:
            complain(problem)
        if not (sys.stdin.isatty() and click.confirm("Edit it again?", default=True, err=True)):
            write_file(kept := workspace.store / "config-draft.json", draft, mode=0o600)
            raise InputError(f"nothing was changed; your version is in {kept}")

    def merged(present: str) -> str:
        if present != before and _problems(workspace, rebase(before, draft, present)):
            write_file(kept := workspace.store / "config-draft.json", draft, mode=0o600)
            raise WolfError(f"{path} changed while you edited it; your version is in {kept}")
        return rebase(before, draft, present)

    with locked(workspace.lock_file("config")):
        update_file(path, merged)
    for warning in config_warnings(workspace):
        complain(str(warning))


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", shell_complete=lambda *_: [*settings.KEYED_PROVIDERS, *settings.channel_tokens()])
@click.argument("refused", metavar="", nargs=-1)
def key(name: str, refused: tuple[str, ...]) -> None:
    """Store a provider's key, or any variable, in secrets.env. It is read from the terminal or standard input."""
    if refused:
        raise InputError("a key is never an argument, where history and ps would show it; give only its name")
    workspace = chosen_workspace()
    variable = settings.store_key(workspace, name, _read_key(settings.key_variable(workspace, name)))
    show(new_record("key", name=variable, path=str(workspace.secrets_file)), f"{variable} is stored.")
    if workspace.secrets.get(variable) != workspace.secrets.stored[variable]:
        complain(f"this shell has another {variable}, which wins; run: unset {variable}")


@main.command()
def models() -> None:
    """List what your providers offer, with window and price. No tokens are spent."""
    from wolftools.models.offers import offers

    found = offers(chosen_workspace())
    width = max((len(row["model"]) for row in found.models), default=0)
    if found.models and sys.stdout.isatty() and not shared_option("json"):
        click.secho(f"  {'model':<{width}}  {'window':>9}  {'$/M in':>8}  {'$/M out':>8}", bold=True)
    for row in found.models:
        show(new_record("model", **row), _model_line(row, width))
    for problem in found.problems:
        complain(problem)
    if not found.models:
        raise WolfError(
            "no provider offers a model; run: wolf-config key PROVIDER, or: wolf-config set model ollama/NAME"
        )


def _bare(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def _line(record: Json) -> str:
    if record["value"] is None:
        return f"{record['key']} is not set"
    return f"{record['key']} = {_bare(record['value'])}{'' if record['set'] else ' (default)'}"


def _model_line(row: Json, width: int) -> str:
    price = row["price"] or {}
    cost = "  ".join(("?" if price.get(way) is None else f"{price[way]:.2f}").rjust(8) for way in ("input", "output"))
    window = f"{row['window']:,}" if row["window"] else "?"
    notes = [*row["aliases"], *(["not listed by its provider"] if row["served"] is False else [])]
    return f"{'*' if row['in_use'] else ' '} {row['model']:<{width}}  {window:>9}  {cost}  {', '.join(notes)}".rstrip()


def _check_above(workspace: Workspace, key: str, value: Any) -> None:
    """The two settings whose readers lie above the agent."""
    if key == "consolidation.schedule" and isinstance(value, str):
        from wolftools.automation.schedule.slots import parse_schedule

        parse_schedule(value)
    elif key == "chat.theme" and isinstance(value, str):
        load_theme(workspace, value)


def _mention_missing_key(workspace: Workspace, model: str) -> None:
    try:
        api_key(workspace, resolved := resolve(workspace, model))
    except WolfError:
        complain(f"it needs a key; run: wolf-config key {resolved.provider}")


def _problems(workspace: Workspace, text: str) -> list[str]:
    try:
        return settings.check_config(workspace, parse_object(text, workspace.config_file))
    except InputError as error:
        return [str(error)]


def _read_key(variable: str) -> str:
    if os.isatty(0):
        return getpass(f"{variable} (not shown): ")
    given = sys.stdin.buffer.read(settings.MAX_KEY_BYTES + 1)
    limits.check_size("standard input", len(given), settings.MAX_KEY_BYTES, "give only the key")
    return decode(given, "standard input")
