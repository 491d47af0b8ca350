"""Choosing the memories that matter to a message."""

from dataclasses import dataclass, field
from datetime import datetime

from wolftools.memory.index import with_index
from wolftools.memory.semantic import Embedder
from wolftools.memory.words import terms
from wolftools.workspace.paths import Workspace
from wolftools.workspace.scope import Scope, scope_key
from wolftools.workspace.text import estimate_tokens


@dataclass(frozen=True)
class Query:
    message: str
    now: datetime
    scope: Scope = field(default_factory=dict)
    guest: bool = False
    budget: int = 2000
    threshold: float = 0.4
    earlier: tuple[str, ...] = ()
    held_turns: frozenset[str] = frozenset()
    held_text: str = ""
    explain: bool = False


@dataclass(frozen=True)
class Fragment:
    text: str
    source: str
    line: int
    score: float
    date: str | None = None
    outside: bool = False
    reason: str = ""


@dataclass(frozen=True)
class Recall:
    fragments: list[Fragment]
    left_out: list[Fragment]


def recall(workspace: Workspace, query: Query, embed: Embedder | None = None) -> Recall:
    hits = with_index(workspace, lambda index: index.best_matches(terms(query.message), 200))
    result, room = Recall([], []), query.budget
    for passage, score in hits:
        if (
            query.guest and (not passage.scope or passage.scope != scope_key(query.scope))
        ) or passage.turn in query.held_turns:
            continue
        score = score / hits[0][1] if hits[0][1] > 0 else 1.0
        room -= estimate_tokens(passage.text) + 3
        fragment = Fragment(
            passage.text, passage.source, passage.line, score, passage.date, bool(passage.outside), "BM25"
        )
        (result.fragments if score >= query.threshold and room >= 0 else result.left_out).append(fragment)
    return result
