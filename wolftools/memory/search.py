"""Searching on purpose, from a tool, a command or the web page. It is recall, with a lower bar."""

from datetime import date

from wolftools.memory.dates import Period
from wolftools.memory.recall import Fragment, Query, recall
from wolftools.memory.similarity import Embedder
from wolftools.workspace.paths import Workspace
from wolftools.workspace.scope import Scope

THRESHOLD = 0.1
TOKENS_PER_RESULT = 300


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
    query = Query(
        text,
        workspace.now(),
        scope or {},
        guest,
        budget=limit * TOKENS_PER_RESULT,
        threshold=THRESHOLD,
        kinds=kinds,
        within=Period(after or date.min, before or date.max) if after or before else None,
    )
    return recall(workspace, query, embed).fragments[:limit]
