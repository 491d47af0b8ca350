"""wolf MESSAGE"""

import sys
from typing import Any

import click

from wolftools.cli.answering import answer_each, turn_flags
from wolftools.cli.common import command


@command("wolf")
@turn_flags
@click.option("--man", "manual", is_flag=True, help="Show the manual page named by MESSAGE, or the overview.")
@click.option("--completions", type=click.Choice(["bash", "zsh", "fish"]), help="Print a shell's completion script.")
@click.pass_context
def main(context: click.Context, /, manual: bool, completions: str | None, **flags: Any) -> None:
    """Answer a message: recall, prompt, model and tools in one process.

    `wolf NAME ...` runs wolf-NAME instead: chat, serve, memory, session, tool, cron, job, flow, send, usage,
    doctor, service, init, index, ras, context, turn, consolidate, integration, mcp, or one of your own.

    \b
    Examples:
      wolf "what did I decide about the roof?"
      git diff | wolf "write the commit message"
      wolf --bare --lines --schema label.json < tickets.txt
      wolf --man
    """
    if manual:
        from wolftools.cli.manual import show_manual

        show_manual(" ".join(flags["words"]) or "wolftools")
    elif completions:
        from wolftools.cli.completion import script

        click.echo(script(completions), nl=False)
    elif not sys.argv[1:] and sys.stdin and sys.stdin.isatty():
        click.echo(context.get_help())
    else:
        context.meta["wolf.prefers_text"] = True
        answer_each(flags, reads_records=False)
