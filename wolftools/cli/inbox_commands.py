"""wolf-inbox, but for the quick count."""

import os
import sys
import termios

import click

from wolftools.agent import inbox
from wolftools.agent.reports import short_paths
from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json
from wolftools.base.text import one_line, visible
from wolftools.chat.drawing import markdown_lines
from wolftools.cli.common import chosen_workspace, complain, group, remark, show, wants_json, write
from wolftools.cli.tool import approve, deny, settle_and_show
from wolftools.tools.approvals import Pending, close_dead_claims, list_pending
from wolftools.tools.caller import ANSWERS, LABELS, Choice, describe
from wolftools.workspace.paths import Workspace
from wolftools.workspace.waiting import count_waiting


@group("wolf-inbox", invoke_without_command=True)
@click.option("--count", is_flag=True, help="Print how many things wait, as a bare number.")
@click.option("--all", "everything", is_flag=True, help="Show the messages that you have read too.")
@click.pass_context
def main(context: click.Context, count: bool, everything: bool) -> None:
    """Show the messages and approvals that wait for you.

    At a terminal this marks the messages read, and asks about each approval. In a pipe it changes nothing.

    \b
    Examples:
      wolf-inbox
      wolf-inbox --count
    """
    if context.invoked_subcommand:
        return
    workspace = chosen_workspace()
    if count:
        write(f"{sum(count_waiting(str(workspace.root)))}\n")
        return
    close_dead_claims(workspace)
    # A command that the model runs is not the owner, even on a terminal of its own making.
    is_read = sys.stdout.isatty() and not wants_json() and "WOLF_TOOL" not in os.environ
    messages = [*(inbox.already_read(workspace) if everything else ()), *inbox.unread(workspace)]
    for message in messages:
        if is_read:
            _draw(workspace, message)
        else:
            show(message, "\n  ".join([_heading(message), *message["text"].splitlines(), *message["files"]]))
    if is_read and messages:
        inbox.mark_read(workspace, {message["id"] for message in messages})
    approvals = list_pending(workspace)
    if is_read and not (messages or approvals):
        remark("Nothing waits." + ("" if everything else " wolf-inbox --all shows what you have read."))
    statuses = [_offer(workspace, pending, asks=is_read and sys.stdin.isatty()) for pending in approvals]
    if is_read:
        inbox.drop_answered_questions(workspace)
    context.exit(max(statuses, default=0))


main.add_command(approve)
main.add_command(deny)


def _heading(message: Json) -> str:
    state = {"read": "  read", "refused": f"  refused by its channel: {message['error']}"}
    chat = f"  not yet sent to {message['to']}" if ":" in message["to"] else ""
    task = f"  {one_line(message['task'])}" if message["task"] else ""
    return str(message["time"])[:16].replace("T", " ") + task + chat + state.get(message["status"], "")


def _draw(workspace: Workspace, message: Json) -> None:
    """Indented, so that no text can pass for an approval."""
    _title(_heading(message))
    if message["verbatim"]:
        lines = visible(message["text"]).splitlines()
    else:
        lines = list(markdown_lines(workspace, message["text"], margin=2))
    lines += map(visible, message["files"])
    write("".join(f"  {line}".rstrip() + "\n" for line in lines) + "\n")


def _title(text: str) -> None:
    click.secho(visible(text), bold=True, color=not os.environ.get("NO_COLOR"))


def _offer(workspace: Workspace, pending: Pending, *, asks: bool) -> int:
    """Show an approval, and settle it if the owner answers. Returns an exit status."""
    heading = (
        f"{pending.created[:16].replace('T', ' ')}  approval {pending.id}  {pending.caller.session or ''}".rstrip()
    )
    question = workspace.secrets.redact(describe(pending.question))
    if not asks:
        show(pending.record(workspace), f"{heading}\n{question}")
        return 0
    _title(heading)
    reason, _, call = question.partition("\n")
    write(f"{short_paths(reason)}\n{call}\n")
    try:
        return settle_and_show(pending.id, choice) if (choice := _ask(pending)) else 0
    except WolfError as error:  # The others can still be settled.
        complain(str(error))
        return error.status
    finally:
        write("\n")


def _ask(pending: Pending) -> Choice | None:
    question = pending.question
    for line in question.consequences:
        remark(line)
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
    while True:
        write(f"Allow? {'  '.join(LABELS[choice] for choice in question.choices)}  [Enter] later: ")
        if not (word := sys.stdin.readline().strip().lower()):
            return None
        if (choice := ANSWERS.get(word)) and choice in question.choices:
            return choice
