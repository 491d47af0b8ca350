"""Installing, inspecting and removing a workspace's user units."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from wolftools.automation.services import templates
from wolftools.workspace.errors import WolfError
from wolftools.workspace.files import write_file
from wolftools.workspace.paths import Workspace


@dataclass(frozen=True)
class Unit:
    name: str
    path: Path
    state: str  # As `systemctl is-active` prints it, or "unknown" with no user manager.
    must_be_active: bool


def has_user_manager() -> bool:
    done = _run("systemctl", "--user", "show-environment")
    return done.returncode == 0 and "ignoring" not in done.stderr  # In a chroot it says so, and succeeds.


def is_lingering() -> bool:
    """Whether the user manager runs from boot on, and not only during a login."""
    return _ask("loginctl", "show-user", str(os.getuid()), "--property=Linger") == "Linger=yes"


def write_units(workspace: Workspace, *, serve: bool) -> None:
    """A web service that was installed earlier is brought up to date too."""
    for template in templates.TEMPLATES:
        path = _path(workspace, template)
        if template != templates.SERVE or serve or path.exists():
            write_file(path, templates.render_unit(workspace, template))


def enable_units(workspace: Workspace) -> None:
    paths = [_path(workspace, template) for template in (*templates.ALWAYS_ENABLED, templates.SERVE)]
    names = [path.name for path in paths if path.exists()]
    _systemctl("daemon-reload")
    _systemctl("enable", *names)
    _systemctl("restart", *names)


def installed_units(workspace: Workspace) -> list[Unit]:
    paths = [path for template in templates.TEMPLATES if (path := _path(workspace, template)).exists()]
    return [Unit(path.name, path, _state(path.name), must_be_active=path.suffix != ".service") for path in paths]


def remove_units(workspace: Workspace) -> list[Unit]:
    """A job that is running has a unit of its own, and is left to finish."""
    found = installed_units(workspace)
    managed = bool(found) and has_user_manager()
    if managed:
        _systemctl("disable", "--now", *(unit.name for unit in found))
    for unit in found:
        for path in (unit.path, *templates.unit_folder().glob(f"*.wants/{unit.name}")):
            path.unlink(missing_ok=True)
    if managed:
        _systemctl("daemon-reload")
    return found


def _path(workspace: Workspace, template: str) -> Path:
    return templates.unit_folder() / templates.unit_name(workspace, template)


def _state(name: str) -> str:
    return _ask("systemctl", "--user", "show", "--property=ActiveState", "--value", name) or "unknown"


def _run(*argv: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(argv, 1, "", str(error))


def _ask(*argv: str) -> str | None:
    done = _run(*argv)
    return None if done.returncode else done.stdout.strip()


def _systemctl(*arguments: str) -> None:
    done = _run("systemctl", "--user", *arguments)
    if done.returncode:
        raise WolfError(f"systemctl --user {arguments[0]} failed: {done.stderr.strip()}; see journalctl --user -e")
