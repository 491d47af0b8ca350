"""Changes that are not a file's, such as one on a server. The tool that makes one names the way to take it back."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pkgutil import resolve_name
from typing import Any, NamedTuple

from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json
from wolftools.base.names import random_id
from wolftools.base.paths import real
from wolftools.base.text import one_line
from wolftools.records.pipe import new_record
from wolftools.tools.checkpoints.store import Store, TurnEntry, opened
from wolftools.tools.run.call import ToolError, current_call
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import project_of

DESCRIPTION_CHARACTERS = 300
TAKEN_BACK = "took back: "


@dataclass
class Action:
    """One change, with the thing's state before and after it as JSON values."""

    description: str
    before: Any
    after: Any
    skipped: str = ""  # Why it could not be taken back. The function that reverts it sets this.


class _Row(NamedTuple):
    id: int
    revert: str
    undoes: int | None
    action: Action


@contextmanager
def undoable(revert: str, actions: list[Action]) -> Iterator[None]:
    """Record the actions as the turn's, before the body makes them. `revert` names a function, as MODULE:NAME.

    A ToolError from the body says that nothing was changed. After any other failure the record stays.
    """
    resolve_name(revert)  # A wrong name must fail now, not at the undo.
    call = current_call()
    workspace = Workspace(call.workspace)
    call.turn_id = call.turn_id or f"call-{random_id()}"
    turn = TurnEntry(call.turn_id, call.session, str(project_of(workspace, call.cwd) or real(call.cwd)))
    with opened(workspace) as store:
        ids = [_insert(store, turn, revert, action) for action in actions]
        store.record(turn, [])
    try:
        yield
    except ToolError:
        with opened(workspace) as store:
            for id in ids:
                store.sql("DELETE FROM actions WHERE id = ?", [id])
            store.record(turn, [])
        raise
    with opened(workspace) as store:  # The body may have learned how a server stored it.
        for id, action in zip(ids, actions, strict=True):
            store.sql("UPDATE actions SET after = ? WHERE id = ?", [json.dumps(action.after), id])


def latest_actions(workspace: Workspace, revert: str, count: int) -> list[Action]:
    """Of every turn and undo, the latest first."""
    query = "SELECT description, before, after FROM actions WHERE revert = ? ORDER BY id DESC LIMIT ?"
    with opened(workspace) as store:
        rows = store.sql(query, [revert, count])
        return [Action(description, json.loads(before), json.loads(after)) for description, before, after in rows]


def descriptions(store: Store, turn_id: str) -> list[str]:
    return [text for (text,) in store.sql("SELECT description FROM actions WHERE turn = ? ORDER BY id", [turn_id])]


def action_records(store: Store, turn: TurnEntry) -> list[Json]:
    return [_record(turn, description) for description in descriptions(store, turn.id)]


def revert_actions(store: Store, turn_id: str, undo: TurnEntry) -> list[Json]:
    """Take them back, the latest first, as actions of `undo`. Returns records of those that were skipped."""
    done = {row.undoes for row in _rows(store, undo.id)}
    remaining = [row for row in reversed(_rows(store, turn_id)) if row.id not in done]
    skipped = []
    for revert, group in groupby(remaining, key=lambda row: row.revert):
        rows = list(group)
        try:
            function = resolve_name(revert)
        except (ImportError, AttributeError):
            raise WolfError(f"the undo needs {revert}, which is gone", fix="install its add-on again") from None
        function(store.workspace, [row.action for row in rows])
        for id, _, _, action in rows:
            if action.skipped:
                skipped.append(_record(undo, action.description, action.skipped))
            else:
                _insert(store, undo, revert, _opposite(action), undoes=id)
        store.record(undo._replace(finished=False), [])
        store.commit()
    return skipped


def _opposite(action: Action) -> Action:
    text = action.description
    text = text.removeprefix(TAKEN_BACK) if text.startswith(TAKEN_BACK) else TAKEN_BACK + text
    return Action(text, before=action.after, after=action.before)


def _insert(store: Store, turn: TurnEntry, revert: str, action: Action, undoes: int | None = None) -> int | None:
    description = one_line(store.workspace.secrets.redact(action.description), DESCRIPTION_CHARACTERS)
    row = [turn.id, revert, undoes, description, json.dumps(action.before), json.dumps(action.after)]
    return store.sql("INSERT INTO actions VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid


def _rows(store: Store, turn_id: str) -> list[_Row]:
    query = "SELECT id, revert, undoes, description, before, after FROM actions WHERE turn = ? ORDER BY id"
    return [
        _Row(id, revert, undoes, Action(description, json.loads(before), json.loads(after)))
        for id, revert, undoes, description, before, after in store.sql(query, [turn_id])
    ]


def _record(turn: TurnEntry, description: str, reason: str | None = None) -> Json:
    status, diff = ("skipped", "") if reason else ("modified", f"{description}\n")
    fields = {"path": "", "name": description, "status": status, "reason": reason, "diff": diff}
    return new_record("file_change", turn_id=turn.id, undoes=turn.undoes, **fields)
