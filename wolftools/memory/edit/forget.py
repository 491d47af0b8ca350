"""Removing a fact from everything that can be recalled.

Copies in logs, which are records, and in the owner's other files are named and left alone.
"""

import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wolftools.base.diffs import split_lines
from wolftools.base.errors import InputError, LimitError, WolfError, warn
from wolftools.base.files import read_text, text_stream
from wolftools.base.jsontext import Json
from wolftools.base.text import clip, one_line
from wolftools.memory.edit import journal
from wolftools.memory.edit.draft import Draft
from wolftools.memory.edit.facts import replace_fact
from wolftools.memory.edit.mention import Mention
from wolftools.memory.edit.notes import find_note
from wolftools.memory.formats.entries import (
    CITATION,
    TOMBSTONES_HEADER,
    Entry,
    add_tombstones,
    day_in,
    digest,
    parse_facts,
    tombstone_file,
)
from wolftools.memory.formats.episodes import parse_episodes
from wolftools.memory.formats.note_file import Note
from wolftools.memory.formats.tasks import task_text
from wolftools.memory.index.database import Index, with_index
from wolftools.memory.index.semantic import drop_stale_vectors
from wolftools.memory.index.sources import FOLDER, SOURCES, read_entries, scan
from wolftools.memory.index.words import content_words
from wolftools.records.pipe import new_record
from wolftools.tools.checkpoints.history import kept_texts
from wolftools.tools.checkpoints.store import KEPT_DAYS, database_file
from wolftools.workspace.paths import Spool, Workspace
from wolftools.workspace.sync.logs import tombstone_of
from wolftools.workspace.trash import REMOVED_FILES, REMOVED_SESSIONS

MAX_UNASKED = 20  # More matches than this suggest words that are too common.
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z])|(?<=。)")
_TURN = re.compile(r'"turn":"([^"]+)"')

NOT_SEARCHED = (".git", "node_modules", "__pycache__")
LINE_CHARS = 1_000_000


@dataclass(frozen=True)
class Removal:
    path: Path
    line: int
    text: str


class Sweep:
    def __init__(self, draft: Draft, mention: Mention, note: Note | None) -> None:
        self.draft, self.mention, self.note = draft, mention, note
        # The turn that saved a note holds the fact too, in whatever words, and so may a fact that cites it.
        self._turns = {note.source} if note else set()
        self.tombstones: list[str] = []
        self._cited: set[tuple[str | None, str]] = set()

    def everywhere(self, *, in_rules: bool) -> Iterator[Removal]:
        workspace = self.draft.workspace
        for source in sorted(SOURCES, key=lambda source: source.kind != "episode"):
            for name in sorted(scan(workspace, source)):
                path = workspace.root / source.folder / name
                if source.kind == "conversation":
                    yield from self._hide_messages(path)
                elif source.kind == "episode":
                    yield from self._drop_episodes(path)
                elif source.kind in ("note", "task"):
                    yield from self._drop_note(path) if source.kind == "note" else self._drop_task(path)
                else:
                    yield from self._drop_facts(path)
        for path in [workspace.todo, *sorted(workspace.project_notes.glob("*.md"))]:
            yield from self._drop_facts(path)
        for path in [workspace.soul, workspace.agents] if in_rules else [workspace.soul]:
            yield from self._drop_facts(path)

    def _text(self, path: Path) -> str:
        """Through the draft, so that the lines which go are the lines which were judged."""
        try:
            return self.draft.text(path)
        except InputError:  # Damaged. That is an error only if it has to be changed.
            return read_text(path, lenient=True)

    def _drop_episodes(self, path: Path) -> Iterator[Removal]:
        text = read_text(path, lenient=True)
        if self._turns.isdisjoint(_TURN.findall(text)) and not self.mention.may_be_in(text):
            return
        for entry in reversed(parse_episodes(self._text(path), day_in(path.name))):
            turn = entry.origin.turn
            if (turn and self.note and turn == self.note.source) or self.mention.is_in(entry.titled):
                lines = self.draft.lines(path)
                self.draft.put(path, lines[: entry.line - 1] + lines[entry.last_line :])
                self.tombstones.append(tombstone_of("\n".join(lines[entry.line - 1 : entry.last_line])))
                self._turns.add(turn)
                self._cited.add((entry.date, entry.time))
                yield Removal(path, entry.line, entry.text)

    def _drop_task(self, path: Path) -> Iterator[Removal]:
        text = read_text(path, lenient=True)
        if self._turns.intersection(_TURN.findall(text)[:1]) or self.mention.is_in(task_text(text)):
            self.draft.put(path, [])
            self.draft.put(path.with_name(f"{path.stem}-detail.log"), [])
            yield Removal(path, 1, text.partition("\n")[0].lstrip("# "))

    def _drop_note(self, path: Path) -> Iterator[Removal]:
        text = self._text(path)
        body = text.partition("\n---")[2].strip() if text.startswith("---") else text
        if (path.stem == self.note.id or self.mention.is_all_of(body)) if self.note else self.mention.is_in(body):
            # Of a note that says other things too, they stay, unless it was asked for by its id.
            rest = "" if self.note else self.mention.without(body)
            kept = text[: text.rindex(body)] + rest if content_words(rest) else ""
            self.draft.put(path, split_lines(kept))
            yield Removal(path, 1, body)

    def _drop_facts(self, path: Path) -> Iterator[Removal]:
        for fact in reversed(parse_facts(self._text(path))):
            holds = self.mention.is_in(fact.titled)
            if holds or self._comes_from_a_dropped_episode(path, fact):
                replace_fact(self.draft, path, fact, self._other_sentences(fact) if holds else "")
                yield Removal(path, fact.line, fact.titled)
        if path in self.draft.changed():  # A topic can give a fact away by itself.
            used = {f"## {fact.topic}" for fact in parse_facts(self.draft.text(path))}
            lines = self.draft.lines(path)
            empty = {line for line in lines if line.startswith("## ") and line.strip() not in used}
            self.draft.put(path, [line for line in lines if not (line in empty and self.mention.is_in(line))])

    def _comes_from_a_dropped_episode(self, path: Path, fact: Entry) -> bool:
        if not any(day == fact.date for day, _ in self._cited) or not self.mention.shares_a_word(fact.text):
            return False
        cited = CITATION.search(self.draft.lines(path)[fact.last_line - 1].rstrip())
        return cited is not None and (cited[1], cited[2]) in self._cited

    def _other_sentences(self, fact: Entry) -> str:
        rest = " ".join(
            part for part in _SENTENCE_END.split(fact.text) if not self.mention.is_in(f"{fact.topic} {part}")
        )
        return "" if self.mention.is_in(f"{fact.topic} {rest}") else rest

    def _hide_messages(self, path: Path) -> Iterator[Removal]:
        """Wolffish's file is left as it is; a digest keeps the message, and the answer to it, out of the index."""
        workspace = self.draft.workspace
        try:
            entries = read_entries(workspace, "conversation", path)
        except WolfError as error:
            warn(str(error))
            return
        asked = False
        for entry in entries:
            holds = self.mention.is_in(entry.text)
            if holds or (asked and entry.text.startswith("Reply: ")):
                lines = self.draft.lines(tombstone_file(workspace)) or [TOMBSTONES_HEADER.rstrip()]
                self.draft.put(tombstone_file(workspace), [*lines, digest(entry.text)])
                yield Removal(path, entry.line, entry.text)
            asked = holds and entry.text.startswith("User: ")


class Copy(Struct, frozen=True):
    what: str
    path: Path


class Forgotten(Struct):
    removed: list[Removal] = []
    copies: list[Copy] = []
    change: str | None = None

    @property
    def stamp(self) -> str:
        """Differs whenever other text would go."""
        return digest("\n".join(f"{removal.path} {removal.text}" for removal in self.removed))

    def record(self, workspace: Workspace) -> Json:
        """Only a dry run has the text: output ends up in logs and prompts."""
        removed = [
            {"source": str(removal.path), "line": removal.line} | ({} if self.change else {"text": removal.text})
            for removal in self.removed
        ]
        copies = [{"what": copy.what, "path": str(copy.path)} for copy in self.copies]
        return new_record(
            "forgotten", workspace=str(workspace.root), change=self.change, removed=removed, copies=copies
        )

    def describe(self, workspace: Workspace) -> str:
        """Only a dry run, which has no `change`, quotes the text."""
        lines = []
        for removal in self.removed:
            place = f"{workspace.relative(removal.path)}:{removal.line}"
            lines.append(f"removed {place}" if self.change else f"would remove {place}: {one_line(removal.text, 100)}")
        lines += [f"it remains in {copy.what}: {copy.path}" for copy in self.copies]
        return "\n".join(lines)


def forget(
    workspace: Workspace,
    target: str,
    *,
    source: str = "owner",
    dry_run: bool = False,
    many: bool = False,
    purge: bool = False,
    stamp: str | None = None,
) -> Forgotten:
    """`target` is a note's id, or words that the fact holds. `purge` keeps nothing for `undo`.

    `stamp` is that of the dry run which the owner agreed to.
    """
    with journal.drafting(workspace) as draft:
        note = find_note(workspace, target)
        mention = Mention.of(note.text if note else target)
        if not (note or mention.keys):
            raise InputError(f"{clip(target, 60)!r} has no telling word; give a note's id, or words of the fact")
        tombstones = tombstone_file(workspace)
        draft.text(tombstones)  # Read first, it is written first: after a kill, the fact is already out of prompts.
        sweep = Sweep(draft, mention, note)
        # The rules in agents.md bind the model, so it may not forget them.
        result = Forgotten(list(sweep.everywhere(in_rules=source == "owner")), list(copies_of(draft, mention)))
        if not result.removed:
            places = "".join(
                f"\n  a copy is in {copy.what}: {copy.path}" for copy in result.copies if copy.path.is_file()
            )
            raise WolfError(
                f"nothing in memory holds {clip(target, 60)!r}; try wolf-memory search{places}", code="no_match"
            )
        if dry_run:
            return result
        if stamp not in (None, result.stamp):
            raise InputError("memory has changed meanwhile, so nothing was forgotten; look again", code="changed")
        if len(result.removed) > MAX_UNASKED and not many:
            raise LimitError(
                f"{len(result.removed)} entries hold those words; see them with --dry-run, then add words or --yes"
            )
        change = journal.new_change(workspace, "forget", source, f"{len(result.removed)} forgotten")
        marks = [*sweep.tombstones, *mention.tombstones(removal.text for removal in result.removed)]
        draft.put(tombstones, [*(draft.lines(tombstones) or [TOMBSTONES_HEADER.rstrip()]), *marks])
        if not purge:
            kept = journal.keep_in_trash(workspace, change.id, draft.edits())
            result.copies.append(Copy(f"the copy for undo, kept {journal.TRASH_DAYS} days", kept))
        journal.rewrite(workspace, [*(_scrubbed(old, mention) for old in journal.changes(workspace)), change])
        draft.write()
        add_tombstones(workspace, [change.id])
    with_index(workspace, lambda index: index.compact(), thorough=True)
    drop_stale_vectors(workspace, [workspace.relative(removal.path) for removal in result.removed])
    result.change = change.id
    return result


def _scrubbed(change: journal.Change, mention: Mention) -> journal.Change:
    edits = [
        replace(
            edit,
            removed=[line for line in edit.removed if not mention.is_in(line)],
            added=[line for line in edit.added if not mention.is_in(line)],
        )
        for edit in change.edits
        if not (edit.whole and mention.is_in(" ".join(edit.removed + edit.added)))
    ]
    touched = edits != change.edits or mention.is_in(change.summary)
    return replace(change, edits=edits, summary="(forgotten)") if touched else change


def copies_of(draft: Draft, mention: Mention) -> Iterator[Copy]:
    """Those that remain once `draft` is written. A folder of logs is named once, and any other file by itself."""
    workspace = draft.workspace
    logs = {
        workspace.snapshots: "prompt snapshots",
        workspace.corpus: "the event log",
        workspace.feedback: "the feedback log",
        workspace.runs: "workflow runs",
        workspace.jobs: "job runs",
        workspace.store: "queued events and messages",
    }
    drafted, scrubbed = draft.changed(), journal.journal_file(workspace)
    for path in _files(workspace.root, logs):
        if path == scrubbed or path.name.startswith(workspace.index.name):
            continue
        if _holds(draft.lines(path) if path in drafted else _lines(path), mention):
            yield Copy(_kind(draft, path), path)
    yield from _in_folders(workspace, mention)
    for place, what in (kept := _kept_in_store(workspace)).items():
        files = [place] if place.is_file() else _files(place, ())
        yield from (Copy(what, path) for path in files if _holds(_lines(path), mention))
    for folder, what in logs.items():
        if any(_holds(_lines(path), mention) for path in _files(folder, {*kept, database_file(workspace).parent})):
            yield Copy(what, folder)
    for path, edits in journal.trashed(workspace):
        if _holds((line for edit in edits for line in edit.removed), mention):
            yield Copy("an earlier copy for undo", path)
    yield from _in_checkpoints(workspace, mention)
    if (workspace.root / ".git").exists():
        yield Copy("git history, if it was committed", workspace.root / ".git")


def _kept_in_store(workspace: Workspace) -> dict[Path, str]:
    """What lies in `store/` and is no queue. Each file is named, since deleting the whole folder would lose work."""
    store = workspace.store
    return {
        REMOVED_SESSIONS.folder(workspace): f"a removed session, kept {REMOVED_SESSIONS.days} days",
        REMOVED_FILES.folder(workspace): f"a deleted file, kept {REMOVED_FILES.days} days",
        store / "reminders": "a reminder or scheduled task, which will still fire",
        store / "approvals": "an approval",
        store / "background": "the record of a background command",
        store / "cache": "a cache, which you may delete",
        store / "chat-history.jsonl": "the lines typed in wolf-chat",
        store / "config-draft.json": "a draft of the config",
        store / "heartbeat.json": "the last result of a scheduled entry",
        Spool(workspace).read: "a message that you have read",
    }


def _in_checkpoints(workspace: Workspace, mention: Mention) -> Iterator[Copy]:
    file = database_file(workspace)
    try:
        with closing(kept_texts(workspace)) as texts:
            found = any(mention.may_be_in(text) and _holds(text.split("\n"), mention) for text in texts)
    except WolfError as error:  # That must not keep the fact in memory.
        warn(str(error))
        yield Copy("a file that may hold it", file)
        return
    if found:
        yield Copy(f"a checkpoint, which expires after {KEPT_DAYS} days", file)


def _in_folders(workspace: Workspace, mention: Mention) -> list[Copy]:
    """Through the index, which has the text of their documents too."""

    def holders(index: Index) -> list[str]:
        found = []
        for file in index.files_of((FOLDER,)):
            passages = index.in_file(file)
            if _holds((passage.text for passage in passages), mention):
                found.append(passages[0].source)
        return found

    paths = with_index(workspace, holders, thorough=True) if workspace.config.sources else []
    return [Copy("a file of your sources, and is still recalled until you edit that", Path(path)) for path in paths]


def _kind(draft: Draft, path: Path) -> str:
    if path.parent == draft.workspace.conversations:
        return "the session log"
    if path.parent == draft.workspace.knowledge and path.suffix == ".bak":
        return "Wolffish's backups"
    return "a file that may hold it"


def _files(top: Path, apart: Container[Path]) -> Iterator[Path]:
    for folder, below, names in os.walk(top):
        below[:] = [name for name in sorted(below) if name not in NOT_SEARCHED and Path(folder, name) not in apart]
        paths = (Path(folder, name) for name in sorted(names))
        yield from (path for path in paths if path.is_file() and path not in apart)


def _lines(path: Path) -> Iterator[str]:
    with suppress(OSError), open(path, "rb") as file, text_stream(file) as text:
        while (line := text.readline(LINE_CHARS)) and "\0" not in line:
            yield line.replace("\\n", " ")


def _holds(lines: Iterable[str], mention: Mention) -> bool:
    """In pairs, since a fact may be wrapped, or stand under its heading."""
    pairs = pairwise(chain(filter(str.strip, lines), [""]))
    return any(mention.is_perhaps_in(f"{line} {following}") for line, following in pairs)
