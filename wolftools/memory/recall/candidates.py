"""From every passage to the few hundred worth weighing, by ids alone."""

import math
from collections import Counter
from datetime import date, timedelta
from itertools import filterfalse, islice
from typing import NamedTuple

from wolftools.memory.index.database import Index, Passage
from wolftools.memory.index.embedder import Similarity
from wolftools.memory.index.indexing import PLACE_BITS, SAID, STANDING, STEP
from wolftools.memory.recall.query import MONTHS, WEEKDAYS, Period, Query, Subject, asks_what_was_done
from wolftools.records.scope import scope_key

SEEDS = 90
REPLY_SEEDS = 40
PREFERENCES = 100  # The newest so many are always weighed.
COMMON = 10_000  # A word in more passages than this adds to what rarer words found, and finds nothing itself.
REACH = 4  # How many passages on either side of a seed come with it.
DATED = 400
OPENING_CHARS = 200
NEAREST = 60
CURATED = ("note", "knowledge")
# Rarity is judged as if there were this many more passages, so that it means something among three.
UNSEEN_PASSAGES = 20
LATEST = 20  # For each way of naming the day.
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}

_is_reply = STEP.__rmod__  # Of an id. It is called so often that a function in Python would show.


class Term(NamedTuple):
    word: str
    weight: float  # Its rarity, as in BM25. Replies are long and say the same things again, so they are not counted.
    reply_weight: float  # The same for weighing a reply, with them counted.
    ids: list[int]  # The passages that hold it, in order.
    loose: frozenset[int] = frozenset()  # Those of them that only share a stem with it in some other language.
    late: frozenset[int] = frozenset()  # The candidates that are messages, and hold it only after their opening.


class Candidates(NamedTuple):
    terms: list[Term]
    passages: list[Passage]  # In the order of their ids.
    date_weight: float  # The rarity of a typical word, which is what a named date counts for.
    planned: set[int]  # The passages that speak of a coming day that the message asks about.
    standing: set[int]  # Those that state a preference or a rule.
    size: int  # How many passages were searched.


def gather(index: Index, query: Query, subject: Subject, similarity: Similarity | None) -> Candidates:
    # A guest's search runs over the guest's passages alone, so that not even a score tells of the rest.
    visible = set(index.in_scope(scope_key(query.scope))) if query.guest else None
    size = index.size() if visible is None else len(visible)
    replies = index.replies() if visible is None else sum(map(_is_reply, visible))
    total = size - replies + UNSEEN_PASSAGES
    files = _wanted_files(index, query)
    # Raw tool output holds some words of any message.
    logs = set() if query.searching or asks_what_was_done(query.message) else set(index.files_of(("task",)))

    def allowed(ids: list[int]) -> list[int]:
        ids = ids if visible is None else [found for found in ids if found in visible]
        ids = [found for found in ids if found >> PLACE_BITS not in logs] if logs else ids
        return ids if files is None else [found for found in ids if found >> PLACE_BITS in files]

    terms = []
    for word, share in (dict.fromkeys(subject.own, 1.0) | subject.hints).items():
        ids = allowed(index.holding(word, stems := subject.foreign.get(word, ())))
        loose = frozenset(ids).difference(index.holding(word)) if stems else frozenset()
        weight = _rarity(len(ids) - sum(map(_is_reply, ids)), total)
        terms.append(Term(word, share * weight, share * _rarity(len(ids), total + replies), ids, loose))

    dated = {file for period in subject.periods for file in index.files_between(*iso_days(period))}
    seeds = _best_seeds(index, query, terms, dated)
    if similarity:
        seeds += allowed(list(similarity.values))[:NEAREST]
    # What was said, and not what was replied, brings its neighbours.
    chosen = {seed + step * STEP for seed in seeds if not seed % STEP for step in range(-REACH, REACH + 1)}.union(seeds)
    standing = index.holding(STANDING)
    chosen.update(allowed(standing)[-PREFERENCES:])
    for period in subject.periods[:4]:
        chosen.update(_spread(allowed(index.dated(*iso_days(period))), DATED))
    planned = {found for day in subject.coming for found in planned_for(index, day)}
    passages = index.passages(allowed(list(chosen | planned)))
    passages += index.passages({passage.opening for passage in passages if passage.lead} - chosen - planned)
    terms = _with_late_holders(index, terms, passages)
    return Candidates(terms, sorted(passages), math.log(total) / 2, planned, set(standing), total + replies)


def _rarity(holders: int, total: int) -> float:
    # A word that memory lacks is not known to be rare: most words are missing from a young one.
    return math.log(total / ((holders or 1 + total / 200) + 0.5))


def _with_late_holders(index: Index, terms: list[Term], passages: list[Passage]) -> list[Term]:
    """A message opens with what it is about. Details, and whatever was pasted, come after."""
    messages = {passage.id: passage.text for passage in passages if passage.role == SAID}
    long = {key: text for key, text in messages.items() if len(text.partition(" | ")[0]) > OPENING_CHARS}
    if not long:
        return terms
    openings = {key: text[:OPENING_CHARS].rpartition(" ")[0] or text for key, text in long.items()}
    early = index.holding_among(openings, [term.word for term in terms])
    return [term._replace(late=frozenset(long.keys() - early[term.word] - term.loose)) for term in terms]


def every_match(index: Index, query: Query, subject: Subject) -> Counter[int]:
    """How many of the message's words each passage holds. With no words, all that its days hold."""
    counts = Counter(found for word in subject.own for found in index.holding(word, subject.foreign.get(word, ())))
    if query.within:
        dated = index.dated(*iso_days(query.within))
        counts = Counter({found: counts[found] for found in dated if found in counts or not subject.own})
    if query.guest:
        counts = Counter({found: counts[found] for found in index.in_scope(scope_key(query.scope)) if found in counts})
    if (files := _wanted_files(index, query)) is not None:
        counts = Counter({found: count for found, count in counts.items() if found >> PLACE_BITS in files})
    return counts


def iso_days(period: Period) -> tuple[str, str]:
    return period.first.isoformat(), period.last.isoformat()


def _wanted_files(index: Index, query: Query) -> set[int] | None:
    files = set(index.files_of(query.kinds)) if query.kinds else None
    if query.within:
        dated = set(index.files_between(*iso_days(query.within)))
        files = dated if files is None else files & dated
    return files


def _best_seeds(index: Index, query: Query, terms: list[Term], dated: set[int]) -> list[int]:
    """The passages with the most of the message. Ties go to the later id, which is mostly the newer."""
    sums: dict[int, float] = {}
    for term in sorted(terms, key=lambda term: len(term.ids)):
        raised = {shared: sums[shared] + term.weight for shared in filter(sums.__contains__, term.ids)}
        if len(term.ids) < COMMON or len(sums) < COMMON / 10:
            sums.update(dict.fromkeys(term.ids, term.weight))
        sums.update(raised)
    if len(sums) <= SEEDS:
        return list(sums)
    ranked = sorted(sorted(sums), key=sums.__getitem__)[::-1]
    seeds = [*islice(filterfalse(_is_reply, ranked), SEEDS), *islice(filter(_is_reply, ranked), REPLY_SEEDS)]
    # What ranking favours gets places of its own, or ten years of chatter would crowd it out.
    for files in (dated, set(index.files_of(CURATED))):
        if files:
            seeds += islice((found for found in ranked if found >> PLACE_BITS in files), SEEDS // 3)
    if query.scope and not query.guest:
        seeds += islice(filter(set(index.in_scope(scope_key(query.scope))).__contains__, ranked), SEEDS // 3)
    return seeds


def _spread(ids: list[int], count: int) -> list[int]:
    return ids[:: len(ids) // count + 1]


def planned_for(index: Index, day: date) -> list[int]:
    """The passages that name the day, by its date or from where they stood."""
    month, weekday = MONTHS[day.month - 1], WEEKDAYS[day.weekday()]
    phrases = [f"{day:%Y %m %d}", f"every {weekday}"]
    for number in (day.day, f"{day.day}{_ORDINAL_ENDINGS.get(day.day, 'th')}"):
        for name in {month, month[:3]}:
            phrases += [f"{number} {name}", f"{number} of {name}", f"{name} {number}"]
    found = {passage for phrase in phrases for passage in index.holding(phrase)[-LATEST:]}
    for word, reach in (("tomorrow", 1), (weekday, 7)):
        earlier = index.dated((day - timedelta(reach)).isoformat(), (day - timedelta(1)).isoformat())
        found.update(sorted(set(earlier).intersection(index.holding(word)))[-LATEST:])
    return sorted(found)
