"""What every command shares: its options, its errors and its output."""

import os
import re
import sys
from collections.abc import Callable
from shlex import quote
from typing import Any, TypeVar

import click

from wolftools import __version__
from wolftools.base.errors import WolfError, from_os_error, print_warnings, warn
from wolftools.base.files import decode
from wolftools.base.jsontext import Json, to_json
from wolftools.base.limits import check_size
from wolftools.base.text import visible
from wolftools.workspace.addons import find_addons, load
from wolftools.workspace.paths import Workspace
from wolftools.workspace.setup import default_root, named_root, open_workspace

F = TypeVar("F", bound=Callable[..., Any])

print_warnings()


def _remember(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    # `meta` is shared with subcommands, so these options work before or after their name.
    if value is not None and value is not False:
        context.meta[str(parameter.name).replace("shared_", "wolf.")] = value


def shared_option(name: str) -> Any:
    return click.get_current_context().meta.get(f"wolf.{name}")


class Command(click.Command):
    """A command with -w, -a, --json, --text and -h, whose failures are one line and no traceback."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.setdefault("help_option_names", ["-h", "--help"])
        kept: dict[str, Any] = {"expose_value": False, "callback": _remember}
        self.params += [
            click.Option(["-w", "--workspace", "shared_workspace"], metavar="DIR", help="Use this workspace.", **kept),
            click.Option(["-a", "--agent", "shared_agent"], metavar="NAME", help="Use this named agent.", **kept),
            click.Option(["--json", "shared_json"], is_flag=True, help="Print JSON Lines.", **kept),
            click.Option(["--text", "shared_text"], is_flag=True, help="Print readable text.", **kept),
        ]

    def main(self, *args: Any, **kwargs: Any) -> Any:
        _open_closed_streams()
        return super().main(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            ctx.meta["wolf.literal"] = True
        if any(re.search("[\udc80-\udcff]", word) and not os.path.lexists(word) for word in args):
            warn("an argument is not UTF-8, so some letters are lost; set the terminal to UTF-8")
        try:
            return super().parse_args(ctx, args)
        except BrokenPipeError:
            raise
        except OSError as error:  # --help and --version print from here.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(f"{ctx.find_root().command.name}: {from_os_error(error, error.filename or 'standard output')}")

    def invoke(self, ctx: click.Context) -> Any:
        try:
            # In a workflow a command is a step. wolf-flow leaves that to its subcommands, and `step` names its own.
            if "WOLF_FLOW_RUN" in os.environ and self.name not in ("wolf-flow", "step"):
                from wolftools.automation.workflows.command_steps import become_step

                become_step([os.path.basename(sys.argv[0]), *sys.argv[1:]])
            if folder := ctx.meta.get("wolf.workspace"):
                _mention_import(folder)
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly on this one.
        except (WolfError, OSError) as failure:
            error = as_wolf_error(failure)
            complain(str(error))
            ctx.exit(error.status)


def _mention_import(folder: str) -> None:
    """Another agent's folder looks like a workspace, but its files would be ignored."""
    root = os.path.abspath(os.path.expanduser(folder))
    signs = ("SOUL.md", "memory/", "openclaw.json", "workspace/SOUL.md")
    foreign = any(os.path.exists(f"{root}/{sign}") for sign in signs)
    if foreign and not os.path.exists(f"{root}/brain/hippocampus/imported.jsonl"):
        warn(f"{root} holds another agent's files, which are not read; bring them in with: wolf-import {quote(root)}")


def _open_closed_streams() -> None:
    """After `<&-` or `>&-`, the next file opened would take the stream's number, and a child's output with it."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115


class Group(Command, click.Group):
    command_class = Command


def command(name: str) -> Callable[[Callable[..., Any]], Command]:
    return lambda function: click.command(name, cls=Command)(_with_version(name, function))


def group(name: str, *, invoke_without_command: bool = False) -> Callable[[Callable[..., Any]], Group]:
    decorate = click.group(name, cls=Group, invoke_without_command=invoke_without_command)
    return lambda function: decorate(_with_version(name, function))


def _with_version(name: str, function: F) -> F:
    return click.version_option(__version__, prog_name=name)(function)


def as_wolf_error(failure: WolfError | OSError) -> WolfError:
    return failure if isinstance(failure, WolfError) else from_os_error(failure)


def command_name() -> str:
    return click.get_current_context().find_root().command.name or "wolf"


def chosen_workspace() -> Workspace:
    return open_workspace(named_root(shared_option("workspace"), shared_option("agent")))


def run_addon_command(name: str, arguments: list[str], folder: str | None, agent: str | None) -> None:
    """Become that command, if an add-on has it. Otherwise return."""
    try:
        root = named_root(folder, agent)
        addons = find_addons(root or default_root())
    except WolfError:  # The turn reports it, unless a later flag names another workspace.
        return
    try:
        for addon in addons.values():
            if name in addon.commands:
                function = load(addon, addon.commands[name])
                if isinstance(function, Command):
                    function([*(["-w", str(root)] if root else []), *arguments], prog_name=f"wolf-{name}")
                sys.exit(function(open_workspace(root), arguments))
    except (WolfError, OSError) as failure:
        error = as_wolf_error(failure)
        print(f"wolf: {visible(str(error))}", file=sys.stderr)
        sys.exit(error.status)


def wants_json() -> bool:
    """JSON Lines when piped and text on a terminal, unless a flag says otherwise."""
    if shared_option("json") and shared_option("text"):
        raise click.UsageError("give --json or --text, not both")
    text_by_default = shared_option("prefers_text") or sys.stdout.isatty()
    return bool(shared_option("json") or not (shared_option("text") or text_by_default))


def show(record: Json, text: str | Callable[[], str]) -> None:
    """Print one result, as a record or as text."""
    if wants_json():
        write(to_json(record) + "\n")
    elif rendered := text if isinstance(text, str) else text():
        write(visible(rendered).removesuffix("\n") + "\n")


def standard_input(limit: int, advice: str) -> str:
    """All of it, as text. `advice` is for one who sent more than `limit` bytes."""
    data = sys.stdin.buffer.read(limit + 1)
    check_size("standard input", len(data), limit, advice)
    return decode(data, "standard input")


def write(text: str) -> None:
    """Standard output is UTF-8 in any locale, and flushed so that the next stage can start."""
    try:
        sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit would fail again.
        raise from_os_error(error, "standard output") from None


def complain(message: str) -> None:
    print(f"{command_name()}: {visible(message)}", file=sys.stderr, flush=True)


def remark(message: str) -> None:
    """A line for the person at a terminal, dimmed so that it stands apart from the answer."""
    colour = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    click.secho(visible(message), err=True, dim=True, color=colour)
