"""Which of the machines that share a workspace runs its schedule.

A claim is a file named after its machine, so two claims never conflict in a sync, and both machines pick the same one.
"""

import os
import re
from hashlib import sha256
from pathlib import Path

from wolftools.automation.schedule.idle import owners_folder
from wolftools.base.birth import birthmark
from wolftools.base.errors import WolfError
from wolftools.base.state import State, load_cache, save_state
from wolftools.base.text import one_line
from wolftools.workspace.paths import Workspace, entries
from wolftools.workspace.queue import tell_owner


class _Claim(State):
    host: str


def owns_timers(workspace: Workspace) -> bool:
    """The first machine to tick does, until another takes over. One that does not keeps saying so."""
    claims = _claims(workspace)
    if not claims:
        take_over(workspace)
        return True
    problem = schedule_elsewhere(workspace)
    if problem:
        # Under this very host name it is more likely a backup, whose schedule runs nowhere, than a second machine.
        period = "%F" if _host(claims[0]) == os.uname().nodename else "%G-%V"
        tell_owner(workspace, f"Note: {problem}", key=f"timers {claims[0].stem} {workspace.now():{period}}")
    return not problem


def schedule_elsewhere(workspace: Workspace) -> WolfError | None:
    """Why this copy of the workspace runs only its own reminders, if that is so."""
    claims = _claims(workspace)
    if not claims or claims[0] == _own_claim(workspace):
        return None
    return WolfError(
        "heartbeat.md, due items and consolidation do not run here, as they belong to another copy of this workspace, "
        f"on {one_line(_host(claims[0]), 80)}",
        fix="if this one was restored from a backup, or is to take over, run: wolf-service install",
    )


def _host(claim: Path) -> str:
    return (load_cache(claim, _Claim) or _Claim(claim.stem)).host


def take_over(workspace: Workspace) -> None:
    own = _own_claim(workspace)
    save_state(own, _Claim(os.uname().nodename))
    for claim in _claims(workspace):
        if claim != own:
            claim.unlink(missing_ok=True)


def release(workspace: Workspace) -> None:
    if _claims(workspace):
        _own_claim(workspace).unlink(missing_ok=True)


def _claims(workspace: Workspace) -> list[Path]:
    folder = owners_folder(workspace)
    return [folder / name for name in sorted(entries(folder)) if re.fullmatch(r"[0-9a-f]{16}\.json", name)]


def _own_claim(workspace: Workspace) -> Path:
    """A machine is known by its own copy of the workspace's folder. A host's name changes with the network."""
    machine = sha256(str(birthmark(workspace.root)).encode()).hexdigest()[:16]
    return owners_folder(workspace) / f"{machine}.json"
