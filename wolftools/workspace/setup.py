"""Opening a workspace: choosing it, creating it, and bringing it up to date after an upgrade or a sync.

A ledger remembers what was last installed. An upgrade replaces a shipped file only while it still matches,
so edits and deletions stand. An edited file keeps its entry, which shows that it was made from an older version.
"""

import os
from contextlib import suppress
from pathlib import Path
from shlex import quote
from zlib import crc32

from wolftools.base.conflicts import is_conflict_copy
from wolftools.base.errors import InputError, WolfError, warn
from wolftools.base.files import read_json, read_text, write_file, write_json
from wolftools.base.jsontext import Json, to_json
from wolftools.base.locks import locked
from wolftools.base.names import check_name
from wolftools.base.settings import Settings, check_version
from wolftools.workspace import config
from wolftools.workspace.addons import find_addons, installed_addons, save_addons
from wolftools.workspace.config_keys import config_warnings
from wolftools.workspace.paths import Workspace
from wolftools.workspace.sync import DRIVER, LOGS

SEEDED_FOLDERS = ("brain/identity", "brain/prefrontal", "brain/brainstem", "brain/hippocampus")
SECRETS_HEADER = "# Keys, as NAME=value lines. They stay out of git, prompts, logs and the tools' environment.\n"
DEFAULTS = Path(__file__).with_name("defaults")
UPGRADED_FOLDERS = ("brain/cerebellum", "integrations", "prompts", "themes", "workflows")
LEDGER = ".shipped.json"
LEDGER_VERSION = 1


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
    configured = Settings(read_json(settings_file), settings_file).text("agents.defaults.workspace", "workspace")
    return (home() / os.path.expanduser(configured)).resolve()


def open_workspace(root: Path | None) -> Workspace:
    """Open the workspace at `root`; with None, the default one, which is created on first use."""
    workspace = Workspace(root or default_root())
    if root and not workspace.brain.is_dir() and root != default_root():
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
        take_in_changes(workspace)
    with suppress(WolfError):  # A file that cannot be read stops whatever needs it, with its own message.
        for problem in config_warnings(workspace):
            warn(str(problem))
    return workspace


def take_in_changes(workspace: Workspace) -> None:
    """Make git ready to merge, and fold back what a sync tool left. A failure here stops no command."""
    try:
        if (workspace.root / ".git").is_dir() and not _merges_are_set_up(workspace):
            from wolftools.workspace.sync.driver import set_up_merges

            set_up_merges(workspace)
        if copies := _copies_beside_logs(workspace):
            from wolftools.workspace.sync.copies import fold_back

            fold_back(workspace, copies)
    except (WolfError, OSError) as error:
        warn(str(error))


def _merges_are_set_up(workspace: Workspace) -> bool:
    with suppress(FileNotFoundError):
        return os.fsencode(f"# {DRIVER}\n") in (workspace.root / ".git/info/attributes").read_bytes()
    return False


def _copies_beside_logs(workspace: Workspace) -> list[Path]:
    found: list[Path] = []
    for folder in dict.fromkeys(map(os.path.dirname, LOGS)):
        with suppress(OSError):
            names = os.listdir(f"{workspace.root}/{folder}")
            if "conflict" in "".join(names).lower():  # Far quicker than a look at each of ten years' names.
                found += (workspace.root / folder / name for name in sorted(names) if is_conflict_copy(name))
    return found


def open_to_others(workspace: Workspace) -> WolfError | None:
    """A clone or a copy does not keep the mode that a new workspace gets."""
    if not workspace.root.stat().st_mode & 0o011:
        return None
    fix = f"run: chmod 700 {quote(str(workspace.root))}"
    return WolfError(f"other users may read the memory in {workspace.root}", fix=fix)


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
        seeds |= {workspace.root / name: content for name, content in _files_under(DEFAULTS, SEEDED_FOLDERS).items()}
        created = [path for path in seeds if not os.path.lexists(path)]
        for path in created:
            write_file(path, seeds[path], mode=0o600 if path == workspace.secrets_file else None)
        sync_shipped(workspace)
        _unfinished_marker(workspace).unlink()
    return created


def _unfinished_marker(workspace: Workspace) -> Path:
    """Exists while a workspace is being made, so that a kill or a race leaves no half of one."""
    return workspace.store / "initialising"


def shipped_files() -> dict[str, bytes]:
    """What wolftools and its add-ons keep current, by its path in a workspace. The first to ship a name keeps it."""
    found = _files_under(DEFAULTS, UPGRADED_FOLDERS)
    for addon in installed_addons().values():
        if addon.files:
            taken = set(map(_unit, found))
            files = _files_under(Path(addon.files), UPGRADED_FOLDERS)
            found |= {name: content for name, content in files.items() if _unit(name) not in taken}
    return found


def shipped_capabilities() -> set[str]:
    """The names of their folders."""
    roots = [DEFAULTS, *(addon.files for addon in installed_addons().values() if addon.files)]
    folders = filter(os.path.isdir, (f"{root}/brain/cerebellum" for root in roots))
    return {name for folder in folders for name in os.listdir(folder)}


def _files_under(root: Path, folders: tuple[str, ...]) -> dict[str, bytes]:
    found = {}
    for folder in folders:
        for parent, children, names in os.walk(f"{root}/{folder}"):
            children[:] = [child for child in children if child != "__pycache__"]
            for name in names:
                path = os.path.join(parent, name)
                with open(path, "rb") as file:
                    found[path.removeprefix(f"{root}/")] = file.read()
    return found


def sync_shipped(workspace: Workspace) -> None:
    find_addons(workspace.root)
    save_addons(workspace.root)
    recorded = _read_ledger(workspace)
    installed = dict(recorded)
    shipped = shipped_files()
    changed = {name: content for name, content in shipped.items() if installed.get(name) != crc32(content)}
    if not changed:
        return
    deleted = {_unit(name) for name in installed if not (workspace.root / _unit(name)).exists()}
    # A capability or an integration of the user's own may have the name of a newly shipped one, and must get none of
    # its files.
    new = [n for n in changed if n not in installed and (n.endswith("/SKILL.md") or n.startswith("integrations/"))]
    present = [name for name in new if (workspace.root / name).is_file()]
    own = {_unit(name) for name in present if (workspace.root / name).read_bytes() != shipped[name]}
    own |= {name for name in changed for unit in own if name.startswith(f"workflows/{Path(unit).stem}-")}
    for name, content in changed.items():
        path = workspace.root / name
        if name not in installed:
            if not path.exists() and _unit(name) not in deleted | own:
                write_file(path, content, durable=False)
            elif _unit(name) not in own:
                _migrate(workspace, name)
        elif path.is_file() and (old := path.read_bytes()) != content:
            if crc32(old) != installed[name]:
                _migrate(workspace, name)
                continue
            _replace(path, old.decode(), content.decode())
        installed[name] = crc32(content)
    if installed != recorded:
        write_json(workspace.brain / LEDGER, {"version": LEDGER_VERSION, "files": dict(sorted(installed.items()))})


def missed_upgrades(workspace: Workspace) -> list[str]:
    """The shipped files that were edited, and so kept, when a newer version came."""
    installed = _read_ledger(workspace)
    shipped = shipped_files()
    return sorted(name for name in shipped if name in installed and installed[name] != crc32(shipped[name]))


def shipped_name(path: str) -> str:
    """What `restore_shipped` calls the part that a shipped file belongs to."""
    return Path(_unit(path)).stem


def _read_ledger(workspace: Workspace) -> Json:
    path = workspace.brain / LEDGER
    ledger = read_json(path)
    check_version(ledger, LEDGER_VERSION, path)
    return Settings(ledger, path).section("files").data  # Not a State: every command would load msgspec.


def _replace(path: Path, old: str, new: str) -> None:
    from wolftools.base.editing import update_file  # Only the first command after an upgrade gets here.

    update_file(path, lambda text: new if text == old else text, durable=False)


def _migrate(workspace: Workspace, name: str) -> None:
    """An edited copy keeps its edits, and gets only the changes that its add-on cannot work without."""
    path = workspace.root / name
    for addon in installed_addons().values():
        for old, new in addon.migrations.get(name, {}).items():
            with suppress(WolfError):  # Whatever uses a file that cannot be read says so.
                text = read_text(path)
                if old in text and new not in text:
                    _replace(path, text, text.replace(old, new))


def restore_shipped(workspace: Workspace, name: str) -> list[Path]:
    """Bring back the missing files of one shipped capability, workflow or the like."""
    shipped = shipped_files()
    names = {path: shipped_name(path) for path in shipped}
    if name not in names.values():
        raise InputError(f"nothing called {name!r} is shipped; choose from {', '.join(sorted(set(names.values())))}")
    missing = [path for path in shipped if names[path] == name and not (workspace.root / path).exists()]
    for path in missing:
        write_file(workspace.root / path, shipped[path])
    sync_shipped(workspace)
    return [workspace.root / path for path in missing]


def _unit(name: str) -> str:
    """What a user deletes as one: a capability's folder, or a single file."""
    return "/".join(name.split("/")[:3]) if name.startswith("brain/cerebellum/") else name
