"""The exports of ChatGPT and Claude: a zip, the folder that it unpacks to, or one of its files."""

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from wolftools.base import limits
from wolftools.base.errors import InputError
from wolftools.base.files import decode, text_stream
from wolftools.base.jsontext import Json, parse_json
from wolftools.importing.found import Conversation, Finds, LeftOut, Progress, Said
from wolftools.importing.homes import facts_in
from wolftools.importing.reading import ATTACHMENTS, branch, guarded, moment, string, table, tables, with_content

CHUNK_CHARS = 256 * 1024
_CONVERSATIONS = re.compile(r"conversations(?:-\d+)?\.json", re.IGNORECASE)
_LIST_START = re.compile(r'\s*(?:\{.*?"conversations"\s*:\s*)?\[', re.DOTALL)
_BETWEEN = re.compile(r"[\s,]*")
_WEB_METADATA = ("citations", "content_references", "search_result_groups", "search_queries")


class Member(NamedTuple):
    name: str
    place: str
    size: int
    open: Callable[[], IO[bytes]]


@contextmanager
def members(path: Path) -> Iterator[list[Member]]:
    """Nothing is unpacked to disk, so a name in a zip is never a path."""
    if path.is_file() and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive, ExitStack() as opened:
            yield _with_inner_zips(_members_of(archive, str(path)), opened)
    elif path.is_dir():
        # The privacy portal puts its zip of conversations in a folder.
        files = sorted(filter(Path.is_file, [*path.iterdir(), *path.glob("*/Conversations*.zip")]))
        with ExitStack() as opened:
            listed = [Member(file.name, str(file), file.stat().st_size, partial(_opened, file)) for file in files]
            yield _with_inner_zips(listed, opened)
    else:
        yield [Member("conversations.json", str(path), path.stat().st_size, partial(_opened, path))]


def _members_of(archive: zipfile.ZipFile, place: str) -> list[Member]:
    entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
    return [
        Member(Path(e.filename).name, f"{place}: {e.filename}", e.file_size, partial(_unzipped, archive, e))
        for e in entries
        if not e.filename.endswith("/")
    ]


def _with_inner_zips(files: list[Member], opened: ExitStack) -> list[Member]:
    """OpenAI's privacy portal wraps the export in a zip of its own. A zip beside conversations is an upload."""
    if any(_CONVERSATIONS.fullmatch(member.name) for member in files):
        return files
    found = []
    for member in files:
        if not member.name.lower().endswith(".zip") or member.name.startswith("._"):
            found.append(member)
            continue
        try:
            archive = opened.enter_context(zipfile.ZipFile(opened.enter_context(member.open())))
        except zipfile.BadZipFile:
            if member.name.lower().startswith("conversations"):
                raise InputError(f"{member.place}: it is damaged; get a whole copy and import again") from None
            found.append(member)
        else:
            found += _members_of(archive, member.place)
    return found


def _opened(path: Path) -> IO[bytes]:
    return open(path, "rb")


def _unzipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(entry)
    except RuntimeError as error:
        problem = "it is locked" if entry.flag_bits & 1 else error
        raise InputError(f"{archive.filename}: {problem}; unpack it, and import the folder") from None


def maker(path: Path) -> str | None:
    """Which of the two made an export, if either did."""
    with members(path) as files:
        for member in files:
            if _CONVERSATIONS.fullmatch(member.name):
                with member.open() as file:
                    opening = decode(file.read(CHUNK_CHARS), path, lenient=True)
                if field := re.search(r'"(mapping|chat_messages)"\s*:', opening):
                    return "chatgpt" if field[1] == "mapping" else "claude"
        return "claude" if any(member.name == "memories.json" for member in files) else None


def read(path: Path) -> Finds:
    with members(path) as files:
        total, before = sum(file.size for file in files if _CONVERSATIONS.fullmatch(file.name)), 0
        for member in files:
            if _CONVERSATIONS.fullmatch(member.name):
                yield from guarded(member.place, _conversations(member, before, total))
                before += member.size
            elif member.name == "memories.json":
                yield from guarded(member.place, _memories(member))
            else:
                yield LeftOut("the export's other files", "they hold no conversation")
        yield Progress(total or 1, total or 1)


def _memories(member: Member) -> Finds:
    limits.check_size(member.place, member.size, limits.FILE_BYTES, "unpack the export and delete this file")
    with member.open() as file:
        stored = parse_json(decode(file.read(), member.place), member.place)
    for account in tables(stored if isinstance(stored, list) else [stored]):
        for text in (account.get("conversations_memory"), *table(account, "project_memories").values()):
            yield from facts_in(string(text))


def _conversations(member: Member, before: int, total: int) -> Finds:
    with member.open() as file, text_stream(cast(io.BufferedReader, file)) as text:
        for item in list_items(text):
            given = table(item)
            if given.get("is_do_not_remember"):
                yield LeftOut("chats marked as not to be remembered", "you kept them out of memory")
            elif "chat_messages" in given:
                yield from claude(given)
            elif "mapping" in given:
                yield from chatgpt(given)
            else:
                yield LeftOut(f"entries of {member.place}", "they are not conversations")
            yield Progress(min(before + file.tell(), total - 1), total)


def list_items(text: IO[str], chunk: int = CHUNK_CHARS) -> Iterator[Any]:
    """A JSON list of objects, one at a time. Streaming libraries reject half a surrogate pair, which chats hold."""
    decoder, held = json.JSONDecoder(strict=False), text.read(chunk)
    if not (start := _LIST_START.match(held)):
        raise InputError("it is not a list of conversations; export them again")
    place, count = start.end(), 0
    while True:
        place = cast(re.Match[str], _BETWEEN.match(held, place)).end()
        if held.startswith("]", place):
            return
        try:
            item, place = decoder.raw_decode(held, place)
        except (ValueError, RecursionError):
            held, place = held[place:], 0
            remedy = "if it is not damaged, delete it from the file and import again"
            limits.check_size(f"conversation {count + 1}", len(held), limits.RECORD_BYTES, remedy)
            if not (more := text.read(max(chunk, len(held)))):
                raise InputError(f"it is cut off or damaged after {count} conversations; export them again") from None
            held += more
        else:
            count += 1
            yield item


def chatgpt(given: Json) -> Finds:
    nodes = table(given, "mapping")
    tip = string(given.get("current_node"))
    if tip not in nodes:
        parents = {string(table(nodes, name).get("parent")) for name in nodes}
        leaves = [name for name in reversed(nodes) if name not in parents]
        tip = max(leaves, key=lambda name: _seconds(table(nodes, name, "message").get("create_time")), default="")
    line = branch({name: string(table(nodes, name).get("parent")) for name in nodes}, tip)
    if len(line) < len(nodes):
        yield LeftOut("other branches of conversations", "they were edited or regenerated away")
    messages = []
    for name in line:
        message = table(nodes, name, "message")
        parts = table(message, "content").get("parts")
        if tables(parts):
            yield ATTACHMENTS
        if said := _chatgpt_message(name, message, parts if isinstance(parts, list) else []):
            messages.append(said)
    name = string(given.get("conversation_id") or given.get("id") or given.get("create_time"))
    yield Conversation(name, messages, string(given.get("title")), moment(given.get("create_time")))


def _seconds(value: Any) -> float:
    return time.timestamp() if (time := moment(value)) else 0


def _chatgpt_message(name: str, message: Json, parts: list[Any]) -> Said | None:
    author, metadata = table(message, "author"), table(message, "metadata")
    kind, recipient = string(table(message, "content").get("content_type")), string(message.get("recipient"))
    said = Said("user" if author.get("role") == "user" else "assistant", name, moment(message.get("create_time")))
    said.outside = kind.startswith(("tether", "sonic")) or any(metadata.get(key) for key in _WEB_METADATA)
    if author.get("role") == "tool":
        said.called(string(author.get("name")))
    elif recipient not in ("", "all"):
        said.called(recipient)
    elif author.get("role") not in ("user", "assistant") or metadata.get("is_visually_hidden_from_conversation"):
        return None
    elif kind in ("text", "multimodal_text"):
        words = (part if isinstance(part, str) else string(table(part).get("text")) for part in parts)
        said.text = re.sub("\ue200[^\ue200\ue201]*\ue201", "", "\n".join(filter(None, words)))  # Citation marks.
    return said


def _in_order_of_time(messages: list[Json]) -> list[tuple[int, Json]]:
    """Each with its place in the file. One without a time stays behind the one before it."""
    times: list[float] = []
    for message in messages:
        times.append(_seconds(message.get("created_at")) or (times[-1] if times else 0))
    order = sorted(range(len(messages)), key=times.__getitem__)
    is_question, is_asked = [message.get("sender") == "human" for message in messages], False
    for place, number in enumerate(order):
        # A question and its reply may have one time. Then a reply cannot come first, unless a question awaits it.
        following = order[place + 1 : place + 2]
        is_tied = following and times[following[0]] == times[number] and messages[following[0]].get("created_at")
        if is_tied and not is_asked and not is_question[number] and is_question[following[0]]:
            order[place], order[place + 1] = following[0], number
        is_asked = is_question[order[place]]
    return [(number, messages[number]) for number in order]


def claude(given: Json) -> Finds:
    by_id: dict[str, Json] = {}
    parents, last = {}, ""
    for number, message in _in_order_of_time(tables(given.get("chat_messages"))):
        name, parent = string(message.get("uuid")) or str(number), string(message.get("parent_message_uuid"))
        parents[name], by_id[name], last = parent if parent in by_id else last, message, name
    line = branch(parents, last)
    if len(line) < len(by_id):
        yield LeftOut("other branches of conversations", "they were edited or regenerated away")
    messages = []
    for name in line:
        message = by_id[name]
        said = Said(
            "user" if message.get("sender") == "human" else "assistant", name, moment(message.get("created_at"))
        )
        with_content(said, message.get("content") or message.get("text"))
        if not said.text and said.role == "user":
            said.text = string(message.get("text"))
        messages.append(said)
        yield from (ATTACHMENTS for _ in tables(message.get("attachments")) or tables(message.get("files")))
    name = string(given.get("uuid") or given.get("created_at"))
    yield Conversation(name, messages, string(given.get("name")), moment(given.get("created_at")))
