"""Choosing the memories that matter to a message, within a budget. A search is the same with a lower bar."""

from collections import defaultdict
from datetime import date
from pathlib import PurePath

from msgspec import Struct

from wolftools.base.jsontext import Json
from wolftools.base.text import estimate_tokens
from wolftools.memory.index.database import Index, Passage, with_index
from wolftools.memory.index.embedder import Embedder, is_within_reach
from wolftools.memory.index.indexing import REPLY, STEP
from wolftools.memory.index.sources import FOLDER, place_in_folder
from wolftools.memory.index.words import words
from wolftools.memory.recall.candidates import Term, every_match, gather, iso_days
from wolftools.memory.recall.query import Period, Query, Subject, asks_what_was_done, subject_of
from wolftools.memory.recall.ranking import Ranked, match_words, newest_first, score
from wolftools.records.pipe import new_record
from wolftools.records.scope import Scope
from wolftools.workspace.paths import Workspace

__all__ = ["Fragment", "Query", "Recall", "recall"]

LABEL_TOKENS = 2.5  # What a fragment's date costs in the prompt.
LEFT_OUT_SHOWN = 30
LEFT_OUT_EXPLAINED = 200
NEGATIONS = ("no", "not", "never", "t")
# The most of the budget, though the best of each may always join.
SHARES = {"replies": 0.2, "unasked replies": 0.05, "preferences": 0.7, "sources": 0.5, "one file": 0.2}
THRESHOLD = 0.1
DOUBT = 5  # A general message gets a share of the budget: its best score, to this power.
LEAST_ROOM = 150
COMPARED = 3000  # Only so many of the nearest in meaning are told apart.
TOKENS_PER_RESULT = 300


class Fragment(Struct, frozen=True):
    text: str
    source: str  # Relative to the workspace, or absolute.
    line: int
    score: float
    date: str | None = None
    outside: bool = False
    reason: str = ""
    page: int = 0
    found_by: str = ""  # words, date, neighbour or meaning.


class Recall(Struct, frozen=True):
    fragments: list[Fragment]  # Best first.
    left_out: list[Fragment]
    ids: list[int] = []  # The passage of each fragment.


class Page(Struct, frozen=True):
    fragments: list[Fragment]
    total: int  # On all pages.
    complete: int  # How many of those hold every word.


def recall(workspace: Workspace, query: Query, embed: Embedder | None = None) -> Recall:
    subject = subject_of(query)
    similarity = None
    if embed and (subject.own or subject.borrowed) and _can_compare(workspace, embed):
        from wolftools.memory.index.semantic import compare

        # The nearest of all memory may hold none of the part that is searched.
        most = None if query.guest or query.kinds or query.within else COMPARED
        similarity = compare(workspace, embed, " ".join([query.message, *subject.borrowed]), most)
    candidates = with_index(workspace, lambda index: gather(index, query, subject, similarity))
    held_text = " ".join(query.held_text.split())
    fresh: list[Ranked] = []
    held: list[Ranked] = []
    for item in match_words(candidates):
        if _is_within(item.passage, query) and not _is_withheld(item.passage, query):
            (held if _is_held(item.passage, query, held_text) else fresh).append(item)
    ranked = score(fresh, candidates, query, subject, similarity)
    result = _choose(ranked, query, candidates.terms, _room(ranked, query, subject))
    matching = sorted((item for item in held if 1.0 in item.shares.values()), key=lambda item: -item.matched)
    result.left_out.extend(_fragment(item, "already in the prompt", query) for item in matching[:LEFT_OUT_SHOWN])
    return result


def _can_compare(workspace: Workspace, embed: Embedder) -> bool:
    """An empty memory is no reason to fetch a model."""
    return bool(with_index(workspace, Index.size)) and is_within_reach(workspace, embed.model)


def _is_withheld(passage: Passage, query: Query) -> bool:
    """What a tainted turn did, saved and replied would taint every turn that recalled it. A job needs its own notes."""
    saved = passage.kind == "note" and passage.turn and not ("job" in query.scope and "job=" in passage.scope)
    from_tainted_turn = passage.outside and (passage.owner_spoke or passage.kind == "task" or saved)
    return bool(from_tainted_turn) and not (query.searching or query.guest)


def _text(passage: Passage) -> str:
    if passage.owner_spoke and not passage.outside and passage.closing % STEP:
        place = f"{PurePath(passage.source).name}:{passage.line}"
        return f"{passage.text} | (The reply drew on outside text. To read it: memory_get {place})"
    return passage.text


def _is_within(passage: Passage, query: Query) -> bool:
    if not query.within:
        return True
    first, last = iso_days(query.within)
    return first <= (passage.date or "") <= last


def _is_held(passage: Passage, query: Query, held_text: str) -> bool:
    if passage.turn and passage.turn in query.held_turns and passage.kind != "note":
        return True
    # user.md is in the prompt under its own headings, without the topic that leads a passage.
    fact = passage.text.partition(": ")[2] if passage.source.endswith("user.md") else ""
    return not passage.time and (fact or passage.text) in held_text


def _room(ranked: list[Ranked], query: Query, subject: Subject) -> float:
    """A large memory holds some words of any message. So a general one must earn the budget by matching well."""
    if query.searching or not subject.general or not ranked:
        return query.budget
    earned = query.budget * min(ranked[0].score, 1) ** DOUBT
    return min(query.budget, max(earned, LEAST_ROOM, _cost(ranked[0].passage)))


def _cost(passage: Passage) -> float:
    return estimate_tokens(_text(passage)) + LABEL_TOKENS


def _choose(ranked: list[Ranked], query: Query, terms: list[Term], room: float) -> Recall:
    taken: list[Ranked] = []
    left_out: list[Fragment] = []
    wording: list[tuple[Passage, set[str]]] = []
    spent: dict[tuple[str, str], float] = defaultdict(float)
    for item in ranked:
        passage = item.passage
        cost = _cost(passage)
        shares = [] if query.searching else _shares(item, query)
        if item.score < query.threshold:
            objection = f"under the threshold of {query.threshold:g}"
        elif not query.searching and (first := _same_exchange(passage, taken)):
            objection = f"the same exchange as {first.source}:{first.line}"
        elif cost > room:
            objection = "over the budget"
        elif full := [key[0] for key in shares if spent[key] and spent[key] + cost > SHARES[key[0]] * query.budget]:
            objection = f"over the budget for {full[0]}"
        elif twin := _twin(own := set(words(passage.text)), wording):
            objection = f"nearly the same as {twin.source}:{twin.line}"
        else:
            taken.append(item)
            wording.append((passage, own))
            room -= cost
            for key in shares:
                spent[key] += cost
            continue
        if len(left_out) < (LEFT_OUT_EXPLAINED if query.explain else LEFT_OUT_SHOWN):
            left_out.append(_fragment(item, objection, query))
    taken = newest_first(taken, terms)
    return Recall([_fragment(item, "taken", query) for item in taken], left_out, [item.passage.id for item in taken])


def _same_exchange(passage: Passage, taken: list[Ranked]) -> Passage | None:
    """A turn leaves an episode, and a log with an entry for each step. Only the best of them is recalled."""
    for other in (item.passage for item in taken):
        kinds = {passage.kind, other.kind}
        is_same_turn = passage.source == other.source or (passage.turn and passage.turn == other.turn)
        if is_same_turn and kinds in ({"task"}, {"task", "episode"}):
            return other
    return None


def _shares(item: Ranked, query: Query) -> list[tuple[str, str]]:
    """The parts of the budget that it draws on: each a name in SHARES, and whose part that is."""
    if item.passage.kind == FOLDER:
        return [("one file", item.passage.source), ("sources", "")]
    if item.passage.role == REPLY:
        return [("replies" if asks_what_was_done(query.message) else "unasked replies", "")]
    return [("preferences", "")] if item.volunteered else []


def _twin(own: set[str], taken: list[tuple[Passage, set[str]]]) -> Passage | None:
    """A passage already taken that says the same. Another number, or a "not", makes it a different fact."""
    for passage, other in taken:
        if abs(len(own) - len(other)) > (slack := len(own) // 10):
            continue
        if len(difference := own ^ other) <= slack and not any(w[0].isdigit() or w in NEGATIONS for w in difference):
            return passage
    return None


def _fragment(item: Ranked, verdict: str, query: Query) -> Fragment:
    held = [word for word, share in item.shares.items() if share == 1]
    near = [word for word, share in item.shares.items() if share < 1]
    reasons = [verdict, held and f"has {', '.join(held)}", near and f"is near {', '.join(near)}"]
    if query.explain:
        reasons.append(
            ", ".join(f"{name} {points:+.1f}" for name, points in item.points.items() if abs(points) >= 0.05)
        )
    passage, reason = item.passage, "; ".join(part for part in reasons if isinstance(part, str) and part)
    rounded = round(min(item.score, 1), 3)
    text, outside, found_by = _text(passage), bool(passage.outside), _found_by(item)
    return Fragment(text, passage.source, passage.line, rounded, passage.date, outside, reason, passage.page, found_by)


def _found_by(item: Ranked) -> str:
    if 1.0 in item.shares.values():
        return "words"
    if "date" in item.points:
        return "date"
    if item.shares:
        return "neighbour"
    return "meaning"


def search(
    workspace: Workspace,
    text: str,
    *,
    limit: int = 10,
    kinds: tuple[str, ...] = (),
    after: date | None = None,
    before: date | None = None,
    scope: Scope | None = None,
    guest: bool = False,
    embed: Embedder | None = None,
) -> list[Fragment]:
    """Best first. `after` and `before` include their days; with them, an empty text finds what those days hold."""
    query = search_query(workspace, text, limit, kinds, after, before, scope or {}, guest)
    return recall(workspace, query, embed).fragments[:limit]


def search_query(
    workspace: Workspace,
    text: str,
    limit: int,
    kinds: tuple[str, ...],
    after: date | None,
    before: date | None,
    scope: Scope,
    guest: bool,
) -> Query:
    return Query(
        text,
        workspace.now(),
        scope,
        guest,
        budget=limit * TOKENS_PER_RESULT,
        threshold=THRESHOLD,
        searching=True,
        kinds=kinds,
        within=Period(after or date.min, before or date.max) if after or before else None,
    )


def search_page(workspace: Workspace, query: Query, start: int, limit: int, embed: Embedder | None) -> Page:
    """Ranking weighs only a few hundred. Its best come first, then every other match, those with most words first."""
    subject, best = subject_of(query), recall(workspace, query, embed)
    ranked = dict(zip(best.ids[:limit], best.fragments, strict=False))

    def read(index: Index) -> Page:
        counts = every_match(index, query, subject)
        rest = sorted(counts.keys() - ranked.keys(), key=lambda found: (-counts[found], -found))
        ids = [*ranked, *rest][start : start + limit]
        unranked = {passage.id: _fragment(Ranked(passage, 0), "matches", query) for passage in index.passages(ids)}
        found = unranked | ranked
        complete = sum(count >= len(set(subject.own)) for count in counts.values())
        return Page([found[each] for each in ids if each in found], len(ranked) + len(rest), complete)

    return with_index(workspace, read)


def match_record(workspace: Workspace, found: Fragment | Passage, **more: object) -> Json:
    """What a search or a reading found, as the record that commands print and tools word."""
    text, outside = workspace.secrets.redact(found.text), bool(found.outside)
    place = {"source": str(workspace.root / found.source), "line": found.line, "date": found.date}
    cited = place_in_folder(found.source, found.line, found.page)
    return new_record("match", workspace=str(workspace.root), text=text, **place, **cited, outside=outside, **more)
