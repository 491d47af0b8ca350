"""The `schedule` capability. A task is kept as a reminder, so that its words can never be read as a setting."""

import os

from wolftools.api import ToolError, current_call
from wolftools.automation.jobs.branch import trusted_repository
from wolftools.automation.schedule import watching
from wolftools.automation.schedule.entries import removable_entry, remove_entry
from wolftools.automation.schedule.reminders import Reminder, check_reminder
from wolftools.base.jsontext import Json
from wolftools.base.paths import real
from wolftools.base.text import one_line
from wolftools.plugins.reminders import (
    draft_reminder,
    entry_preview,
    preview_removal,
    reminder_record,
    removal_preconditions,
    set_reminder,
    visible_entries,
)
from wolftools.service.timers import delivery_warnings
from wolftools.workspace.paths import Workspace

__all__ = [
    "preview_removal",
    "preview_task",
    "removal_preconditions",
    "schedule_add",
    "schedule_list",
    "schedule_remove",
]

TEXT_CHARS = 300


def schedule_add(when: str, text: str, watch: str = "", until: str = "", **place: str) -> str:
    """`place` holds the argument `in`, which Python reserves."""
    workspace = Workspace(current_call().workspace)
    task = _draft_task(workspace, when, text, watch, until, place.get("in", ""))
    if task.watch:  # The first look is now, so that no change is missed and a watch that cannot work is refused.
        check_reminder(workspace, task)
        watching.remember_look(workspace, task, watching.look(workspace, task))
    return set_reminder(workspace, task)


def preview_task(when: str, text: str, watch: str = "", until: str = "", **place: str) -> Json:
    """The time is pinned: "in 2h" would otherwise count from the approval, which may come much later."""
    workspace = Workspace(current_call().workspace)
    task = _draft_task(workspace, when, text, watch, until, place.get("in", ""))
    check_reminder(workspace, task)
    pinned = {"when": task.when}
    if task.watch:
        watching.check_watch(workspace, task)
        pinned["watch"] = task.watch
    shown = entry_preview(reminder_record(workspace, task), delivery_warnings(workspace))
    if task.project:
        shown += f"\n\nOn a copy of: {task.project}"
    if task.until:
        shown += f"\n\nUntil this succeeds: {task.until}"
    return {"text": shown, "arguments": pinned}


def schedule_list() -> str:
    return "\n".join(map(_describe, visible_entries())) or "Nothing is scheduled."


def schedule_remove(id: str) -> str:
    if id not in [entry["id"] for entry in visible_entries()]:
        raise ToolError(f"nothing called {id[:80]!r} is scheduled; schedule_list shows the ids")
    workspace = Workspace(current_call().workspace)
    remove_entry(workspace, removable_entry(workspace, id))
    return f"Removed {id}."


def _draft_task(workspace: Workspace, when: str, text: str, watch: str, until: str, folder: str) -> Reminder:
    call = current_call()
    # In a tainted turn the gate takes nothing less than the owner's approval of these very words.
    outside = call.tainted and not call.approved
    task = draft_reminder(workspace, when, text, task=True, apart=True, unasked=not call.approved, outside=outside)
    if call.guest and (until or folder):
        raise ToolError("in and until are for the owner only", denied=True)
    if watch and (until or folder):
        raise ToolError("watch cannot go with in or until; have the watcher's task start the job")
    if watch:
        task.watch, task.folder = watching.resolve_watch(watch, call.cwd), str(call.cwd)
    task.until = until.strip() or None
    if folder:
        place = real(call.cwd / os.path.expanduser(folder))
        trusted_repository(workspace, place)
        task.project = str(place)
    return task


def _describe(entry: Json) -> str:
    last = f", last {entry['last']} {entry['status']}" if entry["last"] else ""
    if entry.get("watch") and not entry["outside"]:
        last += f", watching {one_line(entry['watch'], TEXT_CHARS)}"
    withheld = entry.get("outside") and not current_call().guest
    text = "(words from outside; reminder_list quotes them)" if withheld else one_line(entry["text"], TEXT_CHARS)
    return f"{entry['id']}: {entry['schedule']}, next {entry['next'] or 'none'}{last}: {text}"
