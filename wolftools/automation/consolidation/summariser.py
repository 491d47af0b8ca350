"""Asking the model about as much of a day as its window holds."""

from datetime import date
from itertools import accumulate
from pathlib import Path

from msgspec.structs import replace

from wolftools.automation.consolidation.plan import FILES, BadAnswer, Known, Plan, parse_plan
from wolftools.automation.consolidation.progress import Day, trusted_entries, typed_in
from wolftools.automation.consolidation.skills import earlier_tasks
from wolftools.base.control import Control
from wolftools.base.jsontext import Json
from wolftools.base.text import clip, estimate_tokens, fit_middle, one_line, visible
from wolftools.memory.edit.draft import Draft
from wolftools.memory.edit.facts import fact_files
from wolftools.memory.edit.notes import list_notes, note_path
from wolftools.memory.edit.todos import drafted_items
from wolftools.memory.formats.entries import Entry, parse_facts
from wolftools.memory.formats.todo_file import Item
from wolftools.memory.index.words import content_words
from wolftools.memory.recall.core import PREFERENCES
from wolftools.memory.recall.query import WEEKDAYS
from wolftools.models.calls import Account, Prompt, PromptTooLong
from wolftools.models.client import Client
from wolftools.models.providers import context_window
from wolftools.records.messages import Message, text_of
from wolftools.tools.taint import own_sentences
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace

UNKNOWN_WINDOW = 8192
LARGEST_WINDOW = 32768  # Beyond this, a summary of eight sentences loses too much.
MIN_WINDOW = 1024
ENTRY_SHARE, KNOWN_SHARE = 0.4, 0.15
FOLLOW_UP_WINDOW = 4096  # A smaller one has no room for promises and skills.
FOLLOW_UP_SHARE = 0.06  # For the open items, and again for the earlier tasks.


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


_TEXT = {"type": "string"}
_FACT = _object(text=_TEXT, file=_TEXT | {"enum": FILES}, topic=_TEXT, entry={"type": "integer"}, replaces=_TEXT)
_TEXTS = {"type": "array", "items": _TEXT}
SCHEMA = _object(summary=_TEXTS, facts={"type": "array", "items": _FACT}, withdrawn=_TEXTS)
_FOLLOW_UPS = {
    "promises": _object(quote=_TEXT, entry={"type": "integer"}, due=_TEXT, waiting=_TEXT),
    "settled": _object(item=_TEXT, entry={"type": "integer"}),
    "skills": _object(name=_TEXT, description=_TEXT, steps=_TEXT),
}
FULL_SCHEMA = _object(
    **SCHEMA["properties"], **{name: {"type": "array", "items": each} for name, each in _FOLLOW_UPS.items()}
)


class Summariser:
    def __init__(self, workspace: Workspace, model: str | None) -> None:
        self._workspace, self._model = workspace, model
        limits = workspace.config.limits
        share = max(int(limits.daily_tokens * limits.upkeep_share), MIN_WINDOW)  # A larger prompt would never be sent.
        self._window = min(context_window(workspace, model) or UNKNOWN_WINDOW, LARGEST_WINDOW, share)
        self._instructions = Path(__file__).with_name("prompt.md").read_text(encoding="utf-8")
        self._follow_up = Path(__file__).with_name("follow_up.md").read_text(encoding="utf-8")

    def plan(self, day: Day, draft: Draft) -> Plan:
        """A plan for the first of a day's entries: as many as its `keys`."""
        while True:
            part, lines = self._first_part(day)
            known = self._related(draft, " ".join(lines))
            facts = [f"K{number}. {one_line(fact.text, 300)}" for number, fact in enumerate(known, 1)]
            described = _open_items(draft, day.day, " ".join(lines))
            items = list(described)
            open_lines = self._listed("Open items:", [f"T{n}. {described[item]}" for n, item in enumerate(items, 1)])
            tasks = [f"- {entry.date} {_shown(entry)}" for entry in earlier_tasks(self._workspace, part)]
            question = "\n".join(
                [
                    "Known facts:",
                    *(facts or ["none"]),
                    *open_lines,
                    *self._listed("Earlier tasks:", tasks),
                    "",
                    f"Entries of {day.day}, a {WEEKDAYS[date.fromisoformat(day.day).weekday()].capitalize()}:",
                    *lines,
                ]
            )
            try:
                return parse_plan(self._ask(question), part, known, items[: len(open_lines[2:])])
            except PromptTooLong:
                if self._window <= MIN_WINDOW:
                    raise
                self._window //= 2

    def _listed(self, heading: str, lines: list[str]) -> list[str]:
        """A blank line, the heading and as many lines as fit; or nothing."""
        room = self._window * FOLLOW_UP_SHARE if self._window >= FOLLOW_UP_WINDOW else 0
        short = [one_line(line, 900) for line in lines]
        sizes = accumulate(map(estimate_tokens, short))
        kept = [line for line, size in zip(short, sizes, strict=True) if size <= room]
        return ["", heading, *kept] if kept else []

    def _ask(self, question: str) -> str:
        workspace, redact = self._workspace, self._workspace.secrets.redact
        # A client for each call, since the caps on one turn are not meant for weeks of catching up.
        account = Account(job="consolidation", share="upkeep")
        client = Client(workspace, Events(workspace), Control(), model=self._model, account=account)
        instructions, schema = self._instructions, SCHEMA
        if self._window >= FOLLOW_UP_WINDOW:
            instructions, schema = instructions + self._follow_up, FULL_SCHEMA
        answer = client.complete(Prompt(instructions, [Message(role="user", content=redact(question))], schema=schema))
        if answer.cut_off:
            raise BadAnswer("the model's answer was cut off at its output limit")
        return redact(text_of(answer.message))

    def _first_part(self, day: Day) -> tuple[Day, list[str]]:
        whole = room = int(self._window * ENTRY_SHARE)
        lines: list[str] = []
        for number, entry in enumerate(day.entries, 1):
            line = f"{number}. {entry.time} {one_line(fit_middle(visible(_shown(entry)), whole, 'too long'))}"
            room -= estimate_tokens(line)
            if room < 0 and lines:
                break
            lines.append(line)
        return replace(day, entries=day.entries[: len(lines)]), lines

    def _related(self, draft: Draft, text: str) -> list[Known]:
        """The known facts that share the most with a text, and so may be repeated or contradicted by it."""
        workspace, said = self._workspace, set(content_words(text))
        known = [
            Known(workspace.relative(path), fact.titled, fact.date or "", path.name == PREFERENCES)
            for path in fact_files(workspace)
            for fact in parse_facts(draft.text(path))
            if not fact.origin.outside
        ] + [
            Known(
                workspace.relative(note_path(workspace, note.id)),
                note.text,
                (note.updated or note.created)[:10],
                note.is_standing,
            )
            for note in list_notes(workspace)
            if not note.outside and "job" not in note.scope
        ]
        known.sort(key=lambda fact: -len(said.intersection(own := content_words(fact.text))) / (len(own) + 2))
        chosen, room = [], self._window * KNOWN_SHARE
        # A preference may be withdrawn in words that it does not share, so those come first, in half of the room.
        standing = [fact for fact in known if fact.standing]
        sizes = accumulate(estimate_tokens(clip(fact.text, 300)) + 2 for fact in standing)
        first = {fact for fact, size in zip(standing, sizes, strict=True) if size <= room / 2}
        known.sort(key=lambda fact: fact not in first)
        for fact in known:
            room -= estimate_tokens(clip(fact.text, 300)) + 2
            if room < 0:
                break
            chosen.append(fact)
        return chosen


def _shown(entry: Entry) -> str:
    origin = entry.origin
    parts = [f"(in the project {origin.project}) {entry.text}" if origin.project else entry.text]
    if origin.succeeded:
        parts.append(f"Tools that succeeded: {origin.succeeded}")
    if origin.outside:
        parts.append("(The reply drew on outside text, and is left out.)")
    return " | ".join(parts)


def _open_items(draft: Draft, day: str, text: str) -> dict[Item, str]:
    """Those that were open on a day, the most like its text first, each with what the model is told of it."""
    items = [item for item in drafted_items(draft) if not item.done and item.added <= day]
    messages = _messages_by_turn(draft.workspace, {item.added for item in items if item.outside})
    described = {}
    for item in items:
        if told := _in_owners_words(item, messages.get(item.source, "")) if item.outside else item.words:
            described[item] = told
    said = set(content_words(text))
    return dict(sorted(described.items(), key=lambda pair: -len(said.intersection(content_words(pair[1])))))


def _messages_by_turn(workspace: Workspace, days: set[str]) -> dict[str, str]:
    paths = filter(Path.exists, (workspace.episodes / f"{day}.md" for day in days))
    entries = (entry for path in paths for entry in trusted_entries(workspace, path))
    return {entry.origin.turn: typed_in(entry) for entry in entries if entry.origin.turn}


def _in_owners_words(item: Item, message: str) -> str:
    """Outside text never reaches this model, so a marked item is told by the sentence that led to it, if one did."""
    own = set(content_words(item.text))
    sentence = max(own_sentences(message), key=lambda sentence: len(own.intersection(content_words(sentence))))
    shared = [word for word in content_words(sentence) if word in own]
    return f"An item about {', '.join(shared)}, made from the user's words: {sentence}" if shared else ""
