"""The subcommands of wolf-cron."""

import time

import click

from wolftools.automation.delivery import flush
from wolftools.automation.jobs.cancel import see_to_dead_runs, stop_on_signals
from wolftools.automation.jobs.waking import start_waking
from wolftools.automation.schedule.claims import SlotResult, gist
from wolftools.automation.schedule.entries import (
    coming_heartbeats,
    entry_record,
    find_entry,
    reminder_entry,
    removable_entry,
    remove_entry,
    result_record,
)
from wolftools.automation.schedule.idle import is_idle
from wolftools.automation.schedule.ownership import schedule_elsewhere
from wolftools.automation.schedule.reminders import (
    cancel_reminder,
    check_reminder,
    new_reminder,
    save_reminder,
)
from wolftools.automation.schedule.tick import INTERRUPTED, claim_due, run_workers
from wolftools.automation.schedule.worker import work_now, work_queued
from wolftools.base.jsontext import Json
from wolftools.cli.common import chosen_workspace, complain, group, show, wants_json
from wolftools.records.pipe import error_record, exit_status
from wolftools.records.scope import parse_pairs
from wolftools.service.timers import delivery_warnings
from wolftools.workspace.bindings import has_work
from wolftools.workspace.launch import start_dispatcher, start_in_background
from wolftools.workspace.paths import Workspace

now_option = click.option("--now", metavar="TIME", help="Act as if it were this time, as in 2026-03-10T08:00.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the entry and its next run, and change nothing.")


@group("wolf-cron")
def main() -> None:
    """Run what is due in heartbeat.md, and keep reminders.

    \b
    Examples:
      wolf-cron list
      wolf-cron run morning-briefing
      wolf-cron remind "in 20m" "take the bread out"
    """


@main.command("list")
@click.option("--reminders", is_flag=True, help="Show only the reminders.")
@now_option
def list_(reminders: bool, now: str | None) -> None:
    """Show each schedule and reminder, with its next and last run."""
    workspace = chosen_workspace()
    records, problems = coming_heartbeats(workspace, workspace.now(now))
    if reminders:
        records, problems = [record for record in records if record["kind"] == "reminder"], []
    width = max((len(record["id"]) for record in records), default=0)
    for record in records:
        show(record, _schedule_line(record, width))
    if not reminders and (elsewhere := schedule_elsewhere(workspace)):
        complain(str(elsewhere))
    for problem in problems:
        show(error_record("wolf-cron", problem, {}), "")
        complain(str(problem))
    click.get_current_context().exit(max((problem.status for problem in problems), default=0))


@main.command()
@now_option
@click.option("--wait", is_flag=True, help="Wait for the jobs to end, and show how each did.")
def tick(now: str | None, wait: bool) -> None:
    """Start whatever is due. A timer or a crontab line runs this every minute."""
    workspace = chosen_workspace()
    wants_json()  # Refuses a clash of flags before anything is claimed.
    try:
        if not is_idle(workspace, time.time() if now is None else workspace.now(now).timestamp()):
            _start_due(workspace, now, wait)
    finally:
        if has_work(workspace):
            clock = [] if now is None else [f"--now={workspace.now(now).timestamp()}"]
            if wait:
                start_dispatcher(workspace, *clock).wait()
            else:
                start_in_background(workspace, "wolf-flow", "dispatch", "--when-due", *clock)


@main.command()
@click.argument("name")
@now_option
def run(name: str, now: str | None) -> None:
    """Run one entry now, here, as its schedule would."""
    workspace = chosen_workspace()
    entry = find_entry(workspace, name)
    result = work_now(workspace, entry, workspace.now(now), stop_on_signals(), moved_clock=now is not None)
    flush(workspace)
    if result:
        show(result_record(entry, result), result.text if result.status == "succeeded" else "")
        if result.status != "succeeded":
            complain(f"{entry.id}: {result.status}: {result.text}")
        click.get_current_context().exit(exit_status(result.status))


@main.command(hidden=True)
@click.argument("entry_id")
def work(entry_id: str) -> None:
    """Run the slot that a tick has claimed."""
    workspace = chosen_workspace()
    if result := work_queued(workspace, entry_id):
        complain(f"{entry_id}: {result.status}: {gist(result.text)}")
        flush(workspace, when_due=True)


@main.command()
@click.argument("when")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--task", is_flag=True, help="Have the agent carry TEXT out, and not merely say it.")
@click.option("--apart", is_flag=True, help="With --task, start from an empty history each time.")
@click.option("-s", "--session", default="main", metavar="NAME", help="Return to this conversation.")
@click.option("--scope", multiple=True, metavar="K=V", help="Fire with this scope.")
@click.option("--guest", is_flag=True, help="Fire with a guest's rights, in the guest's session.")
@click.option("--outside", is_flag=True, help="Treat TEXT as having come from outside.")
@click.option("--unasked", is_flag=True, help="With --task, let the agent remove it without approval.")
@dry_run_option
@now_option
def remind(
    when: str,
    words: tuple[str, ...],
    session: str,
    scope: tuple[str, ...],
    dry_run: bool,
    now: str | None,
    **marks: bool,
) -> None:
    """Set a reminder. WHEN is like "in 20m", 16:00, "friday 09:00", 2027-02-03T16:00 or "Daily (08:00)"."""

    workspace = chosen_workspace()
    moment = workspace.now(now)
    reminder = new_reminder(workspace, when, " ".join(words), moment, session, parse_pairs(scope), **marks)
    if dry_run:
        check_reminder(workspace, reminder)
    else:
        save_reminder(workspace, reminder)
    warnings = delivery_warnings(workspace)
    record = entry_record(workspace, reminder_entry(reminder), moment)
    show(record | {"warnings": warnings}, _schedule_line(record, 0))
    for warning in warnings:
        complain(warning)


@main.command()
@click.argument("reminder_id", metavar="ID")
def cancel(reminder_id: str) -> None:
    """Cancel a reminder."""
    entry = reminder_entry(cancel_reminder(chosen_workspace(), reminder_id))
    show(result_record(entry, SlotResult("cancelled", entry.prompt)), f"cancelled: {entry.name}")


@main.command()
@click.argument("name")
@dry_run_option
def remove(name: str, dry_run: bool) -> None:
    """Cancel a reminder, or turn an entry of heartbeat.md into a comment."""
    workspace = chosen_workspace()
    entry = removable_entry(workspace, name)
    record = entry_record(workspace, entry, workspace.now())
    if not dry_run:
        remove_entry(workspace, entry)
    show(record, _schedule_line(record, 0) if dry_run else f"removed: {entry.name}")


def _start_due(workspace: Workspace, now: str | None, wait: bool) -> None:
    from wolftools.automation.retention import clear_daily

    found = claim_due(workspace, workspace.now(now), moved_clock=now is not None)
    see_to_dead_runs(workspace)
    start_waking(workspace)
    for problem in found.problems:
        complain(str(problem))
    if wait:
        results = run_workers(workspace, found.waiting)
    else:
        for entry in found.waiting:
            start_in_background(workspace, "wolf-cron", "work", entry.id)
        results = [(entry, SlotResult("queued")) for entry in found.waiting]
    for entry, result in [*((entry, INTERRUPTED) for entry in found.interrupted), *results]:
        show(result_record(entry, result), f"{entry.id}: {result.status}  {gist(result.text)}".rstrip())
    clear_daily(workspace)


def _schedule_line(record: Json, width: int) -> str:
    coming, last = ((record[key] or "-")[:16].replace("T", " ") for key in ("next", "last"))
    about = record["name"] if record["kind"] == "reminder" else record["schedule"]
    return f"{record['id']:<{width}}  next {coming:<16}  last {last:<16} {record['status'] or '':<11}  {about}"
