"""Removing a fact from everything that can be recalled, and finding the copies that remain."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from wolftools.memory import journal, trash
from wolftools.memory.draft import Draft
from wolftools.memory.entries import Entry
from wolftools.memory.facts import replace_fact
from wolftools.memory.index import with_index
from wolftools.memory.markdown import parse_facts
from wolftools.memory.mention import Mention
from wolftools.memory.notes import find_note
from wolftools.memory.semantic import drop_stale_vectors
from wolftools.memory.sources import SOURCES, read_entries, scan
from wolftools.memory.tombstones import HEADER, add_tombstones, digest, tombstone_file
from wolftools.workspace.errors import InputError, LimitError, WolfError, warn
from wolftools.workspace.files import read_text
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import clip

MOST_UNASKED = 20  # More matches than this suggest words that are too common.

_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z])|(?<=。)")


@dataclass(frozen=True)
class Removal:
    path: Path
    line: int
    text: str


@dataclass(frozen=True)
class Copy:
    what: str
    path: Path


@dataclass
class Forgotten:
    removed: list[Removal] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)
    change: str | None = None


def forget(
    workspace: Workspace,
    target: str,
    *,
    source: str = "owner",
    dry_run: bool = False,
    many: bool = False,
    purge: bool = False,
) -> Forgotten:
    """`target` is a note's id, or words that the fact holds. `purge` keeps nothing for `undo`."""
    with journal.drafting(workspace) as draft:
        note = find_note(workspace, target)
        mention = Mention(note.text if note else target)
        if not (note or mention.keys):
            raise InputError(f"{clip(target, 60)!r} has no telling word; give a note's id, or words of the fact")
        sweep = _Sweep(draft, mention, note.id if note else None, note.source if note else None)
        result = Forgotten(list(sweep.everywhere()), list(_copies(workspace, mention)))
        if not result.removed:
            places = "".join(
                f"\n  a copy is in {copy.what}: {copy.path}" for copy in result.copies if copy.path.is_file()
            )
            raise WolfError(
                f"nothing in memory holds {clip(target, 60)!r}; try wolf-memory search{places}", code="no_match"
            )
        if dry_run:
            return result
        if len(result.removed) > MOST_UNASKED and not many:
            raise LimitError(
                f"{len(result.removed)} entries hold those words; see them with --dry-run, then add words or --yes"
            )
        change = journal.new_change(workspace, "forget", source, f"{len(result.removed)} forgotten")
        if not purge:
            kept = trash.keep(workspace, change.id, draft.edits())
            result.copies.append(Copy(f"the copy for undo, kept {trash.KEEP_DAYS} days", kept))
        journal.rewrite(workspace, [*(_scrubbed(old, mention) for old in journal.changes(workspace)), change])
        draft.write()
        add_tombstones(workspace, [change.id])
    with_index(workspace, lambda index: index.compact())
    drop_stale_vectors(workspace, [workspace.relative(removal.path) for removal in result.removed])
    return replace(result, change=change.id)


@dataclass(frozen=True)
class _Sweep:
    """Drafts the removals. It reads the files, not the index, which leaves out superseded notes and more."""

    draft: Draft
    mention: Mention
    note_id: str | None
    turn_id: str | None  # The turn that saved the note holds the fact too, in whatever words.

    def everywhere(self) -> Iterator[Removal]:
        workspace = self.draft.workspace
        for source in SOURCES:
            for name in sorted(scan(workspace, source)):
                path = workspace.root / source.folder / name
                text = read_text(path, lenient=True)
                of_turn = bool(self.turn_id) and f'"turn":"{self.turn_id}"' in text
                if source.kind == "conversation":
                    yield from self._hide_messages(path)
                elif of_turn or path.stem == self.note_id or self.mention.may_be_in(text):
                    if source.kind in ("note", "task"):
                        yield from self._drop_file(path, source.kind, text, of_turn)
                    else:
                        yield from self._drop_episodes(path) if source.kind == "episode" else self._drop_facts(path)
        yield from self._drop_facts(workspace.soul)

    def _drop_file(self, path: Path, kind: str, text: str, of_turn: bool) -> Iterator[Removal]:
        body = text.partition("\n---")[2].strip() or text if kind == "note" else text
        if of_turn or path.stem == self.note_id or self.mention.is_in(body):
            self.draft.put(path, [])
            if (detail := path.with_name(f"{path.stem}-detail.log")).is_file():
                self.draft.put(detail, [])
            yield Removal(path, 1, body if kind == "note" else body.partition("\n")[0].lstrip("# "))

    def _drop_episodes(self, path: Path) -> Iterator[Removal]:
        for entry in reversed(read_entries(self.draft.workspace, "episode", path)):
            if (entry.origin.turn and entry.origin.turn == self.turn_id) or self.mention.is_in(entry.text):
                lines = self.draft.lines(path)
                self.draft.put(path, lines[: entry.line - 1] + lines[entry.last_line :])
                yield Removal(path, entry.line, entry.text)

    def _drop_facts(self, path: Path) -> Iterator[Removal]:
        for fact in reversed(parse_facts(self.draft.text(path))):
            if self.mention.is_in(fact.titled):
                replace_fact(self.draft, path, fact, self._other_sentences(fact))
                yield Removal(path, fact.line, fact.titled)
        # A topic can give a fact away by itself.
        facts = parse_facts(self.draft.text(path))
        lines, used = self.draft.lines(path), {fact.topic for fact in facts}
        kept = [n for n in lines if not (n.startswith("## ") and n[3:].strip() not in used and self.mention.is_in(n))]
        self.draft.put(path, kept)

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
                lines = self.draft.lines(tombstone_file(workspace)) or [HEADER.rstrip()]
                self.draft.put(tombstone_file(workspace), [*lines, digest(entry.text)])
                yield Removal(path, entry.line, entry.text)
            asked = holds and entry.text.startswith("User: ")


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


def _copies(workspace: Workspace, mention: Mention) -> Iterator[Copy]:
    """The logs are records of what happened, so they are named and left alone."""
    for path in sorted(workspace.conversations.glob("*.json*")):
        if mention.is_in_file(path):
            yield Copy("the session log", path)
    for what, folder, pattern in (
        ("prompt snapshots", workspace.snapshots, "*.md"),
        ("the event log", workspace.corpus, "*.md"),
        ("the feedback log", workspace.feedback, "*.md"),
        ("Wolffish's backups", workspace.knowledge, "*.bak"),
    ):
        if any(map(mention.is_in_file, sorted(folder.glob(pattern), reverse=True))):
            yield Copy(what, folder)
    if (workspace.root / ".git").exists():
        yield Copy("git history, if it was committed", workspace.root / ".git")
