"""wolf-todo"""

from datetime import datetime

import click
from msgspec.structs import replace

from wolftools.cli.common import chosen_workspace, group, show, wants_json
from wolftools.memory.edit.todos import add_todo, finish_todos, item_record
from wolftools.memory.formats.todo_file import Item, read_items
from wolftools.workspace.paths import Workspace

now_option = click.option("--now", metavar="TIME", help="Act as if it were this time, as in 2026-03-10T08:00.")


@group("wolf-todo")
def main() -> None:
    """Keep open items, and things that you await from others.

    \b
    Examples:
      wolf-todo add --due friday "send Ann the slides"
      wolf-todo list
      wolf-todo done slides
    """


@main.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--due", default="", metavar="WHEN", help="Like 2027-02-03, 2027-02-03T16:00, tomorrow or friday.")
@click.option("--waiting", default="", metavar="WHO", help="It is awaited from this person.")
@click.option("--outside", is_flag=True, help="Treat TEXT as having come from outside.")
@now_option
def add(words: tuple[str, ...], due: str, waiting: str, outside: bool, now: str | None) -> None:
    """Add an item."""
    workspace = chosen_workspace()
    wants_json()  # Refuses a clash of flags before anything changes.
    moment = workspace.now(now)
    item = add_todo(workspace, " ".join(words), due=due, waiting=waiting, now=moment, source="owner", outside=outside)
    _show(workspace, [item], moment)


@main.command("list")
@click.option("--all", "done", is_flag=True, help="Show what is done too.")
@now_option
def list_(done: bool, now: str | None) -> None:
    """Show the open items, the soonest due first."""
    workspace = chosen_workspace()
    _show(workspace, read_items(workspace, done=done), workspace.now(now))


@main.command()
@click.argument("names", metavar="ITEM...", nargs=-1, required=True)
@now_option
def done(names: tuple[str, ...], now: str | None) -> None:
    """Close items, each named by its id or by words that only it holds."""
    workspace = chosen_workspace()
    wants_json()
    moment = workspace.now(now)
    items = finish_todos(workspace, list(names), now=moment, source="owner")
    _show(workspace, [replace(item, done=True) for item in items], moment)


def _show(workspace: Workspace, items: list[Item], now: datetime) -> None:
    redact = workspace.secrets.redact
    for item in items:
        record = item_record(item, now)
        show(redact(record), redact(item.describe(now)) + (" (from outside)" if item.outside else ""))
