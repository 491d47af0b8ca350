"""What the stages of the pipeline share: their flags, their input, and taking records through one at a time."""

import os
import select
import stat
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple, TextIO

import click

from wolftools.base import limits
from wolftools.base.documents.reading import is_packed
from wolftools.base.errors import InputError, WolfError, warn
from wolftools.base.files import image_type, text_stream
from wolftools.base.jsontext import Json, to_json
from wolftools.base.saved import LOST
from wolftools.cli.common import F, as_wolf_error, command_name, complain, shared_option, wants_json, write
from wolftools.cli.halting import Halt
from wolftools.context.attachments import attachment_from, fetch_attachment, read_attachment
from wolftools.context.request import ContextOptions
from wolftools.records.pipe import INPUT_LINE, error_record, input_line, new_record, read_records, starts_with_record
from wolftools.records.scope import DEFAULT_SESSION, check_scope, parse_pairs
from wolftools.records.stages import STAGES, Address, Request
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import default_session
from wolftools.workspace.setup import named_root, open_workspace

Flags = dict[str, Any]
Stage = Callable[[Workspace, Request], int]  # Prints its result, and returns an exit status.
SILENCE_SECONDS = 3
STDIN = "standard input"
STOPPED = "stopped early, as every later line would fail in the same way"


class Item(NamedTuple):
    given: Json | WolfError
    line: int | None = None  # With --lines, here or in an earlier stage, its number in the input.


def options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _score(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:  # Unlike click's range, this refuses nan.
        raise click.BadParameter(f"{value} is not in the range 0 to 1")
    return value


selection_flags = options(
    click.argument("words", metavar="[MESSAGE]...", nargs=-1),
    click.option("-n", "--no-stdin", is_flag=True, help="Ignore standard input."),
    click.option("-f", "--file", "files", metavar="FILE", multiple=True, help="Attach a text, document, image or URL."),
    click.option("--raw", is_flag=True, help="Take the input as one literal message."),
    click.option("--lines", is_flag=True, help="Make each line of input a request."),
    click.option("-s", "--session", metavar="NAME", help="The conversation; by default main, or a trusted project's."),
    click.option("--new", is_flag=True, help="Start the conversation afresh."),
    click.option("--scope", metavar="K=V", multiple=True, help="Where the request comes from."),
    click.option("--guest", is_flag=True, help="The request is not the owner's."),
    click.option("--budget", type=click.IntRange(0), metavar="TOKENS", help="The most memory to recall."),
    click.option("--threshold", type=float, callback=_score, metavar="X", help="The least score to recall."),
    click.option("--now", metavar="TIME", help="Take this ISO time as the present."),
    click.option("--explain", is_flag=True, help="Say why each candidate was taken or left."),
)


context_flags = options(
    selection_flags,
    click.option("--bare", is_flag=True, help="No identity, history, recall or tools; nothing remembered."),
    click.option("--system", metavar="TEXT", help="Add this to the system prompt."),
)


def context_options(flags: Flags) -> ContextOptions:
    names = ("budget", "threshold", "now", "explain", "bare", "system")
    return ContextOptions(**{name: flags[name] for name in names if name in flags})


def run_stage(flags: Flags, stage: Stage, *, reads_records: bool = True, halt: Halt | None = None) -> None:
    """Take each record through `stage`. One that fails gives an error in its place, and the rest go on."""
    workspaces: dict[object, Workspace] = {}
    halt, status = halt or Halt(), 0
    items = numbered_records(flags, reads_records=reads_records)
    for given, line in items:
        at_line(line)
        record = given if isinstance(given, dict) else {}
        try:
            if isinstance(given, WolfError):
                raise given
            if record["type"] == "error":
                result = _pass_on(record)
                if line:
                    halt.note_failure(_error_in(record))
            else:
                workspace = _workspace_of(record, workspaces)
                record = placed(record, workspace)
                result = stage(workspace, STAGES[record["type"]].read(record))
        except BrokenPipeError:
            raise
        except (WolfError, OSError) as failure:
            result = fail(as_wolf_error(failure), record)
            if line:
                halt.note_failure(as_wolf_error(failure))
        status = status or result
        if halt.cause:
            for skipped in halt.arriving(items, 1):
                _skip(skipped, halt.cause)
            complain(STOPPED)
            break
    sys.exit(status)


def _skip(item: Item, cause: WolfError) -> None:
    at_line(item.line)
    record = item.given if isinstance(item.given, dict) else {}
    if record.get("type") == "error" and wants_json():
        _pass_on(record)
    else:
        hold_place(cause, record)


def at_line(number: int | None) -> None:
    """Say which line of the input is being printed."""
    click.get_current_context().meta["wolf.line"] = number


def about_line(message: str) -> str:
    return f"line {shared_option('line')}: {message}" if shared_option("line") else message


def numbered_records(flags: Flags, *, reads_records: bool) -> Iterator[Item]:
    try:
        files = [_attachment(given) for given in flags["files"]]
        raw = flags["raw"] or not reads_records
        for given, line in read_input(flags["words"], ignore=flags["no_stdin"], raw=raw, lines=flags["lines"]):
            if isinstance(given, WolfError) or given["type"] == "error":
                yield Item(given, line)
            else:
                yield Item(_flagged(given, flags, files), line)
    except WolfError as error:
        yield Item(error)


def _attachment(given: str) -> Json:
    """Only a flag fetches. An address in a record could come from anyone."""
    if not given.lower().startswith(("http://", "https://")) or os.path.exists(given):
        return read_attachment(given)
    return fetch_attachment(given)


def _flagged(record: Json, flags: Flags, files: list[Json]) -> Json:
    """The record with the flags applied. What they outdate of earlier stages' work is done again."""
    changes: Json = {name: flags[name] for name in ("session", "new", "guest") if _given(flags[name])}
    if flags["scope"]:
        changes["scope"] = check_scope(parse_pairs(flags["scope"]), "--scope")
    if files and isinstance(attached := record.get("attachments") or [], list):
        changes["attachments"] = attached + files
    changed = {name for name, value in changes.items() if record.get(name) != value}
    changed |= {name for name in ("bare", "system", "budget", "threshold", "now") if _given(flags.get(name))}
    if record["type"] in ("selection", "context") and changed:
        record = record | {"type": "request" if changed & {"scope", "guest"} else "selection", "literal": True}
    if flags["raw"] or flags["lines"] or shared_option("literal"):
        changes["literal"] = True
    return record | changes


def placed(record: Json, workspace: Workspace) -> Json:
    named = record.get("session") is not None or record.get("guest")
    session = DEFAULT_SESSION if named else default_session(workspace)
    return record | {"workspace": str(workspace.root)} | ({} if session == DEFAULT_SESSION else {"session": session})


def _given(flag: object) -> bool:
    return flag is not None and flag is not False


def _workspace_of(record: Json, opened: dict[object, Workspace]) -> Workspace:
    if record["type"] not in STAGES:
        raise InputError(f"a {record['type']} record cannot be answered; pipe in a request, a selection or a context")
    root = named_root(shared_option("workspace"), shared_option("agent"), Address.read(record).workspace)
    if root not in opened:
        opened[root] = open_workspace(root)
    return opened[root]


def fail(error: WolfError, cause: Json) -> int:
    complain(about_line(str(error)))
    return hold_place(error, cause)


def hold_place(error: WolfError, cause: Json) -> int:
    if wants_json():
        write(to_json(error_record(command_name(), error, cause)) + "\n")
    elif shared_option("line"):
        write("\n")  # So that the later replies still stand beside their lines.
    return error.status


def _pass_on(error: Json) -> int:
    if wants_json():
        write(to_json(error) + "\n")
    else:
        fail(_error_in(error), error)
    return error["exit"] if error.get("exit") in (1, 2, 3) else 1


def _error_in(record: Json) -> WolfError:
    message = f"{record.get('command', 'an earlier stage')} failed: {record.get('message')}"
    return WolfError(message, code=record.get("code"))


def read_input(words: tuple[str, ...], *, ignore: bool, raw: bool, lines: bool) -> Iterator[Item]:
    """Records in order, each as soon as it is whole. A broken one is given as its error."""
    piped = not ignore and (words == ("-",) or not sys.stdin.isatty())
    message = None if words in ((), ("-",)) else " ".join(words)
    if message is None and not piped:
        raise click.UsageError("give a message as arguments, or on standard input")
    if piped and not select.select([sys.stdin], [], [], SILENCE_SECONDS)[0]:
        complain("waiting for standard input" + ("" if message is None else "; -n ignores it"))

    if piped and lines:
        for number, line in enumerate(_lines(limits.MESSAGE_BYTES), 1):
            text = line.rstrip("\n")
            if text.strip():
                request = _piped_request(text) if message is None else _request(message, {"name": "line", "text": text})
                yield Item(request | {INPUT_LINE: number}, number)
    elif message is not None:
        data = sys.stdin.buffer.read(limits.DOCUMENT_BYTES + 1) if piped else b""
        if piped and not data.strip() and sys.stderr.isatty() and stat.S_ISFIFO(os.fstat(0).st_mode):
            complain("the pipe was empty, so nothing is attached")
        yield Item(_request(message, *([attachment_from(STDIN, data, strict=True)] if data.strip() else [])))
    else:
        for given in _records_or_message(raw):
            yield Item(given, input_line(given) if isinstance(given, dict) else None)


def _records_or_message(raw: bool) -> Iterator[Json | InputError]:
    lines = _lines(limits.MESSAGE_BYTES if raw else limits.RECORD_BYTES)
    is_record, opening = (False, []) if raw else starts_with_record(lines)
    if is_record:
        yield from read_records(chain(opening, lines), STDIN)
        return
    text, size = [], 0
    for line in chain(opening, lines):
        text.append(line)
        size += len(line)
        limits.check_size(STDIN, size, limits.MESSAGE_BYTES, "give a short message too, and it becomes an attachment")
    if not text:
        raise InputError(f"{STDIN} is empty; give a message as arguments, or pipe one in")
    yield _piped_request("".join(text).strip("\n"))


def _lines(limit: int) -> Iterator[str]:
    stream = _text_stream()
    while line := stream.readline(limit + 1):
        limits.check_size(f"a line of {STDIN}", len(line), limit, "split it")
        if LOST in line and not line.startswith('{"wolf"'):  # An earlier stage has told of what it lost.
            warn(f"{STDIN}: not valid text; convert it to UTF-8, as with iconv (until then some letters are lost)")
        yield line


def _text_stream() -> TextIO:
    source = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    start = source.peek(16)
    if image_type(start):
        raise InputError(f"{STDIN} is an image; give a message too, as in: wolf 'what is this?' < photo.png")
    if is_packed(start):
        raise InputError(f"{STDIN} is a document; give a message too, as in: wolf 'summarise this' < report.pdf")
    return text_stream(source)


def _piped_request(message: str) -> Json:
    return _request(message) | ({} if sys.stdin.isatty() else {"piped": True})


def _request(message: str, *attachments: Json) -> Json:
    return new_record("request", message=message, attachments=list(attachments))
