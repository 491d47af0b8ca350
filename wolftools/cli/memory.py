"""wolf-memory"""

from datetime import datetime

import click
from msgspec.structs import asdict

from wolftools.base import limits
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json
from wolftools.base.text import one_line
from wolftools.cli.common import chosen_workspace, group, show, standard_input
from wolftools.memory.edit import journal, notes
from wolftools.memory.edit.forget import forget
from wolftools.memory.formats.feedback import outcomes_by_tool
from wolftools.memory.index.database import Passage
from wolftools.memory.index.embedder import embedder
from wolftools.memory.index.sources import KINDS
from wolftools.memory.recall import browse
from wolftools.memory.recall.search import Fragment, match_record, search
from wolftools.records.pipe import new_record
from wolftools.records.scope import Scope, check_scope, parse_pairs, scope_key
from wolftools.workspace.paths import Workspace

source_option = click.option("--source", default="owner", metavar="WHO", help="Log the change under this name.")

DAY = click.DateTime(["%Y-%m-%d"])
LIMIT = click.IntRange(1, 1000)
WITHOUT_THE_WORDS = {"neighbour": " (nearby)", "meaning": " (related)"}


def _scope(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> Scope:
    try:
        return check_scope(parse_pairs(pairs), "--scope")
    except InputError as error:
        raise click.UsageError(str(error)) from None


scope_option = click.option(
    "--scope", multiple=True, metavar="K=V", callback=_scope, help="A part of the scope; repeatable."
)
guest_option = click.option("--guest", is_flag=True, help="See only what has exactly this scope.")


@group("wolf-memory")
def main() -> None:
    """Keep notes, search memory, and see or take back what changed in it.

    \b
    Example:
      wolf-memory add "The roofer comes on Friday" --tag house
    """


@main.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--kind", default="fact", help="What sort of note it is (default fact).")
@click.option("--tag", "tags", multiple=True, help="Label it; repeatable.")
@scope_option
@click.option("--supersedes", default="", metavar="OLD", help="Retire this note's id, or the fact with these words.")
@click.option("--outside", is_flag=True, help="Mark the text as not the owner's own.")
@source_option
def add(
    words: tuple[str, ...], kind: str, tags: tuple[str, ...], scope: Scope, supersedes: str, outside: bool, source: str
) -> None:
    """Save TEXT as a note; - reads it from standard input.

    \b
    Example:
      wolf-memory add "My dentist is Dr Sousa" --supersedes "My dentist is"
    """
    workspace, said = chosen_workspace(), " ".join(words)
    if said == "-":
        said = standard_input(limits.MESSAGE_BYTES, "shorten the note")
    note = notes.add_note(
        workspace, said, kind=kind, scope=scope, tags=tags, source=source, outside=outside, supersedes=supersedes
    )
    similar = notes.similar_notes(workspace, note)
    hints = [
        f"  if this makes {other.id} untrue, repeat with --supersedes: {one_line(other.text, 60)}" for other in similar
    ]
    alike = [{"id": other.id, "text": one_line(other.text, 200), "outside": other.outside} for other in similar]
    show(_note_record(workspace, note) | {"similar": alike}, "\n".join([f"saved {note.id}", *hints]))


@main.command("list")
@click.option("--kind", help="Only notes of this kind.")
@click.option("--tag", help="Only notes with this tag.")
@scope_option
@click.option("--all", "superseded", is_flag=True, help="Superseded notes too.")
def list_(kind: str | None, tag: str | None, scope: Scope, superseded: bool) -> None:
    """List notes, oldest first.

    \b
    Example:
      wolf-memory list --scope job=nightly
    """
    workspace = chosen_workspace()
    for note in notes.list_notes(workspace, scope, superseded=superseded):
        if kind in (None, note.kind) and tag in (None, *note.tags):
            labels = [note.kind, *note.tags, scope_key(note.scope)]
            if note.outside:
                labels.append("outside")
            if note.superseded_by:
                labels.append("superseded")
            line = f"{note.id}  {note.updated[:10]}  {one_line(note.text, 200)}  [{', '.join(filter(None, labels))}]"
            show(_note_record(workspace, note), line)


@main.command()
@click.argument("file")
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--replace", "old", default="", metavar="OLD", help="Put TEXT in the place of these words.")
@click.option("--topic", default="", help="Add TEXT under this heading.")
@source_option
def edit(file: str, words: tuple[str, ...], old: str, topic: str, source: str) -> None:
    """Add, change or remove one fact in FILE: memory, user, soul, or a knowledge file's name.

    \b
    Example:
      wolf-memory edit user "Lives in Porto" --replace "Lives in Lisbon"
    """
    workspace = chosen_workspace()
    if change := notes.edit_memory(workspace, file, old=old, new=" ".join(words), topic=topic, source=source):
        _show_change(workspace, change, undone=False, details=True)


@main.command("forget")
@click.argument("target", metavar="ID|TEXT", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Show what would go, and remove nothing.")
@click.option("--yes", "many", is_flag=True, help="Go ahead even if many entries match.")
@click.option("--purge", is_flag=True, help="Keep no copy for undo.")
@source_option
def forget_(target: tuple[str, ...], dry_run: bool, many: bool, purge: bool, source: str) -> None:
    """Remove a fact from everything that can be recalled, and say where copies remain.

    \b
    Example:
      wolf-memory forget --dry-run "locker code"
    """
    workspace = chosen_workspace()
    done = forget(workspace, " ".join(target), source=source, dry_run=dry_run, many=many, purge=purge)
    show(done.record(workspace), done.describe(workspace))


@main.command()
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the latest N.")
@click.option("--diff", "details", is_flag=True, help="Show the lines that each one added and removed.")
def log(limit: int | None, details: bool) -> None:
    """List the changes to memory, oldest first, each with its source.

    \b
    Example:
      wolf-memory log --limit 5 --diff
    """
    workspace = chosen_workspace()
    history = journal.changes(workspace)
    undone = journal.undone_ids(history)
    for change in history[-(limit or 0) :]:
        _show_change(workspace, change, undone=change.id in undone, details=details)


@main.command()
@click.argument("change", required=False)
def undo(change: str | None) -> None:
    """Take back CHANGE, or else the latest change that still stands.

    \b
    Example:
      wolf-memory undo
    """
    workspace = chosen_workspace()
    _show_change(workspace, journal.undo(workspace, change), undone=False, details=False)


def _note_record(workspace: Workspace, note: notes.Note) -> Json:
    fields = {name: value for name, value in asdict(note).items() if name != "other"}
    path = notes.note_path(workspace, note.id)
    return new_record("note", workspace=str(workspace.root), **workspace.secrets.redact(fields), path=str(path))


def _show_change(workspace: Workspace, change: journal.Change, *, undone: bool, details: bool) -> None:
    when = change.time[:16].replace("T", " ")
    mark = " (undone)" if undone else ""
    lines = [f"{change.id}  {when}  {change.action} by {change.source}{mark}: {change.summary}"]
    for edit in change.edits if details else []:
        lines += [f"  {edit.path}", *(f"  -{line}" for line in edit.removed), *(f"  +{line}" for line in edit.added)]
    fields = journal.change_fields(workspace, change, undone=undone)
    show(new_record("change", workspace=str(workspace.root), **fields), "\n".join(lines))


def _guest_scope(scope: Scope, guest: bool) -> Scope | None:
    if guest and not scope:
        raise click.UsageError("--guest needs a scope, as in --scope channel=chat")
    return scope if guest else None


@main.command("search")
@click.argument("query", nargs=-1)
@click.option("--in", "kinds", multiple=True, type=click.Choice(KINDS), help="Look only here; repeatable.")
@click.option("--after", type=DAY, metavar="DATE", help="Start at this day.")
@click.option("--before", type=DAY, metavar="DATE", help="End with this day.")
@click.option("--limit", type=LIMIT, default=10, metavar="N", help="Print at most N (default 10).")
@scope_option
@guest_option
def search_(
    query: tuple[str, ...],
    kinds: tuple[str, ...],
    after: datetime | None,
    before: datetime | None,
    limit: int,
    scope: Scope,
    guest: bool,
) -> None:
    """Search all of memory, ranked as for a prompt.

    \b
    Example:
      wolf-memory search "the roof, last March"
    """
    workspace = chosen_workspace()
    for fragment in search(
        workspace,
        " ".join(query),
        limit=limit,
        kinds=kinds,
        after=after.date() if after else None,
        before=before.date() if before else None,
        scope=_guest_scope(scope, guest) or scope,
        guest=guest,
        embed=embedder(workspace),
    ):
        _show_match(workspace, fragment, score=fragment.score, found_by=fragment.found_by)


@main.command()
@click.argument("ref")
@click.option("--limit", type=LIMIT, default=7, metavar="N", help="Print at most N entries (default 7).")
@scope_option
@guest_option
def get(ref: str, limit: int, scope: Scope, guest: bool) -> None:
    """Print the entries around REF: a FILE:LINE from a search, a day, or the id of a note or a task.

    \b
    Example:
      wolf-memory get 2026-03-10.md:42
    """
    workspace = chosen_workspace()
    for passage in browse.read_around(workspace, ref, limit, _guest_scope(scope, guest)):
        _show_match(workspace, passage)


@main.command()
@click.argument("name", required=False)
@click.option("--about", default="", metavar="WORDS", help="List only those that hold these words.")
@scope_option
@guest_option
def conversations(name: str | None, about: str, scope: Scope, guest: bool) -> None:
    """List the conversations that memory holds, newest first; with NAME, print that one's entries.

    \b
    Example:
      wolf-memory conversations main | tail
    """
    workspace, only = chosen_workspace(), _guest_scope(scope, guest)
    if name:
        for number, passages in enumerate(browse.read_conversation(workspace, name, only), 1):
            for passage in passages:
                _show_match(workspace, passage, number=number)
        return
    for found in browse.list_conversations(workspace, only, about):
        fields = workspace.secrets.redact(vars(found))
        show(
            new_record("conversation", workspace=str(workspace.root), **fields),
            f"{found.name}  {found.first_day} to {found.last_day}  {found.entries} entries  {fields['opening']}",
        )


@main.command()
@click.option("--days", type=click.IntRange(1), default=30, metavar="N", help="Count the last N days (default 30).")
def feedback(days: int) -> None:
    """Count how each tool's calls have ended.

    \b
    Example:
      wolf-memory feedback --days 7
    """
    workspace = chosen_workspace()
    for tool, outcomes in outcomes_by_tool(workspace, workspace.now().date(), days).items():
        show(
            new_record("feedback", workspace=str(workspace.root), tool=tool, outcomes=dict(outcomes)),
            f"{tool}: " + ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()),
        )


def _show_match(workspace: Workspace, found: Fragment | Passage, **more: object) -> None:
    match = match_record(workspace, found, **more)
    place = match.get("cite", f"{found.source}:{found.line}")
    mark = " (outside)" if match["outside"] else ""
    mark += WITHOUT_THE_WORDS.get(match.get("found_by", ""), "")
    show(match, f"{place}{mark}: {match['text']}")
