"""What the model made of some entries: checked, kept until it is applied, and applied fact by fact."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from wolftools.automation.consolidation.progress import Day, key_of, typed_in, week_file
from wolftools.automation.consolidation.skills import SkillDraft, found_skills
from wolftools.base.errors import InputError, WolfError
from wolftools.base.jsontext import Json, parse_object
from wolftools.base.names import random_id
from wolftools.base.state import State, load_state, save_state
from wolftools.base.text import one_line
from wolftools.memory.edit.draft import Draft
from wolftools.memory.edit.facts import FACT_CHARS, add_fact, fact_file, replace_fact
from wolftools.memory.edit.notes import WITHDRAWN, find_note, put_note
from wolftools.memory.edit.todos import TEXT_CHARS, close_item, drafted_items, put_item
from wolftools.memory.formats.entries import Entry, parse_facts
from wolftools.memory.formats.todo_file import Item, parse_due
from wolftools.memory.index.words import words
from wolftools.tools.taint import own_sentences
from wolftools.workspace.paths import Workspace

FILES = ("people", "preferences", "projects", "decisions", "technical")
MAX_ITEMS = 40

_REFUSAL = re.compile(
    r"(?:i['’]m |i am )?sorry\b|i (?:apologi[sz]e|can['’]?t|cannot|won['’]t|am unable)\b|i['’]m unable|as an ai\b", re.I
)


class BadAnswer(WolfError):
    code = "bad_summary"


class Known(Struct, frozen=True):
    """A fact that memory already holds."""

    source: str  # Relative to the workspace.
    text: str
    date: str = ""
    standing: bool = False  # A preference or an instruction, which may be withdrawn.


class Fact(Struct, frozen=True):
    text: str
    file: str
    topic: str
    citation: str
    replaces: Known | None


class Settled(Struct, frozen=True):
    id: str
    source: str


class Plan(Struct, frozen=True):
    id: str  # Of its change in the log.
    day: str
    episodes: str  # The name of the day's file.
    keys: list[str]
    summary: list[str]
    facts: list[Fact]
    withdrawn: list[Known] = []
    promises: list[Item] = []
    settled: list[Settled] = []
    skills: list[SkillDraft] = []


class _Saved(State):
    plan: Plan


def parse_plan(answer: str, part: Day, known: list[Known], items: Sequence[Item] = ()) -> Plan:
    """The summary and every fact must be usable, or none of the answer is used. `items` are the open ones it saw."""
    answer = answer.rpartition("</think>")[2]
    try:
        data = parse_object(answer[answer.find("{") : answer.rfind("}") + 1], "the answer")
    except InputError:
        raise BadAnswer(f"the model's answer is not the JSON asked for: {one_line(answer, 80)!r}") from None
    summary = [data["summary"]] if isinstance(data.get("summary"), str) else data.get("summary")
    facts = data.get("facts") or []
    if (
        not isinstance(summary, list)
        or not summary
        or not all(isinstance(line, str) and words(line) for line in summary)
    ):
        raise BadAnswer("the model's answer has no summary")
    if _REFUSAL.match(summary[0].strip()):
        raise BadAnswer(f"the model refused: {one_line(summary[0], 80)!r}")
    if not isinstance(facts, list) or max(len(facts), len(summary)) > MAX_ITEMS:
        raise BadAnswer(f"the model's summary and facts must be lists of at most {MAX_ITEMS}")
    lines, keys = [one_line(line, 2 * FACT_CHARS) for line in summary], list(map(key_of, part.entries))
    labels = set(re.findall(r"K\d+", str(data.get("withdrawn")).upper()))
    withdrawn = [fact for number, fact in enumerate(known, 1) if f"K{number}" in labels and fact.standing]
    checked = [_fact(item, part, known) for item in facts]
    plan = Plan(random_id()[:8], part.day, part.file.name, keys, lines, checked, withdrawn)
    return replace(
        plan,
        promises=_found_promises(data, part)[:MAX_ITEMS],
        settled=_found_settled(data, part, list(items)),
        skills=found_skills(data),
    )


def _fact(item: Any, part: Day, known: list[Known]) -> Fact:
    if not isinstance(item, dict) or not isinstance(item.get("text"), str) or not words(item["text"]):
        raise BadAnswer("one of the model's facts has no text")
    entry = {str(number): entry for number, entry in enumerate(part.entries, 1)}.get(str(item.get("entry")))
    if not entry:
        raise BadAnswer(f"the model cites no entry for {one_line(item['text'], 80)!r}")
    file = str(item.get("file")).lower().removesuffix(".md")
    return Fact(
        one_line(item["text"], FACT_CHARS),
        file if file in FILES else "projects",
        one_line(str(item.get("topic") or ""), 80),
        f" (episodes/{part.day}.md {entry.time}".rstrip() + ")",
        {f"K{number}": fact for number, fact in enumerate(known, 1)}.get(str(item.get("replaces")).upper()),
    )


def apply_plan(draft: Draft, plan: Plan) -> None:
    """Applying a plan twice changes nothing the second time."""
    for line in plan.summary:
        add_fact(draft, week_file(draft.workspace, plan.day), line, topic=f"Compaction for {plan.day}")
    _apply_promises(draft, plan.day, plan.promises, plan.settled)
    restated = [words(fact.text) for fact in plan.facts]
    for old in plan.withdrawn:
        if old.date <= plan.day and words(old.text) not in restated:
            _retire(draft, old, WITHDRAWN)
    for fact in plan.facts:
        path = fact_file(draft.workspace, fact.file)
        if fact.replaces and fact.replaces.date > plan.day:
            continue  # While catching up, what is known may be the newer of the two.
        if fact.replaces and words(fact.replaces.text) != words(fact.text):
            _retire(draft, fact.replaces, f"knowledge/{path.name}")
        if not any(
            words(other.text) == words(fact.text) and not other.topic for other in parse_facts(draft.text(path))
        ):
            add_fact(draft, path, fact.text, topic=fact.topic, citation=fact.citation)


def _retire(draft: Draft, old: Known, successor: str) -> None:
    workspace = draft.workspace
    path = workspace.root / old.source
    if path.parent == workspace.notes:
        if (note := find_note(workspace, path.stem)) and note.text == old.text:  # Else the owner has corrected it.
            put_note(draft, replace(note, superseded_by=successor))
        return
    for fact in reversed(parse_facts(draft.text(path))):
        if fact.titled == old.text:
            replace_fact(draft, path, fact, "")


def plan_file(workspace: Workspace) -> Path:
    return workspace.store / "consolidation.json"


def save_plan(workspace: Workspace, plan: Plan) -> None:
    save_state(plan_file(workspace), _Saved(plan))


def saved_plan(workspace: Workspace) -> Plan | None:
    """The answer that a killed run had paid for and not finished applying."""
    saved = load_state(plan_file(workspace), _Saved)
    return saved.plan if saved else None


def _found_promises(answer: Json, part: Day) -> list[Item]:
    """An item is a whole sentence of the owner's. What the model quotes from anywhere else is dropped."""
    items = []
    for found, entry in _cited(answer.get("promises"), part):
        if sentence := _sentence_holding(str(found.get("quote") or ""), entry):
            due = parse_due(str(found.get("due"))) or ""
            waiting = one_line(re.sub("[()]", " ", str(found.get("waiting") or "")), 80)
            items.append(
                Item(one_line(sentence, TEXT_CHARS), due, waiting, added=part.day, source=_source(part, entry))
            )
    return items


def _found_settled(answer: Json, part: Day, shown: list[Item]) -> list[Settled]:
    ids = {f"T{number}": item.id for number, item in enumerate(shown, 1)}
    labelled = ((str(found.get("item")).upper(), entry) for found, entry in _cited(answer.get("settled"), part))
    return [Settled(ids[label], _source(part, entry)) for label, entry in labelled if label in ids]


def _apply_promises(draft: Draft, day: str, promises: list[Item], settled: list[Settled]) -> None:
    for closed in settled:
        item = next((item for item in drafted_items(draft) if item.id == closed.id and not item.done), None)
        if item and item.added <= day:
            close_item(draft, item, day, closed.source)
    for promise in promises:
        put_item(draft, promise)


def _cited(listed: Any, part: Day) -> list[tuple[Json, Entry]]:
    entries = {str(number): entry for number, entry in enumerate(part.entries, 1)}
    objects = [found for found in listed if isinstance(found, dict)] if isinstance(listed, list) else []
    return [(found, entries[str(found["entry"])]) for found in objects if str(found.get("entry")) in entries]


def _sentence_holding(quote: str, entry: Entry) -> str | None:
    is_ours = entry.origin.turn.startswith(("turn-reminder-", "turn-approval-"))
    said = typed_in(entry)
    if is_ours or not (said and words(quote)):
        return None
    wanted = f" {' '.join(words(own_sentences(quote)[0]))} "
    return next((sentence for sentence in own_sentences(said) if wanted in f" {' '.join(words(sentence))} "), None)


def _source(part: Day, entry: Entry) -> str:
    return f"episodes/{part.day}.md {entry.time}".rstrip()
