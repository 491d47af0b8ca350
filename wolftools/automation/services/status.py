"""What keeps a workspace's heartbeat going, if anything does."""

from dataclasses import dataclass

from wolftools.automation.services.crontab import in_crontab
from wolftools.automation.services.systemd import Unit, installed_units
from wolftools.workspace.bindings import enabled_integrations
from wolftools.workspace.locks import is_held
from wolftools.workspace.paths import Workspace


@dataclass(frozen=True)
class Status:
    driver: str | None  # "systemd", "cron" or "foreground".
    units: list[Unit]

    @property
    def unwell(self) -> list[Unit]:
        """Units that have failed, or that should be waiting for something and are not."""
        known = [unit for unit in self.units if unit.state != "unknown"]
        return [unit for unit in known if unit.state == "failed" or (unit.must_be_active and unit.state != "active")]


def service_status(workspace: Workspace) -> Status:
    units = installed_units(workspace)
    if any(unit.name.endswith(".timer") and unit.state == "active" for unit in units):
        return Status("systemd", units)
    if is_held(workspace.lock_file("service")):
        return Status("foreground", units)
    return Status("cron" if in_crontab(workspace) else None, units)


def delivery_warnings(workspace: Workspace) -> list[str]:
    """Why something that is scheduled now would not reach the owner."""
    warnings = []
    status = service_status(workspace)
    if not status.driver and not status.units:  # A tool's process may be unable to ask systemd about them.
        warnings.append("no timer is running, so this will not fire; run wolf-service install")
    if not enabled_integrations(workspace):
        warnings.append("no channel is set up, so this will wait in the outbox; see wolf-integration list")
    return warnings
