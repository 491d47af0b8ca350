"""The `todo` capability: the owner's open items."""

import os
from datetime import datetime

from wolftools.api import ToolError, current_call
from wolftools.memory.edit.todos import add_todo, finish_todos
from wolftools.memory.formats.todo_file import SOMEONE, Item, read_items
from wolftools.workspace.paths import Workspace

__all__ = ["todo_add", "todo_done", "todo_list"]


def todo_add(text: str, due: str = "", waiting: str | bool = "") -> str:
    call, workspace = current_call(), _workspace()
    who = SOMEONE if waiting is True else waiting or ""
    item = add_todo(workspace, text, due=due, waiting=who, now=_now(workspace), source=_source(), outside=call.tainted)
    return f"Added {item.id}" + (f", due {item.due}." if item.due else ".")


def todo_done(id: str) -> str:
    workspace = _workspace()
    (item,) = finish_todos(workspace, [id], now=_now(workspace), source=_source())
    if not item.outside:
        return f"Closed {item.id}: {item.words}"
    if not current_call().tainted:
        return f"Closed {item.id}. Its words are from outside, and are left out."
    current_call().mark_outside()
    return f"Closed {item.id}: {item.words} (from outside)"


def todo_list() -> str:
    workspace = _workspace()
    now = _now(workspace)
    return "\n".join(_describe(item, now) for item in read_items(workspace)) or "Nothing is open."


def _describe(item: Item, now: datetime) -> str:
    if not item.outside:
        return item.describe(now)
    current_call().mark_outside()
    return f"{item.describe(now)} (from outside)"


def _workspace() -> Workspace:
    if current_call().guest:
        raise ToolError("this is for the owner only", denied=True)
    return Workspace(current_call().workspace)


def _source() -> str:
    return current_call().turn_id or "tool"


def _now(workspace: Workspace) -> datetime:
    return workspace.now(os.environ.get("WOLF_NOW") or None)
