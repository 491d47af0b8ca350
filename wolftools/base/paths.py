"""Where a path leads, and what lies under a folder."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

MAX_LINKS = 40


def real(path: Path | str) -> Path:
    try:
        return Path(os.path.realpath(path))
    except OSError:  # A link that may not be read, as under /proc.
        return Path(os.path.abspath(path))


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
    with suppress(OSError):
        return os.readlink(link)
    return None


def links_to(path: Path) -> Iterator[tuple[Path, str]]:
    """Each link on the way to a path, with its text."""
    waiting, followed = [path], 0
    while waiting and followed < MAX_LINKS:
        path = waiting.pop()
        for step in (path, *path.parents):
            if (target := link_target(step)) is not None:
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
        return [Path(entry.path) for entry in entries if entry.is_symlink()]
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
