"""Reminders, one file each. They are kept apart from heartbeat.md, where a line can allow tool calls."""

import re
from datetime import datetime
from pathlib import Path

from msgspec import field

from wolftools.automation.schedule.slots import LAST_YEAR, Schedule, instants, parse_schedule
from wolftools.base.control import parse_duration
from wolftools.base.errors import InputError, LimitError
from wolftools.base.files import read_json, write_json
from wolftools.base.names import encode_name, random_id
from wolftools.base.state import State, checked, plain
from wolftools.records.scope import Scope, check_scope, guest_session
from wolftools.workspace.paths import Workspace

PREFIX = "reminder-"
MAX_PER_SESSION = 100
MAX_TEXT = 4000


class Reminder(State):
    id: str
    text: str
    when: str  # An ISO time with its offset, or a schedule that repeats.
    set_at: float
    session: str
    task: bool = False  # Run the text as a job, and do not merely say it.
    scope: Scope = field(default_factory=dict)
    guest: bool = False
    outside: bool = False
    apart: bool = False  # The task starts from an empty history, and only its reply goes to the session.
    unasked: bool = False  # The model set the task with no approval, and so may remove it with none.
    project: str | None = None  # These two are as in `Terms`.
    until: str | None = None
    watch: str = ""  # The task runs only when this has changed: a URL, a whole path, or `$ COMMAND`.
    folder: str = ""  # Where that command runs.

    def schedule(self) -> Schedule:
        try:
            moment = datetime.fromisoformat(self.when)
        except ValueError:
            return parse_schedule(self.when)
        return Schedule(f"Once ({moment:%Y-%m-%d %H:%M})", once=moment)


def new_reminder(
    workspace: Workspace, when: str, text: str, now: datetime, session: str, scope: Scope, **marks: bool
) -> Reminder:
    """Not yet stored. `marks` are its flags. A guest's returns to the guests' session of its scope."""
    scope = check_scope(scope)
    if marks.get("guest"):
        session = guest_session(scope)
    id, due = PREFIX + random_id()[:8], resolve_when(workspace, when, now)
    return Reminder(
        id, text, due, now.timestamp(), session, scope=scope, project=None, until=None, watch="", folder="", **marks
    )


def resolve_when(workspace: Workspace, written: str, now: datetime) -> str:
    """`in 20m`, `16:00`, `friday 09:00`, an ISO time or a heading's schedule, as a reminder stores it."""
    text, zone = " ".join(written.split()), workspace.timezone
    moment: float | None
    if text.lower().startswith("in "):
        moment = now.timestamp() + parse_duration(text[3:])
    elif re.fullmatch(r"\d\d?:\d\d", text):
        moment = parse_schedule(f"Daily ({text})").next_after(now.timestamp(), zone)
    elif re.match(r"\d{4}-\d\d-\d\d[T ]\d", text):
        moment = workspace.now(text).timestamp()
    elif "(" in text:
        schedule = parse_schedule(text)
        if not schedule.once:
            return schedule.text
        moment = schedule.next_after(now.timestamp(), zone)
    else:
        moment = instants(_day_and_time(workspace, text, now), zone)[0]
    if moment is None or not now.timestamp() < moment < datetime(LAST_YEAR, 1, 1).timestamp():
        raise InputError(f"{text!r} has passed or is too far off, as it is now {now:%Y-%m-%d %H:%M}; give another time")
    return datetime.fromtimestamp(round(moment), zone).astimezone(zone).isoformat()


def _day_and_time(workspace: Workspace, text: str, now: datetime) -> datetime:
    """As a to-do's due day is read."""
    from wolftools.memory.edit.todos import resolve_due  # It brings all of memory's editing.

    try:
        due = resolve_due(workspace, text, now.astimezone(workspace.timezone))
    except InputError:
        due = ""
    if not due:
        forms = "in 20m, 16:00, friday 09:00, 2027-02-03T16:00 or Daily (08:00)"
        raise InputError(f"{text[:80]!r} is not a time; write it like {forms}")
    if " " not in due:
        raise InputError(f'{text!r} needs a time of day too, as in "{text} 09:00"')
    return datetime.fromisoformat(due)


def check_reminder(workspace: Workspace, reminder: Reminder) -> None:
    encode_name(reminder.session)
    if "\0" in reminder.text:
        raise InputError("a reminder must be plain text, without a NUL")
    if not reminder.text.strip() or len(reminder.text) > MAX_TEXT:
        raise InputError(f"a reminder needs 1 to {MAX_TEXT} characters of text")
    others, _ = load_reminders(workspace)
    if sum(other.session == reminder.session for other in others) >= MAX_PER_SESSION:
        raise LimitError(f"a conversation may have {MAX_PER_SESSION} reminders at most; cancel one first")


def save_reminder(workspace: Workspace, reminder: Reminder) -> None:
    check_reminder(workspace, reminder)
    write_json(_path(workspace, reminder.id), workspace.secrets.redact(plain(reminder)))


def load_reminders(workspace: Workspace) -> tuple[list[Reminder], list[InputError]]:
    reminders, problems = [], []
    for path in sorted(workspace.reminders.glob(f"{PREFIX}*.json")):
        try:
            if data := read_json(path):  # Empty if it was cancelled just now.
                reminders.append(_with_valid_time(checked(data | {"id": path.stem}, Reminder, path), path))
        except InputError as error:
            problems.append(error)
    return reminders, problems


def cancel_reminder(workspace: Workspace, reminder_id: str) -> Reminder:
    for reminder in load_reminders(workspace)[0]:
        if reminder.id == reminder_id:
            delete_reminder(workspace, reminder)
            return reminder
    raise InputError(f"there is no reminder {reminder_id[:80]!r}; wolf-cron list shows their ids")


def delete_reminder(workspace: Workspace, reminder: Reminder) -> None:
    _path(workspace, reminder.id).unlink(missing_ok=True)
    seen_file(workspace, reminder.id).unlink(missing_ok=True)


def seen_file(workspace: Workspace, reminder_id: str) -> Path:
    """What a watcher saw at its last look."""
    return workspace.store / "watched" / f"{reminder_id}.json"


def _with_valid_time(reminder: Reminder, path: Path) -> Reminder:
    try:
        reminder.schedule()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return reminder


def _path(workspace: Workspace, reminder_id: str) -> Path:
    return workspace.reminders / f"{reminder_id}.json"
