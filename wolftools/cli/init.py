"""wolf-init"""

import click

from wolftools.base.errors import warn
from wolftools.cli.common import command, shared_option, show
from wolftools.records.pipe import new_record
from wolftools.workspace.git import start_versioning
from wolftools.workspace.paths import Workspace
from wolftools.workspace.setup import (
    default_root,
    initialise,
    named_root,
    open_to_others,
    restore_shipped,
    take_in_changes,
)


@command("wolf-init")
@click.option("--git", "versioned", is_flag=True, help="Keep the workspace in git, and commit it.")
@click.option("--restore", metavar="NAME", multiple=True, help="Bring back a deleted shipped capability.")
def main(versioned: bool, restore: tuple[str, ...]) -> None:
    """Create a workspace, or add what one lacks. Nothing is overwritten.

    \b
    Example:
      wolf-init -a work --git
    """
    workspace = Workspace(named_root(shared_option("workspace"), shared_option("agent")) or default_root())
    created = initialise(workspace)
    for name in restore:
        created += restore_shipped(workspace, name)
    if versioned:
        start_versioning(workspace)
    take_in_changes(workspace)
    if problem := open_to_others(workspace):
        warn(str(problem))
    show(
        new_record("workspace", workspace=str(workspace.root), created=[str(path) for path in created]),
        f"{workspace.root}: {f'added {len(created)} files' if created else 'nothing was missing'}"
        + ("; it is committed to git" if versioned else ""),
    )
