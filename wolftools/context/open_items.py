"""Open items join the prompt of a briefing, and of a message that asks for them."""

import re
from datetime import datetime

from wolftools.base.errors import WolfError, warn
from wolftools.base.text import clip, estimate_tokens
from wolftools.memory.formats.todo_file import read_items
from wolftools.records.stages import Fragment, Request
from wolftools.workspace.paths import Workspace

TOKENS = 500
ITEM_CHARS = 200

# Narrow, since a marked item taints the turn: a TODO in code, or an open file, is no such question.
_ASKS = re.compile(
    r"\b(?:to-?dos|to[- ]?do (?:list|items?)|open (?:items?|tasks?|loops)|still open|outstanding|overdue|awaited"
    r"|(?:what|anything)\b[^.?!\n]{0,30}\b(?:due|open(?= *[?.]| *$| today| this| for))|briefing|brief me"
    r"|(?:I|we)(?:['’]m| am| are| still)* (?:waiting|awaiting|owe|promised?)"
    r"|my (?:promises|plate|agenda|list|tasks|day|to-?do(?! app)|deadlines)|any deadlines"
    r"|what(?:['’]s| is| have I)(?: still)? (?:pending(?= *[?.]| *$)|(?:left|got) to do)"
    r"|said I(?: would|['’]d)|what (?:do|should|must) I (?:still )?(?:have to |need to )?do)\b",
    re.IGNORECASE,
)


def open_items(workspace: Workspace, request: Request, now: datetime, budget: int) -> list[Fragment]:
    is_briefing = "brief" in request.scope.get("job", "")
    if request.guest or not (is_briefing or _ASKS.search(request.message)):
        return []
    try:
        items = read_items(workspace)
    except WolfError as error:
        warn(str(error))  # One bad file must not stop the turn.
        return []
    fragments: list[Fragment] = []
    room = min(TOKENS, budget)
    for item in items:
        text = f"Open item {clip(workspace.secrets.redact(item.describe(now)), ITEM_CHARS)}"
        room -= estimate_tokens(text) + 2
        if room < 0:
            break
        fragments.append(_fragment(workspace, text, item.line, outside=item.outside))
    if fragments and len(fragments) < len(items):
        more = f"{len(items) - len(fragments)} more items are open; todo_list shows them."
        fragments.append(_fragment(workspace, more, 1, outside=False))
    return fragments


def _fragment(workspace: Workspace, text: str, line: int, *, outside: bool) -> Fragment:
    source = str(workspace.todo)
    return {
        "text": text,
        "source": source,
        "line": line,
        "score": 1,
        "date": None,
        "outside": outside,
        "reason": "open",
    }
