"""Finding secrets, guarded files and hard links before a command runs. What is too large to search is closed to it."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from wolftools.base.paths import as_path, is_under, links_to, needs_consent, real, walk
from wolftools.base.remade import is_remade
from wolftools.tools.gate.home import is_hidden_name
from wolftools.tools.gate.project_files import GUARDED_NAMES, run_by_git
from wolftools.tools.gate.protected import MAX_FILES_SEARCHED, SECRET_NAME, SecretFiles
from wolftools.tools.sandbox.baseline import Baseline, inode, stamp_of
from wolftools.tools.sandbox.plan import Plan
from wolftools.workspace.instructions import guarded_imports, is_instruction_file

# Of the home folder's ordinary folders that a command does not name: the entries of each, and of all.
MAX_UNNAMED = 2_000
MAX_ALL_UNNAMED = 10_000
MAX_MOUNT_PATH = 4000  # Bubblewrap puts a prefix before each.
MAX_MOUNTS = 64  # Of one kind. Each slows the start of the command, and makes the next slower.
MAX_MOUNTS_FOR_INSTALL = 1000

_PACKAGE = re.compile(r".*?/(?:site-packages|node_modules)/[^/]+")
_NOT_SEARCHED = frozenset(
    f"/{name}"
    for name in ("proc", "sys", "dev", "run", "usr", "bin", "sbin", "lib", "lib64", "nix", "gnu", "snap", "System")
)


class Survey:
    """The state of things before a command runs. `unkept` is what the checkpoint has no copy of.

    `unlinked` has, by folder, the inodes that the checkpoint has only just found to have one name.
    """

    def __init__(
        self,
        plan: Plan,
        secrets: SecretFiles,
        unkept: Collection[str] = (),
        unlinked: dict[str, set[int]] | None = None,
    ) -> None:
        self._unlinked = unlinked or {}
        self._plan, self._secrets, self.home = plan, secrets, secrets.home.root
        self.hidden = set(map(as_path, plan.hidden))
        self.unsearched: set[Path] = set()
        self.opened = list(map(as_path, plan.opened))
        self.by_name: set[Path] = set()  # Guarded wherever they are moved.
        self.by_place = set(map(as_path, plan.read_only))  # Guarded, and the folders above must stay where they are.
        self.links: dict[Path, str] = {}  # No mount can cover a link, but the folders above must stay too.
        self._named: list[tuple[str, int]] = []
        self._in_packages: list[tuple[str, int]] = []
        self._unreadable: list[str] = []
        self._hard_links: dict[tuple[int, int], list[str]] = defaultdict(list)  # By inode and number of names.
        self._remade: set[str] = set()  # Each folder that is, or lies within, one that a tool can make again.
        self._done = {*_NOT_SEARCHED, *plan.hidden, *plan.closed, *plan.frozen, *map(os.path.realpath, plan.caches)}

        if not plan.reads_named_only:
            self._search()
        linked_out = self._sort_hard_links()
        self.unkept = _fewest({*map(Path, unkept), *linked_out}, plan)
        self.by_name = set(filter(plan.is_writable, self.by_name))
        self.by_place = {path for path in self.by_place if plan.is_writable(path) and str(path) not in plan.writable}
        project = plan.project if plan.changes_project else None
        self.baseline = Baseline(
            project,
            root=inode(project or "/"),
            named=self._named,
            placed=[str(path) for path in self.by_place if os.path.lexists(path)],
            absent=[str(path) for path in self.by_place if not os.path.lexists(path)],
            links=[(str(link), target) for link, target in self.links.items()],
            closed=self._unreadable,
            in_packages=self._in_packages,
            within=plan.writable if plan.background else None,
        )

    def _search(self) -> None:
        folders = set(map(Path, self._plan.searched))
        if project := self._plan.project:
            self.opened.append(Path(project))
            linked = self._search_project(project)
            self.opened += linked
            folders |= {real(link) for link in linked if link.is_dir()}
            folders = {folder for folder in folders if not folder.is_relative_to(project)}
            self._done.add(project)
        names_home = any(map(self.home.is_relative_to, folders))
        for folder in sorted(folders | {self.home}, reverse=True):  # The innermost first, so that each gets its share.
            if folder == self.home and not names_home:
                self._search_within(folder, MAX_UNNAMED, MAX_ALL_UNNAMED)
            elif str(folder) not in _NOT_SEARCHED and not any(str(up) in _NOT_SEARCHED for up in folder.parents):
                self._search_within(folder, MAX_FILES_SEARCHED, MAX_FILES_SEARCHED)
            self._done.add(str(folder))

    def _search_within(self, folder: Path, most_in_each: int, most_in_all: int) -> None:
        too_large = set()
        for entry in sorted(walk(folder, lambda _: False), key=lambda entry: entry.name):
            if folder == self.home and is_hidden_name(entry.name):
                continue
            self._note(entry)
            if entry.is_dir(follow_symlinks=False) and self._is_worth_searching(entry):
                for count, inner in enumerate(walk(entry.path, self._is_worth_searching), 1):
                    most_in_all -= 1
                    if count > most_in_each or most_in_all < 0:
                        too_large.add(Path(entry.path))
                        break
                    self._note(inner)
        self.unsearched |= too_large if len(too_large) <= MAX_MOUNTS or folder == self.home else {folder}

    def _is_worth_searching(self, folder: os.DirEntry[str]) -> bool:
        if folder.path in self._done or folder.name == ".git" or is_remade(folder.path):
            return False
        if needs_consent(folder.path) and Path(folder.path) not in self.opened:
            self.unsearched.add(Path(folder.path))
            return False
        return self._can_be_searched(folder.path)

    def _can_be_searched(self, folder: str) -> bool:
        """One that cannot may hold anything, and its owner could open it."""
        try:
            os.scandir(f"{folder}/.").close()
        except PermissionError:
            if not (self._plan.is_writable(Path(folder)) or os.access(folder, os.X_OK)):
                return False
        except OSError:
            folder = os.path.dirname(folder)
            while len(os.fsencode(folder)) > MAX_MOUNT_PATH:
                folder = os.path.dirname(folder)
        else:
            return True
        self.hidden.add(Path(folder))
        self._unreadable.append(folder)
        return False

    def _search_project(self, project: str) -> list[Path]:
        """Returns its links to other parts of the home folder, which the command is taken to name."""
        linked = []
        for entry in walk(project, self._enters):
            self._note(entry)
            if entry.name.casefold() in GUARDED_NAMES:
                self._note_guarded(Path(entry.path))
            elif entry.is_symlink() and not self._is_in_package(entry.path):
                target = real(entry.path)
                is_elsewhere = self.home in target.parents and not target.is_relative_to(project)
                if is_elsewhere and os.path.exists(target) and not self._secrets.why(Path(entry.path)):
                    linked.append(Path(entry.path))
        return linked

    def _enters(self, folder: os.DirEntry[str]) -> bool:
        if self._is_in_package(folder.path) or is_remade(folder.path):
            self._remade.add(folder.path)
        return folder.name != ".git" and self._can_be_searched(folder.path)

    def _note(self, entry: os.DirEntry[str]) -> None:
        if SECRET_NAME.fullmatch(entry.name) and self._secrets.by_name(Path(entry.path)):
            if not self._is_doomed(entry.path):
                self.hidden.add(real(entry.path))
        elif entry.is_file(follow_symlinks=False):
            if entry.inode() in self._unlinked.get(entry.path.rpartition("/")[0], ()):
                return
            try:  # `suppress` would take a third as long as the call.
                names = entry.stat().st_nlink
            except OSError:
                return
            if names > 1:
                self._hard_links[entry.inode(), names].append(entry.path)

    def _is_doomed(self, path: str) -> bool:
        """It came with a package that the command deletes first of all, and a mount would stop that half way."""
        return is_under(path, self._plan.removed) and self._is_in_package(path)

    def _is_in_package(self, path: str) -> bool:
        return path.rpartition("/")[0] in self._remade

    def _note_guarded(self, path: Path) -> None:
        if self._is_in_package(str(path)) and path.name != ".git":
            # It may be deleted with its package, but not changed.
            self._in_packages.append((str(path), stamp_of(path)))
            return
        self._named.append((str(path), inode(path.parent)))
        self._guard(path, self.by_name)
        for imported in guarded_imports(path) if is_instruction_file(path) else ():
            self._guard(imported, self.by_place)
        for place in run_by_git(path.parent) if path.name.casefold() == ".git" else ():
            self._guard(place, self.by_place)

    def _guard(self, path: Path, kind: set[Path]) -> None:
        self.links |= {link: target for link, target in links_to(path) if self._plan.is_writable(link)}
        (self.by_place if path.is_symlink() else kind).add(real(path))

    def _sort_hard_links(self) -> list[Path]:
        """Hide those that lead to a secret. Returns those through which a write would leave the writable places."""
        linked_out: list[Path] = []
        secret_inodes = {inode(path) for path in self.hidden}
        for (number, names), paths in self._hard_links.items():
            own = [path for path in paths if not self._is_in_package(path)]
            inside = [path for path in paths if is_under(path, self._plan.writable)]
            if number in secret_inodes or (own and len(paths) < names and self._secrets.holds_inode(number)):
                self.hidden.update(map(Path, paths))
            elif len(inside) < names:
                kept = (path for path in inside if not self._is_doomed(path))
                linked_out += (Path(path if path in own else _package_of(path)) for path in kept)
        return linked_out


def _package_of(file: str) -> str:
    """A package goes whole, which spares `_fewest` a hundred thousand paths."""
    package = _PACKAGE.match(file)
    return package[0] if package else os.path.dirname(file)


def _fewest(paths: set[Path], plan: Plan) -> set[Path]:
    """The writable ones and perhaps more, by naming the folders of the deepest in their place."""
    # An install adds a package beside the others, so their folder must not stand in for them.
    most = MAX_MOUNTS_FOR_INSTALL if plan.installs else MAX_MOUNTS
    paths = set(filter(plan.is_writable, paths))
    while len(paths) > most:
        deepest = max(len(path.parts) for path in paths)
        paths = {path.parent if len(path.parts) == deepest else path for path in paths}
    return {path for path in paths if paths.isdisjoint(path.parents)}
