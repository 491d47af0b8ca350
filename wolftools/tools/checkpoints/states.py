"""What stands at a path: `file MODE DIGEST`, `link - DIGEST`, `folder MODE -` or `skipped WHY INODE:STAMP`.

What is skipped has no copy. A confined command cannot change it unless a tool can make it again, and an undo can still
move it, since its inode tells where it went.
"""

import os
import re
import stat
import sys
from contextlib import suppress
from operator import attrgetter
from zlib import crc32

from wolftools.base.remade import BYTECODE, is_remade
from wolftools.tools.checkpoints.contents import digest_of_file
from wolftools.tools.checkpoints.store import Store

MAX_FOLDER_PATH = 700 if sys.platform == "darwin" else 3700  # Any name in such a folder still fits PATH_MAX.

ABSENT = "absent - -"
LATE = "skipped late -"
REASONS = {
    "remade": "a tool can make it again",
    "git": "it is git's own",
    "room": "there is no room for a copy",
    "special": "it is not an ordinary file",
    "unreadable": "it could not be read",
    "deep": "its path is too long",
    "late": "it changed after the turn was killed",
}
TEMPORARY = re.compile(r"\.[0-9a-f]{12}\.tmp")  # As `write_file` names them.

identity = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")


def kind_of(state: str) -> str:
    return state.partition(" ")[0]


def cause_of(state: str) -> str | None:
    """A key of REASONS, if it is skipped."""
    return state.split()[1] if kind_of(state) == "skipped" else None


def inode_of(state: str) -> str | None:
    """Only what is skipped has one."""
    inode, colon, _ = state.split()[2].partition(":")
    return inode if colon else None


def why_skipped(*states: str) -> str | None:
    causes = filter(None, map(cause_of, states))
    return next((REASONS.get(cause, "no copy was kept") for cause in causes), None)


def digest_of(state: str) -> str:
    return state.split()[2]


def content_of(store: Store, state: str) -> bytes:
    return store.contents.get(digest_of(state)) if kind_of(state) in ("file", "link") else b""


def size_of(store: Store, state: str) -> int:
    return store.contents.size(digest_of(state)) if kind_of(state) == "file" else 0


def state_at(store: Store, path: str, like: str = ABSENT) -> str:
    """Nothing stands behind a link: what the link leads to has a path of its own. `like` is an earlier state."""
    try:
        if os.path.realpath(parent := os.path.dirname(path)) != parent:
            return ABSENT
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError:
        return "skipped unreadable -"
    if stat.S_ISDIR(status.st_mode) and kind_of(like) != "folder" and is_remade(path):
        return remade_state(path, status)
    state = state_of(store, path, status)
    if cause_of(state) == "room" and kind_of(like) == "file" and _still_holds(store, path, status, like):
        return f"file {stat.S_IMODE(status.st_mode):o} {digest_of(like)}"
    return state


def _still_holds(store: Store, path: str, status: os.stat_result, state: str) -> bool:
    """A content that is stored already needs no room."""
    if stat.S_ISREG(status.st_mode) and status.st_size == size_of(store, state):
        with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return digest_of_file(file, status.st_size) == digest_of(state)
    return False


def state_of(store: Store, path: str, status: os.stat_result) -> str:
    """It stores the content too. A failure to store it is raised, where a failure to read it is a state."""
    mode = f"{stat.S_IMODE(status.st_mode):o}"
    if stat.S_ISDIR(status.st_mode):
        cause = _why_not_entered(path)
        return f"skipped {cause} {status.st_ino}:0" if cause else f"folder {mode} -"
    stamp = f"{status.st_ino}:{hash((status.st_mtime_ns, status.st_size))}"
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        return f"skipped special {status.st_ino}:0"
    if known := store.large_files.get(identity(status)):
        return known
    if not store.contents.has_room_for(status.st_size):
        return f"skipped room {stamp}"
    try:
        if stat.S_ISLNK(status.st_mode):
            return f"link - {store.contents.put(os.fsencode(os.readlink(path)))}"
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        return ABSENT
    except OSError:
        return f"skipped unreadable {stamp}"
    with open(descriptor, "rb") as file:
        state = f"file {mode} {store.contents.put_file(file, status.st_size)}"
    if status.st_size > store.REREAD_BYTES:
        store.large_files[identity(status)] = state
    return state


def _why_not_entered(folder: str) -> str | None:
    if os.path.basename(folder) == ".git":
        return "git"
    if len(os.fsencode(folder)) > MAX_FOLDER_PATH:
        return "deep"
    return None if os.access(folder, os.R_OK | os.X_OK) else "unreadable"


def remade_state(folder: str, status: os.stat_result, unlinked: dict[str, set[int]] | None = None) -> str:
    """Its stamp changes with any file in it, except Python's bytecode. It adds to `unlinked`, which is a Scan's."""
    stamp, waiting = 0, [] if os.path.basename(folder) == BYTECODE else [os.fsencode(folder)]
    bytecode = BYTECODE.encode()
    while waiting:
        inner, single = waiting.pop(), set()
        with suppress(OSError), os.scandir(inner) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    found = entry.stat(follow_symlinks=False)
                    stamp += hash((crc32(entry.name), found.st_mtime_ns, found.st_size, found.st_ino))
                    if found.st_nlink == 1:
                        single.add(found.st_ino)
                elif entry.name != bytecode:
                    stamp += crc32(entry.name)
                    waiting.append(entry.path)
        if unlinked is not None:
            unlinked[os.fsdecode(inner)] = single
    return f"skipped remade {status.st_ino}:{hash(stamp)}"
