"""wolf-index"""

import math
import sys
import time
from typing import BinaryIO

import click

from wolftools.base import limits
from wolftools.base.documents.reading import sheets_as_csv
from wolftools.base.errors import InputError, WolfError, warn
from wolftools.base.jsontext import Json
from wolftools.base.locks import POLL_SECONDS
from wolftools.cli.common import chosen_workspace, group, show
from wolftools.memory.index.database import STINT_SECONDS, Index, mark_reading, with_index
from wolftools.memory.index.embedder import embedder, is_within_reach
from wolftools.memory.index.semantic import embed_everything
from wolftools.memory.index.sources import place_in_folder, unread_in_folders, unread_problem
from wolftools.memory.index.words import terms, words
from wolftools.records.pipe import new_record
from wolftools.workspace.paths import Workspace

WIDTH = 30
QUIET_SECONDS = 0.3  # Work that ends sooner needs no bar.


class ProgressBar:
    def __init__(self, label: str) -> None:
        self._label = label
        self._on_terminal = sys.stderr.isatty()
        self._next_time = time.monotonic() + QUIET_SECONDS
        self._drawn = False

    def __call__(self, done: int, total: int) -> None:
        finished = done == total
        if time.monotonic() < self._next_time and not (finished and (self._drawn or self._on_terminal)):
            return
        self._next_time, self._drawn = time.monotonic() + (0.1 if self._on_terminal else 2), True
        line = f"{self._label} [{'#' * (WIDTH * done // total):-<{WIDTH}}] {100 * done // total}% {done}/{total} files"
        start, end = ("\r", "\n" if finished else "") if self._on_terminal else ("", "\n")
        print(start + line, end=end, file=sys.stderr, flush=True)


@group("wolf-index", invoke_without_command=True)
@click.option("--rebuild", is_flag=True, help="Throw the index away and make it again.")
@click.pass_context
def main(context: click.Context, rebuild: bool) -> None:
    """Bring the search index up to date with the files. Every search does so too.

    \b
    Example:
      wolf-index search "roof slate"
    """
    if context.invoked_subcommand:
        if rebuild:
            raise click.UsageError("give --rebuild or a command, not both")
        return
    workspace = chosen_workspace()
    state = _index_everything(workspace, rebuild)
    if (embed := embedder(workspace)) and state["entries"] and is_within_reach(workspace, embed.model, insist=True):
        try:
            embed_everything(workspace, embed, ProgressBar("Embedding"))
        except WolfError as error:
            if workspace.config.ras.semantic != "auto":
                raise
            warn(f"recalling by words alone: {error}")
    show(
        new_record("index", workspace=str(workspace.root), path=str(workspace.index), **state),
        f"{workspace.index}: {state['entries']} entries in {state['files']} files, {state['updated']} read just now",
    )


def _index_everything(workspace: Workspace, rebuild: bool) -> Json:
    """In stints, so that a turn need not wait until a thousand documents are read."""
    bar, updated, seconds, before = ProgressBar("Indexing"), 0, float(STINT_SECONDS), math.inf

    def progress(done: int, total: int) -> None:
        bar(updated + done, updated + total)

    try:
        while True:
            state = with_index(workspace, _state, rebuild=rebuild, thorough=True, progress=progress, seconds=seconds)
            updated += state["updated"]
            if not (unread := state.pop("unread")):
                return state | {"updated": updated}
            if unread >= before:  # A file that keeps changing would use up every stint.
                seconds *= 2
            rebuild, before = False, unread
            mark_reading(workspace, True)
            time.sleep(POLL_SECONDS)  # Lets a search that waits take the lock.
    finally:
        mark_reading(workspace, False)


def _state(index: Index) -> Json:
    counts = index.counts()
    for problem in unread_in_folders(index.database):
        warn(unread_problem(problem))
    return {
        "engine": index.engine,
        "updated": index.updated,
        "unread": index.unread,
        "files": sum(files for files, _ in counts.values()),
        "entries": index.size(),
        "kinds": {kind: entries for kind, (_, entries) in counts.items()},
    }


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("query", nargs=-1)
@click.option("--limit", type=click.IntRange(1, 10000), default=20, metavar="N", help="Print at most N (default 20).")
def search(query: tuple[str, ...], limit: int) -> None:
    """Print the entries that hold any word of QUERY, by plain BM25.

    \b
    Example:
      wolf-index search POL-358 | jq -r .source
    """
    workspace, text = chosen_workspace(), " ".join(query)
    wanted = terms(text) or words(text)[:10]
    for passage, score in with_index(workspace, lambda index: index.best_matches(wanted, limit)):
        said, source = workspace.secrets.redact(passage.text), str(workspace.root / passage.source)
        fields = {"text": said, "source": source, "line": passage.line, "score": score, "date": passage.date}
        fields |= place_in_folder(passage.source, passage.line, passage.page)
        show(
            new_record("match", workspace=str(workspace.root), **fields, outside=bool(passage.outside)),
            f"{passage.source}:{passage.line}: {said}",
        )


@main.command()
@click.argument("file", type=click.File("rb"))
@click.argument("sheet", required=False)
def csv(file: BinaryIO, sheet: str | None) -> None:
    """Print a spreadsheet's SHEET, given by name or number, as CSV.

    \b
    Example:
      wolf-index csv budget.xlsx Costs | cut -d, -f2
    """
    name = getattr(file, "name", "-")
    sheets = sheets_as_csv(name, file.read(limits.DOCUMENT_BYTES + 1))
    by_name = {str(number): each for number, each in enumerate(sheets, 1)}
    by_name |= {each.label.partition(": ")[2].removesuffix(" (hidden)").casefold(): each for each in sheets}
    if sheet is None and len(sheets) == 1:
        sheet = "1"
    if sheet is None or sheet.casefold() not in by_name:
        raise InputError(f"{name}: name one of its sheets ({'; '.join(each.label for each in sheets)})")
    chosen = by_name[sheet.casefold()]
    if chosen.hidden:
        warn(f"{name}: the CSV includes what the sheet hides: {chosen.hidden}")
    click.echo(chosen.csv, nl=False)
