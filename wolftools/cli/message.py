"""wolf MESSAGE, and what wolf-turn shares with it: the turn's flags, the shape of its reply, and Ctrl-C."""

import json
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from wolftools.agent.core import Agent
from wolftools.base.errors import InputError
from wolftools.base.files import read_text
from wolftools.base.jsontext import Json, parse_object, to_json
from wolftools.base.text import lazy_regex
from wolftools.cli import COMMANDS
from wolftools.cli.common import chosen_workspace, command, shared_option, write
from wolftools.cli.completion import click_command, key_binding, refuse_typo, script
from wolftools.cli.halting import Halt
from wolftools.cli.last_command import with_last_command
from wolftools.cli.manual import overview, show_manual
from wolftools.cli.printing import ReplyPrinter, mention_inbox
from wolftools.cli.stages import Flags, context_flags, context_options, options, run_stage
from wolftools.context.request import checked_request, session_name
from wolftools.models.client import skip_unused_transports, warm_up
from wolftools.models.providers import parse_options
from wolftools.records.pipe import exit_status
from wolftools.records.plans import planning
from wolftools.records.stages import Reply, Request
from wolftools.tools.caller import terminal_ask
from wolftools.turn.answer import request_body
from wolftools.turn.options import TurnOptions
from wolftools.workspace.paths import Spool, Workspace, is_a_day_old

SHELLS = click.Choice(["bash", "zsh", "fish"])

turn_flags = options(
    context_flags,
    click.option("-m", "--model", metavar="PROVIDER/NAME", help="Use this model."),
    click.option("-o", "--option", "options", metavar="KEY=VALUE", multiple=True, help="Set an option of the model."),
    click.option("--schema", metavar="SCHEMA", help="Reply with checked JSON: a schema's file, or 'name, age int'."),
    click.option("-x", "--extract", is_flag=True, help="Print only the reply's first code block."),
    click.option("--allow", metavar="RULE", multiple=True, help="Run the calls that match without asking."),
    click.option("-j", "--jobs", type=click.IntRange(1, 64), metavar="N", help="With --lines, answer N at once."),
    click.option("--dry-run", is_flag=True, help="Print the request body, and send nothing."),
    click.option("--events", is_flag=True, help="Print every event as a record."),
    click.option("--no-record", is_flag=True, help="Replay: run no tool and remember nothing."),
)
_FENCE = lazy_regex(r"([ \t]*)(`{3,}(?=[^`]*$)|~{3,}).*")


@command("wolf")
@turn_flags
@click.option("--command", is_flag=True, help="Print only a shell command that does this. It is never run.")
@click.option("--plan", is_flag=True, help="Only read, and propose a plan.")
@click.option("--man", "manual", is_flag=True, help="Show the manual page named by MESSAGE, or the overview.")
@click.option("--completions", type=SHELLS, help="Print a shell's completion script.")
@click.option("--shell", type=SHELLS, help='Print the shell\'s script for Alt-E and "why did that fail?".')
@click.pass_context
def main(context: click.Context, /, manual: bool, completions: str | None, shell: str | None, **flags: Any) -> None:
    """Answer a message: recall, prompt, model and tools in one process.

    `wolf NAME ...` runs wolf-NAME instead: one that `wolf help` lists, or one of your own.

    \b
    Examples:
      wolf "what did I decide about the roof?"
      git diff | wolf "write the commit message"
      wolf --command "the five largest files here"
      wolf --bare --lines --schema 'label, urgent bool' < tickets.txt
      wolf --man
    """
    context.meta["wolf.prefers_text"] = True
    if manual:
        show_manual(" ".join(flags["words"]) or "wolftools")
    elif completions or shell:
        click.echo(script(completions) if completions else key_binding(str(shell)), nl=False)
    elif not sys.argv[1:] and sys.stdin and sys.stdin.isatty():
        write(overview())
    elif not _answered_without_model(context, flags):
        answer_each(flags, reads_records=False)


def _answered_without_model(context: click.Context, flags: Flags) -> bool:
    """Any flag of a turn, or `--`, shows that the words are meant for the model."""
    words = flags["words"]
    given = (name for name in flags if context.get_parameter_source(name) is ParameterSource.COMMANDLINE)
    if len(words) not in (1, 2) or shared_option("literal") or set(given) - {"words", "no_stdin"}:
        return False
    match words:
        case ("help",):
            write(overview())
        case ("help", name) if name in COMMANDS:
            click_command(name)(["--help"], prog_name=f"wolf-{name}")
        case ("status",):
            from wolftools.cli.status import show_status

            context.meta["wolf.prefers_text"] = False
            show_status()
        case (word,) if sys.stdin.isatty() and sys.stdout.isatty():
            refuse_typo(word)
            return False
        case _:
            return False
    return True


def answer_each(flags: Flags, *, reads_records: bool) -> None:
    if not flags["dry_run"]:
        skip_unused_transports()
        warm_up()  # While the stage before is still at work.
    _check_rules(flags["allow"])
    if flags["events"]:
        click.get_current_context().meta["wolf.json"] = True
    streams = flags["schema"] is None and not flags["jobs"]
    printer = ReplyPrinter(events=flags["events"], streams=streams, part=_wanted_part(flags))
    ask = terminal_ask()
    turn = TurnOptions(
        model=flags["model"],
        model_options=parse_options(flags["options"]) or None,
        schema=read_schema(flags["schema"]) if flags["schema"] is not None else None,
        allow=flags["allow"],
        context=context_options(flags),
        ask=ask,
        attended=bool(ask),
    )
    interrupts, mentioned = _note_interrupts(), set[Path]()
    if flags["jobs"] and not flags["dry_run"]:
        sys.exit(_answer_batch(flags, turn, printer))
    halt = Halt()

    def stage(workspace: Workspace, given: Request) -> int:
        given = _completed(workspace, given, flags)
        if flags["dry_run"]:
            body = request_body(workspace, given, turn)
            write((to_json(json.loads(body), indent=2) if sys.stdout.isatty() else body) + "\n")
            return 0
        if not (reads_records or flags["command"] or workspace.root in mentioned):
            mentioned.add(workspace.root)
            mention_inbox(workspace)
        agent = Agent(workspace)
        reply = given if reads_records else _after_command(workspace, given, flags)
        if isinstance(reply, Request):
            if not (reads_records or turn.model):
                _offer_models(workspace)
            reply.cwd = Path.cwd()  # In a shell, the turn works where the user stands.
            with printer.following(workspace, turn) as shown:
                reply = agent.replay(reply, shown) if flags["no_record"] else agent.answer(reply, shown)
        printer.reply(reply)
        if shared_option("line"):
            halt.note_reply(given, reply)
        if interrupts:
            sys.exit(1)
        if not flags["no_record"]:
            _clear_if_overdue(workspace)
        return exit_status(reply.status)

    run_stage(flags, stage, reads_records=reads_records, halt=halt)


def _completed(workspace: Workspace, given: Request, flags: Flags) -> Request:
    """With what the shell and --plan add to it."""
    if last_command := click.get_current_context().obj:
        given = with_last_command(given, last_command)
    if flags.get("plan"):
        given = checked_request(workspace, given)  # A macro is expanded first.
        given.message, given.literal = planning(given.message), True
    return given


def _check_rules(rules: tuple[str, ...]) -> None:
    for rule in rules:
        from wolftools.tools.gate.rules import check_rule  # Slow, and few turns need it.

        check_rule(rule)


def _answer_batch(flags: Flags, turn: TurnOptions, printer: ReplyPrinter) -> int:
    from wolftools.cli.batch import Batch

    if not flags["lines"] or flags["events"] or flags.get("plan"):
        raise click.UsageError("-j needs --lines, and cannot go with --events or --plan")
    if flags["session"] and not (flags["bare"] or flags["no_record"]):
        raise click.UsageError("a session has one turn at a time; leave out -s or -j, or add --no-record")
    return Batch(chosen_workspace(), flags, turn, printer).run()


def _wanted_part(flags: Flags) -> Callable[[str], str] | None:
    """--command is a bare turn with instructions of its own, so it has no tool that could run anything."""
    if flags["schema"] is not None and (flags["extract"] or flags.get("command")):
        raise click.UsageError("--schema gives JSON alone, so leave out -x and --command")
    if not flags.get("command"):
        return first_code if flags["extract"] else None
    flags |= {"bare": True, "system": "\n\n".join(filter(None, [command_instructions(), flags["system"]]))}
    return shell_command


def _offer_models(workspace: Workspace) -> None:
    """A script is never asked."""
    if not workspace.config.model and all(map(os.isatty, (0, 1, 2))) and terminal_ask():
        from wolftools.chat.first_run import needs_a_model, offer_models

        if needs_a_model(workspace):
            offer_models(workspace)


def _clear_if_overdue(workspace: Workspace) -> None:
    """Where no timer does it. A workspace that was made today has nothing old."""
    stamp = Spool(workspace).cleared
    if is_a_day_old(stamp if stamp.exists() else workspace.lock_file("init"), time.time()):
        from wolftools.automation.retention import clear_old  # One turn a day gets here.

        clear_old(workspace, workspace.now())


def _after_command(workspace: Workspace, request: Request, flags: Flags) -> Reply | Request:
    """A slash command's reply, or what is left for the model. Piped text is never a command."""
    typed = "".join(flags["words"][:1])
    if not typed.startswith("/") or any(flags[name] for name in ("bare", "schema", "no_record", "system")):
        return request
    from wolftools.agent.commands import Speaker, requested, respond  # A plain turn starts without them.
    from wolftools.agent.local import LocalAgent

    agent = LocalAgent(workspace, waits=True)
    speaker = Speaker(agent, session_name(request), flags["model"], guest=request.guest, keeps=())
    call = requested(speaker, request)
    return respond(workspace, speaker, call, request) if call else request


def _note_interrupts() -> list[int]:
    """Ctrl-C, `kill` and a closed terminal all stop the turn cleanly. A signal that is ignored stays so."""
    seen: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        seen.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    return seen


def read_schema(given: str) -> Json:
    """From the file of that name if there is one, and else from the text itself."""
    from wolftools.tools.schema import check_schema, parse_short_schema  # Slow, and few turns have a schema.

    if os.path.exists(given):
        schema = parse_object(read_text(Path(given)), given)
    elif given.lstrip().startswith("{"):
        schema, given = parse_object(given, "--schema"), "--schema"
    elif re.search(r"[\s,:]", given):
        return parse_short_schema(given)
    else:
        raise InputError(f"{given}: no such file; --schema takes a JSON Schema's file, or fields as in 'name, age int'")
    check_schema(schema, Path(given))
    return schema


def first_code(text: str) -> str:
    """What the first fenced block holds; the whole text if there is none."""
    lines = iter(text.split("\n"))
    if not (opening := next(filter(None, map(_FENCE.fullmatch, lines)), None)):
        return text
    indent, fence = opening.groups()
    code = []
    for line in lines:
        is_deeper = len(line) - len(line.lstrip()) > len(indent) + 3
        if line.strip().startswith(fence) and not line.strip().strip(fence[0]) and not is_deeper:
            break
        code.append(line.removeprefix(indent))
    return "\n".join(code)


def shell_command(text: str) -> str:
    """Without the fence, the backticks or the prompt that a model may put around it."""
    command = first_code(text).strip()
    if quoted := re.fullmatch(r"`([^`]+)`", command):
        command = quoted[1]
    return command.removeprefix("$ ")


def command_instructions() -> str:
    shell = os.path.basename(os.environ.get("SHELL", "")) or "sh"
    system = "macOS" if sys.platform == "darwin" else os.uname().sysname
    return (
        f"Turn the request into one command line for {shell} on {system}. Reply with the command alone, with no "
        "explanation and no markdown. Prefer programs that are usually installed. If it cannot be done, reply with "
        "a comment that starts with # and says why."
    )
