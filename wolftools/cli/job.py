"""wolf-job"""

import os
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from wolftools.automation.delivery import flush
from wolftools.automation.jobs.branch import trusted_repository
from wolftools.automation.jobs.cancel import cancel_for_owner, stop_on_signals
from wolftools.automation.jobs.repository import describe_workspace
from wolftools.automation.jobs.runs import Run, create_run, describe_cost, find_run, list_runs, run_record
from wolftools.automation.jobs.terms import DEFAULT_SECONDS, Terms, parse_budget, slug
from wolftools.automation.outbox import check_destination
from wolftools.base.control import parse_duration
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json
from wolftools.base.paths import real
from wolftools.base.text import one_line
from wolftools.cli.common import chosen_workspace, complain, group, show, wants_json
from wolftools.cli.stages import read_input
from wolftools.records.pipe import exit_status
from wolftools.tools.caller import terminal_ask
from wolftools.tools.gate.rules import check_rule
from wolftools.workspace.launch import start_in_background
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import project_of, repository_of
from wolftools.workspace.queue import current_cause

background_option = click.option("-b", "--background", is_flag=True, help="Start it and return at once.")


@group("wolf-job")
def main() -> None:
    """Have the agent work on a task in a git repository of its own.

    \b
    Examples:
      wolf-job run --name quotes "compare the roof quotes and write report.md"
      wolf-job run -b --in ~/code/kiln --until 'make test' "get the tests to pass"
      wolf-job workspace quotes
    """


@main.command()
@click.argument("task", nargs=-1)
@click.option("--name", metavar="JOB", help="The job that this is a run of. Its runs recall each other.")
@click.option("--in", "folder", metavar="DIR", help="Work on a copy of this trusted repository, and leave a branch.")
@click.option("--empty", is_flag=True, help="Work in an empty folder, even when started in a trusted project.")
@click.option("--until", metavar="COMMAND", help="Go on until this succeeds. Only then has the run succeeded.")
@click.option("--parent", metavar="RUN", help="Nest under this run, with its budget and permissions.")
@click.option("--model", metavar="M", help="Use this model.")
@click.option("--allow", multiple=True, metavar="RULE", help="Allow matching calls without approval.")
@click.option("--budget", metavar="AMOUNT", help="The most it may spend, as in 50k or '$0.25'.")
@click.option("--timeout", metavar="TIME", help="The longest it may take, as in 30m.")
@click.option("--to", metavar="DESTINATION", help="Send the result there, as wolf-send would.")
@click.option("--outside", is_flag=True, help="Treat TASK as having come from outside.")
@click.option("-n", "--no-stdin", is_flag=True, help="Ignore standard input.")
@background_option
def run(task: tuple[str, ...], no_stdin: bool, background: bool, **flags: Any) -> None:
    """Run TASK, or the text on standard input. With both, the input is attached."""

    workspace = chosen_workspace()
    terms = _placed(workspace, _terms(flags), flags)
    wants_json()  # Refuses a clash of flags before anything is spent.
    report_to = flags["to"] and check_destination(workspace, flags["to"])
    if terms.project or (terms.until and background):
        report_to = report_to or "owner"
    request = next(read_input(task, ignore=no_stdin, raw=True, lines=False)).given
    assert isinstance(request, dict)  # Raw input is never a broken record.
    made = create_run(
        workspace,
        request["message"],
        terms,
        name=flags["name"],
        parent=flags["parent"],
        attachments=request["attachments"],
        report_to=report_to,
    )
    _start(workspace, made, background)


@main.command()
@click.argument("job_or_run")
@click.option("--budget", metavar="AMOUNT", help="A new limit on all that the run spends.")
@background_option
def resume(job_or_run: str, budget: str | None, background: bool) -> None:
    """Carry on a run that crashed, failed or was cancelled. No finished step is repeated."""
    from wolftools.automation.jobs.execute import requeue

    workspace = chosen_workspace()
    _start(workspace, requeue(workspace, find_run(workspace, job_or_run).run_id, budget=budget), background)


@main.command(hidden=True)
@click.argument("run_id")
@click.option("--restart", "has_died", is_flag=True)
def work(run_id: str, has_died: bool) -> None:
    """Carry out a run that was queued for the background, or whose process has died."""
    from wolftools.automation.jobs.execute import restart

    workspace = chosen_workspace()
    if not has_died or restart(workspace, run_id):
        _start(workspace, find_run(workspace, run_id), background=False, unattended=True)


@main.command(hidden=True)
@click.argument("group")
def wake(group: str) -> None:
    """Carry a conversation on, if all of this work that it waits for has ended."""
    from wolftools.automation.jobs import waking

    workspace = chosen_workspace()
    waking.wake(workspace, group, stop_on_signals())
    flush(workspace, when_due=True)


@main.command()
@click.argument("job_or_run")
def cancel(job_or_run: str) -> None:
    """Stop a run and its subjobs. What they have made is committed."""

    workspace = chosen_workspace()
    record = run_record(workspace, cancel_for_owner(workspace, job_or_run))
    kept = f"\nWhat it had done is on the branch {record['branch']}" if record["branch"] else ""
    show(record, _line(record) + kept)


@main.command("list")
@click.option("--name", metavar="JOB", help="Show only this job's runs.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Show only the newest N.")
def list_(name: str | None, limit: int | None) -> None:
    """List runs, newest first, each followed by its subjobs."""
    for record in list_runs(chosen_workspace(), job=name, limit=limit):
        show(record, _line(record))


@main.command("workspace")
@click.argument("job_or_run", required=False)
def workspace_(job_or_run: str | None) -> None:
    """Show the path, git status and recent commits of a run; by default, the latest."""

    record = describe_workspace(chosen_workspace(), job_or_run)
    changes = record["git_status"] or ["nothing to commit"]
    show(record, "\n".join([record["path"], _line(record).strip(), "", *changes, "", *record["commits"]]))


def _terms(flags: dict[str, Any]) -> Terms:

    tokens, cost = (None, None) if flags["budget"] is None else parse_budget(flags["budget"])
    return Terms(
        model=flags["model"],
        allow=[check_rule(rule).text for rule in flags["allow"]],
        budget_tokens=tokens,
        budget_cost=cost,
        seconds=DEFAULT_SECONDS if flags["timeout"] is None else parse_duration(flags["timeout"]),
        outside=flags["outside"] or current_cause().outside,
        until=flags["until"],
    )


def _placed(workspace: Workspace, terms: Terms, flags: dict[str, Any]) -> Terms:
    """A job that is started in a trusted project is about that project, unless it is told otherwise."""
    folder = flags["folder"]
    if folder is not None and flags["empty"]:
        raise InputError("--in and --empty contradict each other; give one")
    if folder is None:
        project = None if flags["empty"] or flags["parent"] else project_of(workspace, Path(os.curdir))
        if not project:
            return terms
        repository = repository_of(Path(os.curdir))
        if not (repository and project_of(workspace, repository)):
            complain(f"{project} is no trusted git repository, so the job may read it, but works in an empty folder")
            return replace(terms, reads=str(project))
        complain(f"working on a copy of {repository}; --empty gives the job an empty folder instead")
        folder = os.curdir
    place = real(os.path.expanduser(folder))
    trusted_repository(workspace, place)
    return replace(terms, project=str(place))


def _start(workspace: Workspace, queued: Run, background: bool, *, unattended: bool = False) -> None:
    if background:
        start_in_background(workspace, "wolf-job", "work", queued.run_id)
        record = run_record(workspace, queued)
        show(record, _line(record))
        return
    from wolftools.automation.jobs.execute import execute_run

    ended = execute_run(workspace, queued.run_id, stop=stop_on_signals(), ask=terminal_ask(), unattended=unattended)
    if ended.report_to:
        flush(workspace, when_due=unattended)
    record = run_record(workspace, ended)
    where = record["path"] if record["kept"] else "it made and said nothing, so no folder is kept"
    show(record, f"{ended.report or ended.summary}\n\n{ended.status}: {where}".lstrip())
    if ended.reason:
        complain(f"run {ended.run_id}: {ended.status}: {ended.reason}")
    click.get_current_context().exit(exit_status(ended.status))


def _line(record: Json) -> str:
    when = record["created"][:16].replace("T", " ")
    line = f"{'  ' * record['depth']}{record['run_id']}  {when}  {record['status']:<11} {one_line(record['job_id'])}"
    if record["job_id"] != slug(record["task"]):  # As of a subjob or a task, whose name does not say what it does.
        line += f": {one_line(record['task'], 60)}"
    if record["tokens"]:
        line += f"  ({describe_cost(record['tokens'], record['cost'])})"
    plan = [] if record["status"] == "succeeded" else record["plan"]
    return "\n".join([line, *(f"{'  ' * record['depth']}    {step}" for step in plan)])
