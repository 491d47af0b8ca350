"""Everything that is scheduled (heartbeat.md, nightly consolidation and reminders), as entries and as records."""

from collections import Counter
from datetime import datetime
from math import inf

from wolftools.automation.jobs.runs import current_run, job_of
from wolftools.automation.jobs.terms import slug
from wolftools.automation.outbox import check_destination
from wolftools.automation.schedule.claims import (
    Progress,
    SlotResult,
    editing_claims,
    next_slot,
    progress_of,
    read_claims,
    running_lock,
)
from wolftools.automation.schedule.heartbeat import Entry, parse_heartbeat, switched_off
from wolftools.automation.schedule.ownership import schedule_elsewhere
from wolftools.automation.schedule.reminders import Reminder, delete_reminder, load_reminders
from wolftools.automation.schedule.slots import parse_schedule
from wolftools.base.conflicts import resolved
from wolftools.base.editing import update_file
from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import read_json, read_text
from wolftools.base.jsontext import Json
from wolftools.base.locks import is_held
from wolftools.base.settings import Settings
from wolftools.base.text import one_line
from wolftools.records.pipe import new_record
from wolftools.tools.approvals import list_pending
from wolftools.workspace.paths import Workspace

CONSOLIDATION = "wolf-consolidate"
CONSOLIDATION_HOUR = 3


def load_entries(workspace: Workspace) -> tuple[list[Entry], list[WolfError]]:
    """The entries, and what could not be read."""
    entries: list[Entry] = []
    problems: list[WolfError] = []
    try:
        entries, unreadable = parse_heartbeat(
            resolved(read_text(workspace.heartbeat), workspace.heartbeat), workspace.heartbeat
        )
        problems += unreadable
        entries = [entry for entry in entries if _is_usable(workspace, entry, problems)]
        if not any(CONSOLIDATION in (entry.command or "") or entry.id == CONSOLIDATION for entry in entries):
            entries += _consolidation(workspace)
    except WolfError as error:
        problems.append(error)
    reminders, unreadable = load_reminders(workspace)
    return entries + [reminder_entry(reminder) for reminder in reminders], problems + unreadable


def reminder_entry(reminder: Reminder) -> Entry:
    return Entry(reminder.id, one_line(reminder.text, 60), reminder.schedule(), prompt=reminder.text, reminder=reminder)


def find_entry(workspace: Workspace, name: str) -> Entry:
    """By id, name or heading, or by Wolffish's positional id, such as `daily-2`."""
    entries, problems = load_entries(workspace)
    positional, kinds = {}, Counter[str]()
    for entry in filter(lambda entry: entry.line, entries):
        kind = slug(entry.schedule.text).partition("-")[0]
        kinds[kind] += 1
        positional[kind if kinds[kind] == 1 else f"{kind}-{kinds[kind]}"] = entry
    known = positional | {slug(entry.name): entry for entry in reversed(entries)}
    known |= {entry.id: entry for entry in entries}
    if found := known.get(name) or known.get(slug(name)):
        return found
    hint = "".join(f"\n{problem}" for problem in problems)
    raise InputError(f"nothing called {name[:80]!r} is scheduled; wolf-cron list shows what is{hint}")


def removable_entry(workspace: Workspace, name: str) -> Entry:
    entry = find_entry(workspace, name)
    if not (entry.reminder or entry.line):
        raise InputError(f"{entry.id} is built in; turn it off with: wolf-config set consolidation.enabled false")
    return entry


def remove_entry(workspace: Workspace, entry: Entry) -> None:
    if entry.reminder:
        delete_reminder(workspace, entry.reminder)
    else:
        update_file(workspace.heartbeat, lambda text: switched_off(text, entry.id, workspace.heartbeat))


def _is_usable(workspace: Workspace, entry: Entry, problems: list[WolfError]) -> bool:
    """A result with nowhere to go is found out before the model is paid for it."""
    try:
        if entry.to:
            check_destination(workspace, entry.to)
    except InputError as error:
        problems.append(InputError(f"{workspace.heartbeat}: line {entry.line}: to: {error}"))
        return False
    return True


def _consolidation(workspace: Workspace) -> list[Entry]:
    config = workspace.config
    if not (config.compaction.enabled if config.consolidation.enabled is None else config.consolidation.enabled):
        return []
    wolffish = Settings(read_json(workspace.wolffish_config_file), workspace.wolffish_config_file)
    hour = int(wolffish.number("compaction.dailyHour", CONSOLIDATION_HOUR, most=23))
    cron = config.compaction.schedule
    written = config.consolidation.schedule or (f"Cron ({cron})" if cron else f"Nightly ({hour:02}:00)")
    try:
        schedule = parse_schedule(written)
    except InputError:
        raise config.raw.invalid("consolidation.schedule", 'a schedule such as "Nightly (03:00)"', written) from None
    command = f'{CONSOLIDATION} ${{WOLF_NOW:+--now "$WOLF_NOW"}} >/dev/null'
    return [Entry(CONSOLIDATION, "Consolidation", schedule, command=command)]


def coming_heartbeats(workspace: Workspace, now: datetime | None = None) -> tuple[list[Json], list[WolfError]]:
    """A `schedule` record for each entry, soonest first, and what could not be read."""
    moment = (now or workspace.now()).timestamp()
    entries, problems = load_entries(workspace)
    claims = read_claims(workspace)  # A copy: listing claims nothing.
    timed, elsewhere = [], schedule_elsewhere(workspace)
    for entry in entries:
        progress = progress_of(entry, claims, moment, moment)
        if elsewhere and not entry.reminder:
            timed.append((inf, _record(workspace, entry, progress, None) | {"status": "elsewhere"}))
        else:
            slot = next_slot(entry, progress, workspace.timezone)
            timed.append((slot or inf, _record(workspace, entry, progress, slot)))
    return [record for _, record in sorted(timed, key=lambda pair: pair[0])], problems


def entry_record(workspace: Workspace, entry: Entry, now: datetime) -> Json:
    """The `schedule` record of one entry, which need not be stored."""
    progress = progress_of(entry, read_claims(workspace), now.timestamp(), now.timestamp())
    return _record(workspace, entry, progress, next_slot(entry, progress, workspace.timezone))


def result_record(entry: Entry, result: SlotResult) -> Json:
    fields = {"status": result.status, "text": result.text, "run_id": result.run_id}
    return new_record("heartbeat", id=entry.id, name=entry.name, **fields)


def _record(workspace: Workspace, entry: Entry, progress: Progress, slot: float | None) -> Json:
    record = new_record(
        "schedule",
        id=entry.id,
        name=entry.name,
        kind="command" if entry.command else "prompt",
        schedule=entry.schedule.text,
        next=_iso(workspace, slot),
        last=_iso(workspace, progress.running.time if progress.running else progress.last_run),
        status=_status(workspace, entry, progress),
        result=progress.last.text if progress.last and not progress.running else None,
        text=entry.command or entry.prompt,
        line=entry.line,
        session=entry.terms.session,
    )
    if reminder := entry.reminder:
        record |= {"session": reminder.session, "guest": reminder.guest, "outside": reminder.outside or reminder.guest}
        record |= {"kind": "reminder", "task": reminder.task, "unasked": reminder.unasked}
        if reminder.watch:
            record["watch"] = reminder.watch
    return workspace.secrets.redact(record)


def _status(workspace: Workspace, entry: Entry, progress: Progress) -> str | None:
    if progress.running:
        with editing_claims(workspace) as claims:
            if is_held(running_lock(workspace, entry.id)):
                return "running"
            progress = claims.get(entry.id, progress)
    if progress.running or progress.queued:
        return "interrupted" if progress.running else "queued"
    return _as_it_stands(workspace, entry, progress.last) if progress.last else None


def _as_it_stands(workspace: Workspace, entry: Entry, last: SlotResult) -> str:
    """An approval can outlast later slots, and can be settled between two."""
    if last.status not in ("pending", "succeeded", "skipped"):
        return last.status
    if any(job_of(workspace, waiting.caller) == entry.id for waiting in list_pending(workspace)):
        return "pending"
    if last.status != "pending":
        return last.status
    try:
        status = current_run(workspace, last.run_id or "").status
    except InputError:  # A run that succeeds with nothing to say is not kept.
        return "succeeded"
    return "unanswered" if status == "pending" else status


def _iso(workspace: Workspace, moment: float | None) -> str | None:
    if moment is None:
        return None
    return datetime.fromtimestamp(moment).astimezone(workspace.timezone).isoformat(timespec="seconds")
