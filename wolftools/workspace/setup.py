"""Choosing a workspace, and creating or completing one."""

import os
from pathlib import Path

from wolftools.workspace import config
from wolftools.workspace.config import Config
from wolftools.workspace.errors import InputError, warn
from wolftools.workspace.files import read_json, write_file
from wolftools.workspace.jsontext import to_json
from wolftools.workspace.locks import locked
from wolftools.workspace.names import check_name
from wolftools.workspace.paths import Workspace
from wolftools.workspace.shipped import default_files, sync_shipped

SEEDED_FOLDERS = ("brain/identity", "brain/prefrontal", "brain/brainstem", "brain/hippocampus")
SECRETS_HEADER = "# Keys, as NAME=value lines. They stay out of git, prompts, logs and the tools' environment.\n"


def home() -> Path:
    return Path.home() / ".wolffish"


def named_root(workspace: str | None = None, agent: str | None = None, recorded: str | None = None) -> Path | None:
    """The workspace asked for by a flag, then a record, then the environment."""
    if workspace is not None and agent is not None:
        raise InputError("give -w or -a, not both")
    if workspace is None and agent is None:
        workspace = recorded or os.environ.get("WOLF_WORKSPACE") or None
        agent = os.environ.get("WOLF_AGENT") or None
    if workspace is not None:
        if not workspace or "\0" in workspace:
            raise InputError(f"{workspace!r} is not a path; name a workspace folder")
        return Path(os.path.realpath(os.path.expanduser(workspace)))
    if agent is not None:
        return (home() / "agents" / check_name(agent, "an agent's")).resolve()
    return None


def default_root() -> Path:
    settings_file = home() / "wolf.json"
    configured = Config(read_json(settings_file), settings_file).text("agents.defaults.workspace", "workspace")
    return (home() / os.path.expanduser(configured)).resolve()


def open_workspace(root: Path | None) -> Workspace:
    """Open the workspace at `root`; with None, the default one, which is created on first use."""
    workspace = Workspace(root or default_root())
    if root and not workspace.brain.is_dir() and root != default_root():
        from shlex import quote

        flag = f"-a {root.name}" if root.parent == (home() / "agents").resolve() else f"-w {quote(str(root))}"
        raise InputError(
            f"{root}: no workspace here; check the name, or create it with: wolf-init {flag}",
            code="no_workspace",
        )
    if not workspace.brain.is_dir() or _unfinished_marker(workspace).exists():
        if initialise(workspace):
            warn(f"created the workspace {workspace.root}")
    elif os.access(workspace.brain, os.W_OK):
        sync_shipped(workspace)
    return workspace


def initialise(workspace: Workspace) -> list[Path]:
    """Add whatever is missing and return the new files. Nothing is overwritten."""
    workspace.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(workspace.lock_file("init")):
        _unfinished_marker(workspace).touch()
        for folder in (
            *(workspace.snapshots, workspace.cerebellum, workspace.episodes, workspace.consolidated),
            *(workspace.notes, workspace.tasks, workspace.feedback, workspace.corpus),
            *(workspace.conversations, workspace.scratch),
        ):
            folder.mkdir(parents=True, exist_ok=True)
        seeds: dict[Path, str | bytes] = {
            workspace.config_file: to_json({"version": config.VERSION}, indent=2) + "\n",
            workspace.memory_file: "# Memory\n\n<!-- Short, durable notes. They are in every prompt of yours. -->\n",
            workspace.secrets_file: SECRETS_HEADER,
        }
        seeds |= {workspace.root / name: content for name, content in default_files(*SEEDED_FOLDERS).items()}
        created = [path for path in seeds if not os.path.lexists(path)]
        for path in created:
            write_file(path, seeds[path], mode=0o600 if path == workspace.secrets_file else None)
        sync_shipped(workspace)
        _unfinished_marker(workspace).unlink()
    return created


def _unfinished_marker(workspace: Workspace) -> Path:
    """Exists while a workspace is being made, so that a kill or a race leaves no half of one."""
    return workspace.store / "initialising"
