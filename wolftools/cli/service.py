"""wolf-service"""

import shutil

import click

from wolftools.automation.jobs.cancel import stop_on_signals
from wolftools.automation.schedule import ownership
from wolftools.base.jsontext import Json
from wolftools.cli.common import chosen_workspace, complain, group, shared_option, show
from wolftools.records.pipe import new_record
from wolftools.service import systemd, timers
from wolftools.service.foreground import run_in_foreground
from wolftools.service.timers import Status, crontab_line, in_crontab, manager, service_status
from wolftools.service.variables import differences, plain_settings, save_shell_keys
from wolftools.warm.client import stop as stop_helper
from wolftools.workspace.paths import Workspace
from wolftools.workspace.setup import default_root, named_root


@group("wolf-service")
def main() -> None:
    """Keep the heartbeat, the queue and the integrations going while you are away.

    \b
    Example:
      wolf-service install && wolf-service status
    """


@main.command()
@click.option("--serve", is_flag=True, help="Keep wolf-serve running too.")
@click.option("--cron", is_flag=True, help="Print the crontab line, even where there is systemd or launchd.")
def install(serve: bool, cron: bool) -> None:
    """Install and start the systemd user units or launchd agents, or else print a crontab line."""
    workspace, chosen = chosen_workspace(), manager()
    ownership.take_over(workspace)
    if saved := save_shell_keys(workspace):
        complain(f"timers do not see this shell, so {', '.join(saved)} is now also in {workspace.secrets_file}")
    if not cron and (shutil.which("systemctl") or shutil.which("launchctl")):
        timers.write_units(workspace, serve=serve)
        if chosen.answers():
            chosen.enable_units(workspace)
            _name_differences(workspace, chosen.variables(workspace))
            _show_status(workspace, service_status(workspace))
            return
        complain(
            f"the units are written, but no {chosen.NAME} user manager answers; run this again from a login session"
        )
    _name_differences(workspace, set(plain_settings()))
    line = crontab_line(workspace)
    complain("to use cron, add this line with crontab -e; with no cron either, keep wolf-service run going")
    if serve:
        complain("cron does not start wolf-serve; run it yourself")
    show(_record(workspace, service_status(workspace)) | {"crontab": line}, line)


@main.command()
def status() -> None:
    """Show what keeps this workspace going. Exits 1 if nothing does, or a unit is unwell."""
    workspace = chosen_workspace()
    found = service_status(workspace)
    _show_status(workspace, found)
    click.get_current_context().exit(int(not found.driver or bool(found.unwell)))


@main.command()
def uninstall() -> None:
    """Stop and remove the units, even if the workspace has moved or gone. Its content is not touched."""
    workspace = Workspace(named_root(shared_option("workspace"), shared_option("agent")) or default_root())
    removed = [path.name for path in timers.remove_units(workspace)]
    ownership.release(workspace)
    stop_helper(workspace)  # It may have a unit of its own.
    for problem in timers.orphans():
        complain(str(problem))
    if not (removed or in_crontab(workspace)):
        workspace = chosen_workspace()  # Refuses a misspelt name.
    for folder in systemd.drop_ins(workspace):
        complain(f"your own changes in {folder} are kept; delete them if you no longer want them")
    if in_crontab(workspace):
        complain("your crontab still has a line for this workspace; delete it with crontab -e")
    show(
        _record(workspace, service_status(workspace)) | {"removed": removed},
        "\n".join(f"removed {name}" for name in removed) or "no units were installed",
    )


@main.command()
def run() -> None:
    """Do it all in the foreground, until interrupted."""
    workspace, stop = chosen_workspace(), stop_on_signals()
    complain(f"watching {workspace.root}; Ctrl-C ends it")
    run_in_foreground(workspace, stop)


def _name_differences(workspace: Workspace, given: set[str]) -> None:
    for problem in differences(workspace, given):
        complain(str(problem))


def _show_status(workspace: Workspace, found: Status) -> None:
    summary = f"kept going by: {found.driver or 'nothing; run wolf-service install'}"
    lines = [f"{unit.state:<10} {unit.name}" for unit in found.units]
    problems = [f"{unit.name} {unit.problem} (more in {unit.log})" for unit in found.unwell]
    show(_record(workspace, found), "\n".join([summary, *lines, *problems]))
    for problem in filter(None, [ownership.schedule_elsewhere(workspace), *timers.orphans()]):
        complain(str(problem))
    if found.driver == "systemd" and not systemd.is_lingering():
        complain("the units stop when you log out; keep them going with: loginctl enable-linger")


def _record(workspace: Workspace, found: Status) -> Json:
    units = [
        {"name": unit.name, "path": str(unit.path), "state": unit.state, "problem": unit.problem}
        for unit in found.units
    ]
    return new_record("service", workspace=str(workspace.root), driver=found.driver, units=units)
