"""Where a path leads, and what lies under a folder."""

import os
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

MAX_LINKS = 40
MAX_KEPT_PATHS = 1024
MAX_SHARED_DEPTH = 30  # Each folder on the way takes a level of recursion.
_PRIVATE_ON_MACOS = ("Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures")

P = ParamSpec("P")
T = TypeVar("T")

_answers: ContextVar[dict[object, Any] | None] = ContextVar("answers", default=None)


@contextmanager
def one_look() -> Iterator[None]:
    """Within it, each `once_per_look` function asks the disk once. It must not run a tool, or wait for the owner."""
    outer = _answers.set({})
    try:
        yield
    finally:
        _answers.reset(outer)


def once_per_look(function: Callable[P, T]) -> Callable[P, T]:
    """Callers share the answer, so they must not change it. Outside `one_look` nothing is kept."""

    @wraps(function)
    def asking(*arguments: P.args, **options: P.kwargs) -> T:
        answers = _answers.get()
        if answers is None:
            return function(*arguments, **options)
        question = (function, arguments, *options.items())
        if question not in answers:
            answers[question] = function(*arguments, **options)
        answer: T = answers[question]
        return answer

    return asking


# Making a Path costs more than a system call. These three only work on text, so they cannot go stale.


@lru_cache(maxsize=MAX_KEPT_PATHS)
def as_path(name: str) -> Path:
    return Path(name)


@lru_cache(maxsize=MAX_KEPT_PATHS)
def lineage(path: Path) -> tuple[Path, ...]:
    """The path, and then each folder above it."""
    return (path, *(as_path(str(folder)) for folder in path.parents))


def paths_in(folder: Path, names: Iterable[str]) -> list[Path]:
    start = str(folder).rstrip("/")
    return [as_path(f"{start}/{name}") for name in names]


@once_per_look
def home_folder() -> Path:
    return as_path(str(Path.home()))


def needs_consent(folder: str) -> bool:
    """Whether macOS shows a privacy dialog to a program that looks inside. No walk enters one that was not named."""
    if sys.platform != "darwin":
        return False
    parent, name = os.path.split(folder)
    return folder == "/Volumes" or (name in _PRIVATE_ON_MACOS and real(parent) == real(home_folder()))


def real(path: Path | str) -> Path:
    try:
        return as_path(_resolve(os.fspath(path)))
    except OSError:  # A link that may not be read, as under /proc.
        return Path(os.path.abspath(path))


@once_per_look
def _resolve(path: str) -> str:
    """As `realpath`, but the paths of one folder share the work."""
    folder, _, name = path.rpartition("/")
    is_tidy = path.startswith("/") and "//" not in path and name not in ("", ".", "..")
    if is_tidy and path.count("/") <= MAX_SHARED_DEPTH:
        plain = f"{_resolve(folder).rstrip('/')}/{name}" if folder else path
        try:
            if not stat.S_ISLNK(os.lstat(plain).st_mode):
                return plain
        except OSError:
            return plain
    return os.path.realpath(path)


def holds(folder: Path, path: Path) -> bool:
    """As `path.is_relative_to(folder)` for absolute paths, but without making another Path."""
    return f"{path}/".startswith(f"{str(folder).rstrip('/')}/")


def within(path: Path, folder: Path) -> bool:
    """Letter case is ignored, as it is by the file systems of macOS."""
    return f"{path}/".casefold().startswith(f"{str(folder).rstrip('/')}/".casefold())


def is_under(path: Path | str, folders: Iterable[str]) -> bool:
    """Whether it is one of the folders or lies in one. Compared as text, since it may be asked of every file."""
    return f"{path}/".startswith(_prefixes(tuple(folders)))


@lru_cache(maxsize=16)
def _prefixes(folders: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{folder.rstrip('/')}/" for folder in folders)


def link_target(link: Path | str) -> str | None:
    try:
        return os.readlink(link)
    except OSError:
        return None


_link_at = once_per_look(link_target)


def links_to(path: Path) -> Iterator[tuple[Path, str]]:
    """Each link on the way to a path, with its text."""
    waiting, followed = [path], 0
    while waiting and followed < MAX_LINKS:
        path = waiting.pop()
        for step in lineage(path):
            if (target := _link_at(str(step))) is not None:
                link = real(step.parent) / step.name
                yield link, target
                waiting.append(link.parent / target)
                followed += 1


def entry_names(folder: Path) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []


def links_in(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [as_path(entry.path) for entry in entries if entry.is_symlink()]
    return []


def walk(
    top: Path | str, enters: Callable[[os.DirEntry[str]], bool] = lambda _: True, *, follow_links: bool = False
) -> Iterator[os.DirEntry[str]]:
    """Every entry under a folder, the nearest first. `enters` is asked about each folder that is not a link."""
    waiting, followed = deque([str(top)]), {str(top)}
    while waiting:
        with suppress(OSError), os.scandir(waiting.popleft()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    if enters(entry):
                        waiting.append(entry.path)
                elif follow_links and os.path.isdir(entry) and (target := os.path.realpath(entry)) not in followed:
                    followed.add(target)
                    waiting.append(target)
