"""A workspace: where each thing lives, with its settings and its clock."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

from wolftools.base.errors import InputError, warn
from wolftools.base.files import read_json, read_text
from wolftools.base.jsontext import Json, parse_object, to_json
from wolftools.base.limits import YEARS
from wolftools.base.locks import locked
from wolftools.base.names import encode_name
from wolftools.base.settings import Settings, check_version
from wolftools.workspace import config
from wolftools.workspace.addons import find_addons, installed_addons, load, secret_variables
from wolftools.workspace.config import Config
from wolftools.workspace.secrets import Secrets, keys_in, variables_in

MOVED_PREFIX = "WOLF_SECRET_"  # Any setting may be "$NAME" for a variable that is named so.
BATCH_DAYS = 2  # A batch that met the daily cap can be finished tomorrow.
DAY_SECONDS = 86400


class _Loaded:
    """The settings, as read from files that had this `stamp`."""

    def __init__(self, stamp: object, config: Config, secrets: Secrets, written: Json) -> None:
        self.stamp, self.config, self.secrets, self.written = stamp, config, secrets, written


_held: ContextVar["tuple[Workspace, _Loaded] | None"] = ContextVar("held settings", default=None)


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.brain = brain = root / "brain"
        self.soul = brain / "identity/soul.md"
        self.user = brain / "identity/user.md"
        self.agents = brain / "prefrontal/agents.md"
        self.snapshots = brain / "prefrontal/.debug"
        self.cerebellum = brain / "cerebellum"
        self.episodes = brain / "hippocampus/episodes"
        self.consolidated = brain / "hippocampus/consolidated"
        self.knowledge = brain / "hippocampus/knowledge"
        self.notes = brain / "hippocampus/notes"
        self.todo = brain / "hippocampus/todo.md"
        self.project_notes = brain / "hippocampus/projects"
        self.tasks = brain / "motor/tasks"
        self.feedback = brain / "basalganglia"
        self.heartbeat = brain / "brainstem/heartbeat.md"
        self.corpus = brain / "corpus"
        self.conversations = brain / "conversations"
        self.index = brain / "cortex.db"
        self.config_file = brain / "config.json"
        self.wolffish_config_file = root / "config.json"
        self.memory_file = root / "MEMORY.md"
        self.secrets_file = root / "secrets.env"
        self.scratch = root / "scratch"
        self.store = root / "store"
        self.reminders = self.store / "reminders"
        self.batches = self.store / "batches"
        self.logins = self.store / "mcp-logins"
        self.runs = root / "runs"
        self.jobs = root / "jobs"
        self._loaded: _Loaded | None = None

    @property
    def config(self) -> Config:
        return self._settings().config

    @property
    def secrets(self) -> Secrets:
        return self._settings().secrets

    @property
    def written_settings(self) -> Json:
        """The config with its references to secrets as they are written."""
        return self._settings().written

    @contextmanager
    def settings_held(self) -> Iterator[None]:
        """Look for edits once, now, and not at each use. For one step that runs no tool and changes no setting."""
        token = _held.set((self, self._settings()))
        try:
            yield
        finally:
            _held.reset(token)

    def _settings(self) -> _Loaded:
        """Read again whenever a file changes, so that a long-lived process follows edits."""
        held = _held.get()
        if held and held[0] is self:
            return held[1]
        logins = [self.logins / name for name in sorted(entries(self.logins))]
        stamp = list(map(file_stamp, (self.config_file, self.wolffish_config_file, self.secrets_file, *logins)))
        if not self._loaded or self._loaded.stamp != stamp:
            own, wolffish = self._own_settings(), read_json(self.wolffish_config_file)
            if not own:
                self._refuse_empty_config()
            check_version(own, config.VERSION, self.config_file)
            raw = Settings(own, self.config_file)
            providers = raw.sections("providers").values()
            if wolffish or "mind" in own or any({"apiKey", "host"} & entry.data.keys() for entry in providers):
                from wolftools.workspace.wolffish import with_wolffish_settings

                raw = with_wolffish_settings(raw, Settings(wolffish, self.wolffish_config_file))
            settings = Config(raw)
            addons = find_addons(self.root) if self._loaded else installed_addons(self.root)
            secrets = Secrets(
                self.secrets_file,
                inline=keys_in([own, wolffish]),
                key_variables={entry.api_key_env for entry in settings.providers.values()}
                | variables_in([own.get(key) for key in ("transcribe", "integrations", *addons)])
                | {name for addon in addons.values() for name in secret_variables(addon, os.environ)},
            )
            if (servers := raw.data.get("mcpServers")) or logins:
                from wolftools.workspace.server_keys import add_logins, add_server_keys

                add_logins(secrets, logins)
                add_server_keys(secrets, servers, self.root)
            settings = Config(Settings(_filled(raw.data, secrets), raw.source))
            self._loaded = _Loaded(stamp, settings, secrets, raw.data)
        return self._loaded

    def _own_settings(self) -> Json:
        return read_json(self.config_file)

    def _refuse_empty_config(self) -> None:
        """A full disk or a sync tool leaves such a file, and the defaults would lift the owner's caps."""
        if self.config_file.exists() and not read_text(self.config_file).strip():
            remedy = "restore it, or write {} in it for the default settings"
            raise InputError(f"{self.config_file}: the file is empty; {remedy}", code="bad_config")

    def update_config(self, change: Callable[[Json], object]) -> None:
        """Let `change` edit the config in place. Unknown keys are kept; a broken file is left alone."""
        from wolftools.base.editing import update_file  # Few commands change it.

        def changed(text: str) -> str:
            data = {"version": config.VERSION} | (parse_object(text, self.config_file) if text.strip() else {})
            change(data)
            return to_json(data, indent=2) + "\n"

        with locked(self.lock_file("config")):
            self._refuse_empty_config()
            update_file(self.config_file, changed)

    def received_folders(self, *, only_declared: bool = False) -> list[Path]:
        """Where add-ons keep outside text. Of one that cannot say, every path in its settings counts."""
        settings, found = self.config.raw.data, []
        for addon in installed_addons().values():
            is_off = addon.settings and not settings.get(addon.name)
            if is_off or not (addon.outside or addon.problem):
                continue
            try:
                if not addon.problem:
                    found += [self._path(name) for name in load(addon, addon.outside)(self) if name]
                    continue
            except InputError:
                pass  # A mistake in its settings is reported by its own tools.
            except Exception as error:
                warn(f"the add-on {addon.name} cannot say where its outside text is: {error}")
            if not only_declared:
                found += filter(os.path.exists, map(self._path, _strings(settings.get(addon.name))))
        return found

    def _path(self, name: str | Path) -> Path:
        return self.root / os.path.expanduser(name)

    def lock_file(self, name: str) -> Path:
        return self.store / "locks" / f"{encode_name(name)}.lock"

    def relative(self, path: Path) -> str:
        """A path as it is stored, so that the workspace can move."""
        return "." if path == self.root else str(path).removeprefix(os.path.join(self.root, ""))

    @property
    def timezone(self) -> tzinfo | None:
        """The configured zone; None stands for the machine's."""
        name = self.config.timezone
        if name is None:
            return None
        from zoneinfo import ZoneInfo

        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise self.config.raw.invalid("timezone", 'a zone such as "Europe/Lisbon"', name) from None

    def now(self, override: str | None = None) -> datetime:
        """Local time. `override` is an ISO time from `--now`, local unless it has an offset."""
        zone = self.timezone
        if override is None:
            return datetime.now(zone).astimezone(zone)
        try:
            moment = datetime.fromisoformat(override)
            if moment.year not in YEARS:
                raise InputError(f"{override!r} is too far off; give a year from {YEARS[0]} to {YEARS[-1]}")
            return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(zone)
        except (ValueError, OverflowError):
            raise InputError(f"{override!r} is not a time; write it like 2026-03-10T09:14") from None

    def moment(self, text: str, now: datetime) -> datetime:
        """An ISO date or time, or the start of a day that is named from `now`."""
        days = {"yesterday": -1, "today": 0, "tomorrow": 1}.get(word := text.strip().lower())
        return now if word == "now" else self.now(text.strip() if days is None else str(now.date() + timedelta(days)))


def _strings(value: Any) -> list[str]:
    """Every text in a setting that could be a path."""
    if isinstance(value, dict | list):
        return [text for child in (value.values() if isinstance(value, dict) else value) for text in _strings(child)]
    return [value.strip()] if isinstance(value, str) and value.strip() and "\0" not in value else []


def _filled(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, dict) and value.get("literal") is not True:
        return {name: _filled(child, secrets) for name, child in value.items()}
    if isinstance(value, list):
        return [_filled(child, secrets) for child in value]
    if isinstance(value, str) and value.startswith(f"${MOVED_PREFIX}"):
        return secrets.get(value[1:]) or value
    return value


class Spool:
    """Where waiting work lives, under `store/`."""

    def __init__(self, workspace: Workspace) -> None:
        self.queue = workspace.store / "queue"  # New events. A dispatcher always leaves it empty.
        self.running = workspace.store / "running"  # A marker for each run that has not ended.
        self.outbox = workspace.store / "outbox"
        self.refused = workspace.store / "refused"  # What a channel will not take, or cannot be read.
        self.read = workspace.store / "read"  # Messages that the owner read in the inbox before any channel took them.
        self.seen = workspace.store / "seen"  # A marker for each key that has been dealt with.
        self.bell = self.queue / "outbox"  # Wakes whoever watches the queue when a message is added.
        self.cleared = self.seen / ".cleared"  # Touched each time that old things are cleared away.


def is_a_day_old(path: Path, moment: float) -> bool:
    """True of a missing file too, and of one that a wrong clock dated ahead."""
    return abs(moment - (file_stamp(path) or (0,))[0] / 1e9) >= DAY_SECONDS


def entries(folder: Path) -> list[str]:
    """The names in a folder of the spool, less the files that are still being written."""
    try:
        return [name for name in os.listdir(folder) if not name.startswith(".")]
    except FileNotFoundError:
        return []


def file_stamp(path: Path | str) -> tuple[int, int, int] | None:
    """Changes whenever the file does. The inode's change time cannot be set back by an editor."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size
