"""Scoring candidates from 0 to 1.

Each signal adds points, which stand for the logarithm of the odds that a passage is wanted.
A score is how near a passage comes to the best one, times how much of the message the best one matched.
When a fact changed, the newest statement of it comes first.
"""

import math
import re
from bisect import bisect_left, bisect_right
from itertools import pairwise

from msgspec import Struct

from wolftools.base.text import lazy_regex
from wolftools.memory.index.database import Passage
from wolftools.memory.index.embedder import Similarity
from wolftools.memory.index.indexing import PLACE_BITS, REPLY, SAID, SAID_LATER, STEP, TEXT
from wolftools.memory.index.sources import FOLDER
from wolftools.memory.index.words import words
from wolftools.memory.recall.candidates import CURATED, Candidates, Term, iso_days
from wolftools.memory.recall.query import Query, Subject, asks_what_was_done
from wolftools.records.scope import scope_key

WORDS, SAME_DAY, LABEL, DATE, PLANNED = 6.0, 1.5, 2.5, 4.6, 2.0
PREFERENCE, RULE, LENGTH, LATER_PIECE, SUBSTANCE = 1.5, 2.0, 1.5, -3.0, 1.0
MEANING, OWN_MEANING = 12.0, 1 / 3
KIND = {"note": 1.5, "knowledge": 1.5, "summary": 0.5, "task": -0.5}
# So many points fewer make a score e times smaller. Meaning adds points, and so spreads them wider.
POINTS_PER_E, POINTS_PER_E_WITH_MEANING = 9.0, 16.0
SCOPE_FACTOR, REPLY_FACTOR = 1.4, 0.8
UNASKED_PREFERENCE = 0.45  # The least score of a short statement of preference, when advice is asked for.
SHORT_CHARS = 300
# For full confidence, the best passage must hold this share of the message, or be this near in meaning.
ENOUGH, ENOUGH_IF_PERSONAL, ENOUGH_OF_REPLY = 0.7, 0.4, 0.9
NEAR, NEAR_IF_PERSONAL, UNRELATED = 0.55, 0.35, 0.12
LOOSE = 0.85  # What a shared stem counts for, beside the word itself.
LATE = 0.6  # And a word that a message holds only after its opening.
PASSAGES_PER_DOUBT, MOST_DOUBT = 1000, 3
FINALISTS = 250  # Only so many have their wording looked at, which is the slow part.

# The share of a word that a passage gets from the one so many places before it.
LENT = {1: 0.5, 2: 0.65, 3: 0.3, 4: 0.3, -1: 0.5, -2: 0.5, -3: 0.3, -4: 0.3}
LENT_BETWEEN_TURNS = 0.55  # A turn holds its own question and answer, and needs its neighbours less.
FROM_REPLY = 0.6  # The most that a message gets from its reply.
PAUSE_MINUTES = 15  # A longer silence starts a new subject.

# An order that is to stand, as against a mere liking or habit.
_RULE = lazy_regex(r"(?:^User: |[.!?] )(?:please,? )?(?:always|never(?! mind)|from now on)\b", re.IGNORECASE)
_LABEL = lazy_regex(r"(?!User:|Automatic:|Reply:|Task:)([^\W\d][\w .'-]{0,30}): ")
_NAME = lazy_regex(r'[a-z] ["A-Z][A-Za-z]')
_TIME = lazy_regex(r"\b(?:ago|last|next|recently|tomorrow|since|weekend|week|month|years?|[a-z]+day)\b")
_PERSON = lazy_regex(r"\b(?:(i|my|we|our|me)|your?)\b")

# How much of what the older statement holds of the message the newer must hold too.
SAME_MATTER, IF_IT_HINTS_AT_A_CHANGE, IF_IT_TELLS_OF_A_CHANGE = 0.8, 0.45, 0.25
NEARLY_AS_GOOD = 0.7  # A worse match is taken for a later statement only if it is a remark that tells of a change.
REMARK_CHARS = 120

_HINT = lazy_regex(r"\b(?:now|new|actually|added)\b", re.IGNORECASE)
_CHANGE = lazy_regex(
    r"\b(?:instead|no longer|any ?more|correction|quit|(?:went|gone) (?:up|down)|rose to|fell to"
    r"|(?:chang|mov|switch|updat|replac|reschedul|postpon|cancell?|extend|increas|reduc|rais|lower|adjust|stopp)ed)\b",
    re.IGNORECASE,
)
_ONLY_A_QUESTION = lazy_regex(r"[^.,!?]*\?(?: \| |$)")


class Ranked(Struct, gc=False):
    passage: Passage
    run: int  # Passages of one run are one stretch of conversation, or pieces of one entry.
    shares: dict[str, float] = {}  # By word: 1 if it holds it, less if a neighbour does.
    matched: float = 0.0  # The weight of those shares.
    meaning: float = 0.0
    points: dict[str, float] = {}
    volunteered: bool = False  # A preference, whose score is owed to being one.
    score: float = 0.0


def match_words(candidates: Candidates) -> list[Ranked]:
    ranked = [Ranked(passage, 0) for passage in candidates.passages]
    for before, after in pairwise(ranked):
        after.run = before.run + (not _adjoins(before.passage, after.passage))
    places = {item.passage.id: place for place, item in enumerate(ranked)}
    messages = [(place, item.passage) for place, item in enumerate(ranked) if item.passage.role == SAID]
    for term in candidates.terms:
        from_replies = ((place, _share_from_reply(passage, term.ids)) for place, passage in messages)
        shares = {place: share for place, share in from_replies if share}
        for place in map(places.__getitem__, filter(places.__contains__, term.ids)):
            shares[place] = 1.0
            lender = ranked[place]
            for step, share in LENT.items():
                if 0 <= (near := place + step) < len(ranked) and ranked[near].run == lender.run:
                    if " | " in lender.passage.text and lender.passage.line != ranked[near].passage.line:
                        share *= LENT_BETWEEN_TURNS
                    shares[near] = max(share, shares.get(near, 0))
        for place, share in shares.items():
            item = ranked[place]
            item.shares[term.word] = share
            if item.passage.id in term.loose:
                share *= LOOSE
            elif share == 1 and item.passage.id in term.late:
                share = LATE
            item.matched += share * (term.reply_weight if item.passage.role == REPLY else term.weight)
    return ranked


def _is_split_turn(passage: Passage) -> bool:
    return passage.role != TEXT and passage.opening != passage.closing


def _share_from_reply(passage: Passage, holders: list[int]) -> float:
    """A reply says in other words what its message was about, the more surely the more of its pieces hold a word."""
    in_turn = holders[bisect_left(holders, passage.opening) : bisect_right(holders, passage.closing)]
    in_reply = sum(found % STEP for found in in_turn)
    return FROM_REPLY * in_reply / (in_reply + 1)


def _adjoins(before: Passage, after: Passage) -> bool:
    if _is_split_turn(before) or _is_split_turn(after):
        return False
    if after.id // STEP != before.id // STEP + 1 or (before.session, before.scope) != (after.session, after.scope):
        return False
    if before.line == after.line or (before.time and before.time == after.time):
        return True
    return bool(before.time and after.time) and abs(_minutes(after.time) - _minutes(before.time)) <= PAUSE_MINUTES


def _minutes(time: str) -> int:
    return int(time[:2]) * 60 + int(time[3:])


def score(
    ranked: list[Ranked], candidates: Candidates, query: Query, subject: Subject, similarity: Similarity | None
) -> list[Ranked]:
    """Those of `ranked` that anything speaks for, best first. Replies compete only with one another."""
    replies = [item for item in ranked if item.passage.role == REPLY]
    others = [item for item in ranked if item.passage.role != REPLY]
    enough = ENOUGH_IF_PERSONAL if subject.personal else ENOUGH
    others = _score_rivals(others, candidates, query, subject, similarity, enough)
    for_replies = candidates._replace(terms=[term._replace(weight=term.reply_weight) for term in candidates.terms])
    replies = _score_rivals(replies, for_replies, query, subject, None, ENOUGH_OF_REPLY)
    if not asks_what_was_done(query.message):
        for item in replies:
            item.score *= REPLY_FACTOR
    ranked = others + replies
    if query.scope and not query.guest:
        _favour_scope(ranked, query)
    return sorted(ranked, key=lambda item: (item.score, item.passage.date or "", item.passage.id), reverse=True)


def _score_rivals(
    ranked: list[Ranked],
    candidates: Candidates,
    query: Query,
    subject: Subject,
    similarity: Similarity | None,
    enough: float,
) -> list[Ranked]:
    _add_word_points(ranked, candidates.terms)
    _add_date_points(ranked, subject, candidates.planned)
    confidence = _confidence(ranked, candidates, subject, enough)
    preferences = candidates.standing if subject.advice else set()
    if similarity and ranked:
        confidence = max(confidence, _add_meaning_points(ranked, similarity, subject.personal))
    ranked = [
        item
        for item in ranked
        if item.matched or item.meaning > UNRELATED or "date" in item.points or item.passage.id in preferences
    ]
    _add_source_points(ranked, {*subject.own, *subject.borrowed}, candidates.standing)
    ranked = sorted(ranked, key=lambda item: sum(item.points.values()))[-max(FINALISTS, query.budget // 20) :]
    _add_message_points(ranked)
    totals = [sum(item.points.values()) for item in ranked]
    best, doubt = max(totals, default=0), min(candidates.size / PASSAGES_PER_DOUBT, MOST_DOUBT)
    for item, total in zip(ranked, totals, strict=True):
        nearness = math.exp((total - best) / (POINTS_PER_E_WITH_MEANING if similarity else POINTS_PER_E))
        item.score = confidence * nearness
        if item.passage.kind == FOLDER and not query.searching:
            # A shelf of documents holds some words of any message, so a partial match there means less.
            item.score *= nearness * (1 if subject.personal else confidence**doubt)
        if item.passage.id in preferences and item.score < UNASKED_PREFERENCE and len(item.passage.text) <= SHORT_CHARS:
            item.score, item.volunteered = UNASKED_PREFERENCE + nearness / 100, True
    return ranked


def _add_word_points(ranked: list[Ranked], terms: list[Term]) -> None:
    most = max((item.matched for item in ranked), default=0)
    if not most:
        return
    days = {
        file: _day_weight(file, terms)
        for file in {item.passage.id >> PLACE_BITS for item in ranked if item.passage.time}
    }
    best_day = max(days.values(), default=0) or 1
    for item in ranked:
        day = days[item.passage.id >> PLACE_BITS] / best_day if item.passage.time else item.matched / most
        item.points = {"words": WORDS * item.matched / most, "same day": SAME_DAY * day}


def _day_weight(file: int, terms: list[Term]) -> float:
    """BM25 of a whole day's file."""
    counts = (bisect_left(t.ids, (file + 1) << PLACE_BITS) - bisect_left(t.ids, file << PLACE_BITS) for t in terms)
    return sum(term.weight**2 * count / (count + 1.2) for term, count in zip(terms, counts, strict=True))


def _add_date_points(ranked: list[Ranked], subject: Subject, planned: set[int]) -> None:
    for period in subject.periods:
        first, last = iso_days(period)
        for item in ranked:
            if first <= (item.passage.date or "") <= last:
                item.points["date"] = DATE
    for item in ranked:
        if item.passage.id in planned:
            item.points |= {"date": DATE, "planned": PLANNED}


def _confidence(ranked: list[Ranked], candidates: Candidates, subject: Subject, enough: float) -> float:
    """How much of the message the best match accounts for."""
    asked = [t.weight for t in candidates.terms if t.word in subject.own or (t.ids and t.word in subject.borrowed)]
    # No memory holds every word of a long message.
    whole = sum(asked) * min(1, 5 / max(len(asked), 1)) ** 0.5 + candidates.date_weight * bool(subject.periods)
    found = max((item.matched + candidates.date_weight * ("date" in item.points) for item in ranked), default=0)
    return float(min(1, found / (enough * whole)) ** 0.9) if whole else float(found > 0)


def _add_meaning_points(ranked: list[Ranked], similarity: Similarity, personal: bool) -> float:
    """Returns the confidence that the nearest meaning gives."""
    known = [similarity.of(item.passage) for item in ranked]
    best, most = max(filter(None, known), default=0), max(item.matched for item in ranked) or 1
    # What is not embedded is judged by its words, so that it loses nothing for that.
    alike = [best * item.matched / most if own is None else own for item, own in zip(ranked, known, strict=True)]
    for place, item in enumerate(ranked):
        if item.passage.role == TEXT:  # A line of a chat may mean little without those around it.
            around = range(max(place - 2, 0), min(place + 3, len(ranked)))
            item.meaning = max(alike[n] * (1 if n == place else 0.95) for n in around if ranked[n].run == item.run)
        else:
            item.meaning = alike[place]
        item.points["meaning"] = MEANING * (OWN_MEANING * alike[place] + (1 - OWN_MEANING) * item.meaning)
    return min(1, max(0, (best - UNRELATED) / ((NEAR_IF_PERSONAL if personal else NEAR) - UNRELATED)))


def _add_source_points(ranked: list[Ranked], asked: set[str], standing: set[int]) -> None:
    """For the kind of file, and for a leading `Name:` that the message names."""
    labels: dict[str, bool] = {}
    for item in ranked:
        item.points["kind"] = KIND.get(item.passage.kind, 0)
        if item.passage.id in standing:
            item.points["preference"] = PREFERENCE
        if label := _LABEL.match(item.passage.text):
            if label[1] not in labels:
                labels[label[1]] = not asked.isdisjoint(words(label[1]))
            if labels[label[1]]:
                item.points["label"] = LABEL


def _add_message_points(ranked: list[Ranked]) -> None:
    """For the length and the wording of what was said."""
    most = max((item.matched for item in ranked), default=0)
    for item in ranked:
        if item.passage.role == TEXT and item.passage.kind not in CURATED:
            item.points["substance"] = SUBSTANCE * _substance(item.passage.text)
        if item.passage.role not in (SAID, SAID_LATER):
            continue
        # A long message matches by chance, and costs room.
        item.points["length"] = -LENGTH * math.log(min(max(len(item.passage.text), 100), 600) / 100)
        # The rest of one is mostly detail, but may hold the very thing that is asked for.
        if item.passage.role == SAID_LATER and item.matched < most:
            item.points["later piece"] = LATER_PIECE
        if _RULE.search(item.passage.text.partition(" | ")[0]):
            item.points["rule"] = RULE


def _substance(text: str) -> float:
    """Names, times and talk of oneself mark what is asked about later. Questions and length count against."""
    lower = text[:300].lower()
    persons = _PERSON.findall(lower)
    others = persons.count("")
    of_oneself = (len(persons) > 2 * others) - (len(persons) < 2 * others)
    return (
        0.6 * bool(_NAME.search(text))
        + 0.5 * bool(_TIME.search(lower))
        + 0.3 * of_oneself
        - 0.5 * text.endswith("?")
        - 0.5 * math.log(min(max(len(text), 60), 400) / 100)
    )


def _favour_scope(ranked: list[Ranked], query: Query) -> None:
    asked = set(scope_key(query.scope).split(","))
    for item in ranked:
        own = set(item.passage.scope.split(","))
        if item.passage.scope and (own <= asked or asked <= own) and 1.0 in item.shares.values():
            item.score *= SCOPE_FACTOR
            item.points["scope"] = POINTS_PER_E * math.log(SCOPE_FACTOR)


def newest_first(taken: list[Ranked], terms: list[Term]) -> list[Ranked]:
    """Each statement behind any later one about the same matter. The scores stay in their places."""
    waiting, ordered = list(taken), []
    while waiting:
        later = (item for item in waiting if _supersedes(item, waiting[0], terms))
        ordered.append(max(later, key=_said_at, default=waiting[0]))
        waiting = [item for item in waiting if item is not ordered[-1]]
    for item, score in zip(ordered, [item.score for item in taken], strict=True):
        item.score = score
    return ordered


def _said_at(item: Ranked) -> tuple[str, str]:
    return item.passage.date or "", item.passage.time


def _supersedes(newer: Ranked, older: Ranked, terms: list[Term]) -> bool:
    new, old = newer.passage, older.passage
    if not old.date or _said_at(newer) <= _said_at(older) or new.outside > old.outside:
        return False
    if new.role == REPLY or new.kind == "task" or _ONLY_A_QUESTION.match(new.text):
        return False
    if any(signal in older.points and signal not in newer.points for signal in ("scope", "label", "date")):
        return False
    held = [term for term in terms if older.shares.get(term.word) == 1]
    shared = [t for t in held if newer.shares.get(t.word) == 1 and (new.id in t.loose) <= (old.id in t.loose)]
    alike = sum(term.weight for term in shared) / (sum(term.weight for term in held) or 1)
    said = new.text.partition(" | ")[0]
    if len(said) <= REMARK_CHARS and alike >= IF_IT_TELLS_OF_A_CHANGE and _CHANGE.search(said):
        return True
    if newer.score < NEARLY_AS_GOOD * older.score:
        return False
    if _HINT.search(said) or _CHANGE.search(said):
        return max(alike, newer.meaning / older.meaning - 0.3 if older.meaning else 0) >= IF_IT_HINTS_AT_A_CHANGE
    return alike >= SAME_MATTER and (old.kind not in CURATED or new.kind in CURATED)  # A mere mention undoes no note.
