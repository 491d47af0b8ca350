"""Changing a file that a person may be editing too. No lock keeps an editor out, so the two edits are merged."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from wolftools.base.diffs import differences, shared_ends, split_lines
from wolftools.base.errors import WolfError, from_os_error
from wolftools.base.files import decode, read_bytes, write_file
from wolftools.base.replacing import resaved

TRIES = 50


class _Hunk(NamedTuple):
    start: int
    end: int
    added: list[str]


class _Changed(Exception):
    pass


def update_file(path: Path, change: Callable[[str], str], *, mode: int | None = None, durable: bool = True) -> None:
    """Replace a file's text with what `change` makes of it, which is asked again if the file changes meanwhile.

    An empty text stands for no file. The file keeps the encoding and the line ends that its editor gave it.
    """
    try:
        for _ in range(TRIES):
            with ExitStack() as stack, suppress(_Changed):
                # Kept open, to see what is still written to it between the last look and its replacement.
                old = stack.enter_context(open(path, "rb")) if path.exists() else None
                seen = _content(path)
                text = decode(seen, path)
                if (new := change(text)) == text:
                    return
                if new:
                    content = resaved(seen, new.encode("utf-8", "backslashreplace").decode())
                    write_file(path, content, mode=mode, durable=durable, last_look=partial(_still_holds, path, seen))
                else:
                    _still_holds(path, seen)
                    path.unlink(missing_ok=True)
                if not old or (late := os.pread(old.fileno(), os.fstat(old.fileno()).st_size, 0)) == seen:
                    return
                change = partial(rebase, new, change(decode(late, path)))
    except OSError as error:
        raise from_os_error(error, path) from None
    raise WolfError(f"{path}: another program keeps changing it; try again when that has finished")


def _content(path: Path) -> bytes:
    try:
        return read_bytes(path)
    except FileNotFoundError:
        return b""


def _still_holds(path: Path, seen: bytes) -> None:
    if _content(path) != seen:
        raise _Changed


def rebase(base: str, changed: str, present: str) -> str:
    """The change from `base` to `changed`, made in `present`. Where the two collide, `present` stands."""
    return changed if present == base else merge_lines(base, present, changed)[0]


def merge_lines(base: str, ours: str, theirs: str) -> tuple[str, bool]:
    """Both changes to `base`, and whether that lost nothing. Of two changes to one line, ours is kept.

    Unlike git, this takes changes to neighbouring lines, and additions at one place, for no conflict.
    """
    lines = split_lines(base)
    own, clean = _hunks(lines, split_lines(ours)), True
    removed = {number for hunk in own for number in range(hunk.start, hunk.end)}
    rewritten = {number for hunk in own if hunk.added for number in range(hunk.start, hunk.end)}
    added: dict[int, list[str]] = {}
    for hunk in own:
        added.setdefault(hunk.end, []).extend(hunk.added)
    for hunk in _hunks(lines, split_lines(theirs)):
        if hunk in own:
            continue
        span = set(range(hunk.start, hunk.end))
        if shared := {number for number in span & removed if lines[number].strip()}:
            clean &= not hunk.added and shared.isdisjoint(rewritten)
            if hunk.added:
                continue
        removed |= span
        added[hunk.end] = _both(added.get(hunk.end, []), hunk.added, theirs_first=bool(span))
    merged = []
    for number in range(len(lines) + 1):
        merged += added.get(number, [])
        merged += [] if number in removed else lines[number : number + 1]
    return "".join(line + "\n" for line in merged), clean


def _hunks(base: list[str], side: list[str]) -> list[_Hunk]:
    hunks = []
    for start, end, first, last in differences(base, side):
        pairs = min(end - start, last - first)  # Line by line, so that only the very same line collides.
        hunks += [_Hunk(start + n, start + n + 1, [side[first + n]]) for n in range(pairs)]
        if start + pairs < end or first + pairs < last:
            hunks.append(_Hunk(start + pairs, end, side[first + pairs : last]))
    return hunks


def _both(ours: list[str], theirs: list[str], *, theirs_first: bool) -> list[str]:
    """Two additions at one place. What they open with stands once, and no line moves under the other's heading."""
    if theirs_first:
        ours, theirs = theirs, ours
    same, _ = shared_ends(ours, theirs)
    opening, ours, theirs = ours[:same], ours[same:], theirs[same:]
    ours_top, theirs_top = (list(takewhile(lambda line: not line.startswith("#"), side)) for side in (ours, theirs))
    fresh = [line for line in theirs_top if not (line.startswith("- ") and line in ours_top)]
    return [*opening, *ours_top, *fresh, *ours[len(ours_top) :], *theirs[len(theirs_top) :]]
