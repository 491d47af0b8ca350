"""What has changed in a folder since the last look. Where nothing has, it costs one `lstat` for each file."""

import json
import os
import re
import stat
import time
from array import array
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from wolftools.base.remade import is_remade
from wolftools.tools.checkpoints.states import ABSENT, TEMPORARY, cause_of, identity, kind_of, remade_state, state_of
from wolftools.tools.checkpoints.store import Change, Store
from wolftools.workspace.git import index_stamp, tracked_files

_SECOND = 10**9
# What wolftools itself writes while a command runs: copies of results, and the records of jobs.
_OURS = re.compile(r"scratch/(?:output|outside|background-\w+\.log)|jobs/.+/(?:run\.json|subjobs)")


class _Seen(NamedTuple):
    """A folder at the last look. Names are joined by NULs, which is quicker to load than a listing."""

    stamp: int = 0
    below: bytes = b""  # The folders to enter.
    names: bytes = b""
    stamps: bytes = b""  # One for each name.
    skipped: str = ""  # The states of those that have no copy, as JSON.
    git_index: int = 0  # Its stamp, if it had a say.


class Scan:
    """With `retry`, what had no room before is tried again."""

    def __init__(self, store: Store, root: str, check: Callable[[], object], *, retry: bool) -> None:
        self._store, self._root, self._check, self._retry = store, os.fsencode(root), check, retry
        self._began = time.time_ns()
        rows = store.sql(f"SELECT path, {', '.join(_Seen._fields)} FROM folders WHERE root = ?", [self._root])
        self._known = {row[0]: _Seen(*row[1:]) for row in rows}
        self._tracked = _Tracked()
        self._remade_states: dict[str, str] = {}
        self._workspace = os.path.join(os.path.realpath(store.workspace.root), "")
        self.changes: list[Change] = []
        self.skipped: dict[str, str] = {}  # Each path that has no copy, with its state.
        self.unlinked: dict[str, set[int]] = {}  # By folder, inodes that this look found to have one name.

    def run(self) -> "Scan":
        is_first = not self._store.sql("SELECT 1 FROM projects WHERE root = ?", [self._root]).fetchone()
        waiting = [(self._root, is_first)]
        self._read_mode()
        while waiting:
            folder, unseen = waiting.pop()
            seen = self._known.get(folder, _Seen())
            if self._is_unchanged(folder, seen):
                waiting += [(folder + b"/" + name, False) for name in _split(seen.below)]
            else:
                self._check()
                waiting += self._read(folder, seen, unseen)
        self._store.sql("REPLACE INTO projects VALUES (?, ?)", [self._root, time.time()])
        return self

    def _read_mode(self) -> None:
        """The root is in no folder's listing, so it has one to itself, under the empty path."""
        top = os.fsdecode(self._root)
        if not os.path.isdir(top):
            return
        before, now = self._listing(b"").get(top), f"folder {stat.S_IMODE(os.stat(top).st_mode):o} -"
        if now != before:
            self._store.sql("REPLACE INTO listings VALUES (?, ?, ?)", [self._root, b"", json.dumps({top: now})])
            self.changes += [Change(top, before, now)] if before else []

    def _is_unchanged(self, folder: bytes, seen: _Seen) -> bool:
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if seen.stamp != hash(identity(os.fstat(descriptor))):
                    return False
                statuses = [os.lstat(name, dir_fd=descriptor) for name in _split(seen.names)]
            finally:
                os.close(descriptor)
            if seen.stamps == array("q", map(hash, map(identity, statuses))).tobytes():
                self.unlinked[os.fsdecode(folder)] = {status.st_ino for status in statuses if status.st_nlink == 1}
                return not seen.skipped or self._still_skipped(os.fsdecode(folder), seen)
        return False

    def _still_skipped(self, folder: str, seen: _Seen) -> bool:
        states = {f"{folder}/{name}": state for name, state in json.loads(seen.skipped).items()}
        for path, state in states.items():
            if cause_of(state) == "room" and self._retry:
                return False
            if cause_of(state) != "remade":
                continue
            if seen.git_index != self._tracked.stamp(folder) or self._remade(path, os.lstat(path)) != state:
                return False
        self.skipped |= states
        return True

    def _read(self, folder: bytes, seen: _Seen, unseen: bool) -> list[tuple[bytes, bool]]:
        """Returns the folders below. An `unseen` folder is not new, but was never looked into."""
        top = os.fsdecode(folder)
        try:
            status, names = os.lstat(top), sorted(os.listdir(top))
        except (FileNotFoundError, NotADirectoryError):
            self._drop(top, report=True)
            return []
        old, new, stamps = self._listing(folder), {}, {}
        old_stamps = dict(zip(_split(seen.names), array("q", seen.stamps), strict=True))
        for name in names:
            path, encoded = f"{top}/{name}", os.fsencode(name)
            if TEMPORARY.fullmatch(name) or self._is_ours(path):
                continue
            try:
                found = os.lstat(path)
            except FileNotFoundError:
                continue
            before, stamp = old.get(name, ABSENT), hash(identity(found))
            if stat.S_ISDIR(found.st_mode):
                new[name] = self._folder_state(path, found, before, seen)
            elif old_stamps.get(encoded) == stamp and not (self._retry and cause_of(before) == "room"):
                new[name] = before
            else:
                new[name] = state_of(self._store, path, found)
            stamps[encoded] = 0 if self._is_fresh(found) else stamp
        for name in old | new:
            self._compare(f"{top}/{name}", old.get(name, ABSENT), new.get(name, ABSENT), unseen)

        below = [name for name, state in new.items() if kind_of(state) == "folder"]
        skipped = {name: state for name, state in new.items() if kind_of(state) == "skipped"}
        self.skipped |= {f"{top}/{name}": state for name, state in skipped.items()}
        now = _Seen(
            0 if self._is_fresh(status) else hash(identity(status)),
            os.fsencode("\0".join(below)),
            b"\0".join(stamps),
            array("q", stamps.values()).tobytes(),
            json.dumps(skipped) if skipped else "",
            self._tracked.stamp(top) if skipped else 0,
        )
        self._store.sql("REPLACE INTO folders VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [self._root, folder, *now])
        if new != old:
            self._store.sql("REPLACE INTO listings VALUES (?, ?, ?)", [self._root, folder, json.dumps(new)])
        return [(os.fsencode(f"{top}/{name}"), unseen or kind_of(old.get(name, "")) == "skipped") for name in below]

    def _folder_state(self, path: str, status: os.stat_result, before: str, seen: _Seen) -> str:
        """A folder that is kept stays kept, or one command could tag it as a cache for the next to delete."""
        if kind_of(before) != "folder" and is_remade(path):
            folder, name = os.path.split(path)
            settled = cause_of(before) == "remade" and seen.git_index == self._tracked.stamp(folder)
            if settled or not self._tracked.holds(folder, name):
                return self._remade(path, status)
        return state_of(self._store, path, status)

    def _remade(self, path: str, status: os.stat_result) -> str:
        if path not in self._remade_states:
            self._remade_states[path] = remade_state(path, status, self.unlinked)
        return self._remade_states[path]

    def _is_ours(self, path: str) -> bool:
        return path.startswith(self._workspace) and bool(_OURS.fullmatch(path, len(self._workspace)))

    def _compare(self, path: str, before: str, after: str, unseen: bool) -> None:
        if before != after and not unseen:
            self.changes.append(Change(path, before, after))
        if kind_of(before) == "folder" and kind_of(after) != "folder":
            self._drop(path, report=not unseen)

    def _drop(self, top: str, *, report: bool) -> None:
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            for name, state in self._listing(os.fsencode(folder)).items():
                if report:
                    self.changes.append(Change(f"{folder}/{name}", state, ABSENT))
                if kind_of(state) == "folder":
                    waiting.append(f"{folder}/{name}")
            for table in ("folders", "listings"):
                self._store.sql(f"DELETE FROM {table} WHERE root = ? AND path = ?", [self._root, os.fsencode(folder)])

    def _listing(self, folder: bytes) -> dict[str, str]:
        query = "SELECT states FROM listings WHERE root = ? AND path = ?"
        row = self._store.sql(query, [self._root, folder]).fetchone()
        return dict(json.loads(row[0])) if row else {}

    def _is_fresh(self, status: os.stat_result) -> bool:
        """It could change again within one tick of the file system's clock, so its times prove nothing yet."""
        tick = _SECOND // 20 if status.st_ctime_ns % _SECOND else 2 * _SECOND
        return status.st_ctime_ns > self._began - tick


class _Tracked:
    """What git tracks, which no tool can make again."""

    def __init__(self) -> None:
        self._repository: Callable[[str], Path | None] = cache(self._find)
        self._stamp, self._names = cache(index_stamp), cache(tracked_files)

    def stamp(self, folder: str) -> int:
        return self._stamp(repository) if (repository := self._repository(folder)) else 0

    def holds(self, folder: str, name: str) -> bool:
        """This file, or any under this folder."""
        if not (repository := self._repository(folder)):
            return False
        names, path = self._names(repository) or (), f"{folder}/{name}".removeprefix(f"{repository}/")
        at, under = bisect_left(names, path), bisect_left(names, f"{path}/")
        return path in names[at : at + 1] or "".join(names[under : under + 1]).startswith(f"{path}/")

    def _find(self, folder: str) -> Path | None:
        if os.path.lexists(f"{folder}/.git"):
            return Path(folder)
        return None if folder == "/" else self._repository(os.path.dirname(folder))


def _split(names: bytes) -> list[bytes]:
    return names.split(b"\0") if names else []
