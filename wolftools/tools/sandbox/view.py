"""The file system as a confined command sees it: a kind of access for each path, where the deepest wins."""

import os
from pathlib import Path
from typing import Literal

from wolftools.base.paths import as_path, entry_names, is_under, lineage, links_to, one_look, paths_in, real
from wolftools.tools.gate.home import cache_home, is_hidden_name
from wolftools.tools.sandbox.plan import Plan
from wolftools.tools.sandbox.survey import Survey

# `empty` and `private` show only what is named within them, and `private` takes writes that end with the command.
Access = Literal["read", "write", "link", "cache", "empty", "private", "hidden"]

RUN = Path("/run")
MAX_LOOSE_FILES = 200  # If the home folder itself has more, a command sees only those that it names.
_KEPT_IN_RUN = ("media", "current-system", "booted-system")  # Removable disks, and the programs of NixOS and Guix.


@one_look()
def view_of(plan: Plan, survey: Survey) -> dict[Path, Access]:
    """In order, so that each path comes after those above it."""
    view = _closed(plan, survey)
    caches = set(map(real, plan.caches))
    for cache in caches:
        if caches.isdisjoint(lineage(cache)[1:]):
            view[cache] = "cache"
    for target, path in sorted((real(path), path) for path in {*survey.opened, *map(as_path, plan.caches)}):
        if not is_shown(target, view) and target not in view:  # A closed folder itself stays so.
            view[target] = "read"
        if target != path:
            view |= {link: "link" for link, _ in links_to(path) if not is_shown(link, view)}

    guarded = {path for path in survey.by_name | survey.by_place if str(path) not in plan.writable}
    read_only = set(filter(os.path.exists, guarded | survey.unkept))
    # A mount point cannot be renamed, so nothing can be carried away from the place that guards it.
    placed = (*survey.by_place, *survey.links, *map(as_path, plan.hidden))
    parents = {folder for path in placed for folder in lineage(path)[1:]}
    above = {folder for folder in parents if plan.is_writable(folder) and os.path.isdir(folder)}
    view |= {path: "write" for path in above if read_only.isdisjoint(lineage(path))}
    view |= {path: "write" for path in map(as_path, plan.writable) if survey.unkept.isdisjoint(path.parents)}
    view |= dict.fromkeys(read_only, "read")

    _hide(plan, survey, view)
    return dict(sorted(view.items(), key=lambda item: item[0].parts))


def _hide(plan: Plan, survey: Survey, view: dict[Path, Access]) -> None:
    """Last, so that nothing can uncover them. Only a place that the command may write shows through."""
    for path in sorted(filter(os.path.exists, survey.hidden), key=lambda path: path.parts):
        if _nearest(path, view) == "hidden" or not (is_shown(path, view) or str(path) in plan.hidden):
            continue
        inside = f"{path}/"
        through = [place for place in plan.writable if place.startswith(inside)]
        for other in [other for other in view if str(other).startswith(inside)]:
            if not is_under(other, through):
                del view[other]
        view[path] = "empty" if through else "hidden"


def _closed(plan: Plan, survey: Survey) -> dict[Path, Access]:
    """The folders that are shown entry by entry, or not at all."""
    listed = {RUN: list(_KEPT_IN_RUN if plan.automatic else ())} if RUN.is_dir() else {}
    if survey.home.is_dir() and survey.home.parent != survey.home:
        names = [name for name in entry_names(survey.home) if not is_hidden_name(name)]
        folders = [name for name in names if os.path.isdir(survey.home / name)]
        listed[survey.home] = names if len(names) - len(folders) <= MAX_LOOSE_FILES else folders
    listed |= {folder: entry_names(folder) for folder in map(as_path, plan.frozen)}
    view: dict[Path, Access] = {}
    for folder, names in listed.items():
        for path in filter(os.path.lexists, paths_in(folder, names)):
            view[path] = "link" if path.is_symlink() else "read"
    view |= dict.fromkeys((*listed, *survey.unsearched, *map(as_path, plan.closed)), "empty")
    for folder in (cache_home(), survey.home / ".npm"):
        if not survey.home.is_relative_to(real(folder)) and (os.path.isdir(folder) or not is_shown(real(folder), view)):
            view |= {link: "link" for link, _ in links_to(folder) if not is_shown(link, view)}
            view[real(folder)] = "private"
    return view


def is_shown(path: Path, view: dict[Path, Access]) -> bool:
    return _nearest(path, view) not in ("empty", "private", "hidden")


def _nearest(path: Path, view: dict[Path, Access]) -> Access:
    return next(filter(None, map(view.get, lineage(path))), "read")
