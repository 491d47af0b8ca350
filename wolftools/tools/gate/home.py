"""The home folder's hidden entries are closed, since any of them may hold a secret. This lists the exceptions."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from wolftools.base.child import absolute_entries
from wolftools.base.files import text_if_readable
from wolftools.base.paths import as_path, holds, home_folder, links_in, once_per_look, paths_in, real, within
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import trusted_projects

# Programs write to these as they run, so a confined command gets a private copy.
CACHES = (
    *(".cargo", ".rustup", ".npm", ".yarn", ".bun", ".ccache", ".m2/repository", ".m2/wrapper", ".nuget/packages"),
    *(".gradle/caches", ".gradle/wrapper", ".gradle/jdks", ".local/share/pnpm", "go/pkg"),
)
_IN_CACHE_HOME = (
    *("pip", "uv", "pre-commit", "prek", "pypoetry/virtualenvs", "go-build", "ccache", "deno", "zig", "coursier"),
    *("node", "node-gyp", "yarn", "ms-playwright"),
)
CACHE_VARIABLES = ("CARGO_HOME", "RUSTUP_HOME", "GOMODCACHE", "GOCACHE", "UV_CACHE_DIR", "PRE_COMMIT_HOME")
_TOOLCHAINS = (
    *(".pyenv", ".virtualenvs", ".conda/envs", ".nvm", ".fnm", ".volta", ".rbenv", ".rvm", ".gem", ".asdf"),
    *(".sdkman", ".jdks", ".dotnet", ".ghcup", ".cabal/store", ".stack/programs", ".opam", ".nix-profile"),
    *(".local/bin", ".local/lib", ".local/pipx", ".tool-versions", ".python-version", ".nvmrc", ".editorconfig"),
    *(f".local/share/{name}" for name in ("uv/python", "uv/tools", "pipx", "virtualenvs", "mise", "fnm", "gem")),
    *("Library/Python", "Library/Developer", "Library/Java", "Library/pnpm", "Library/Caches/ms-playwright"),
)
CREDENTIALS = (
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".local/share/gem/credentials"),
    *(".npm/_logs", ".dotnet/corefx", ".rvm/user"),
)
_TOOLCHAIN_VARIABLES = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "NVM_DIR", "GOROOT", "JAVA_HOME", "ANDROID_HOME", "DOTNET_ROOT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)
_GIT_CONFIG = (".gitconfig", ".config/git/config", ".config/git/ignore", ".config/git/attributes")
_GIT_SETTING = re.compile(r'^(?:\s*\[[^]\n]*\])?\s*(\w+)\s*=\s*(?:"([^"\n\0]+)"|([^#;\n\0]+))', re.MULTILINE)
_NAMING_A_FILE = ("excludesfile", "attributesfile", "hookspath", "template")
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_MOVED_BY = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")


def is_hidden_name(name: str) -> bool:
    return name.startswith(".") or name.casefold() in ("library", "snap")


@once_per_look
def all_workspaces(workspace: Workspace) -> list[Path]:
    """This workspace and the owner's others, whose keys and protected files count as its own."""
    base = home_folder() / ".wolffish"
    others = [base / "workspace", *(base / "agents").glob("*")]
    return list(dict.fromkeys(real(root) for root in (workspace.root, *others)))


def cache_home() -> Path:
    moved = as_path(os.environ.get("XDG_CACHE_HOME", ""))
    return moved if moved.is_absolute() else home_folder() / ".cache"


@once_per_look
def caches() -> list[Path]:
    """Those that exist, as they are named."""
    named = paths_in(home_folder(), CACHES) + paths_in(cache_home(), _IN_CACHE_HOME)
    named += [as_path(os.environ.get(name, "")) for name in CACHE_VARIABLES]
    found = [path for path in named if path.is_absolute() and os.path.isdir(path)]
    return [path for path in found if not holds(real(path), real(home_folder()))]


class Home:
    """Answers many questions from one look at the home folder."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.root = workspace, real(home_folder())

    def closes(self, target: Path) -> bool:
        """`target` has had its links followed."""
        closed = [place for place in self.closed_elsewhere if within(target, place)]
        below = target.parts[len(self.root.parts) :]
        if below and within(target, self.root) and is_hidden_name(below[0]):
            closed.append(self.root / below[0])
        if not closed:
            return False
        innermost = max(closed, key=lambda place: len(place.parts))
        return not any(holds(place, target) and holds(innermost, place) for place in self.open_places)

    @cached_property
    def closed_elsewhere(self) -> list[Path]:
        """What hidden entries link to, as they do where dotfiles are kept in a repository."""
        named = (as_path(os.environ.get(variable, "")) for variable in _MOVED_BY)
        moved = [path for path in named if path.is_absolute()]
        links = [link for link in links_in(self.root) if is_hidden_name(link.name)] + links_in(self.root / ".config")
        if not (targets := set(map(real, moved + links))):
            return []
        needed = [self.root, *trusted_projects(self._workspace)]
        targets = {target for target in targets if not any(folder.is_relative_to(target) for folder in needed)}
        return sorted(target for target in targets if os.path.isfile(target) or os.path.isdir(target))

    @cached_property
    def caches(self) -> list[Path]:
        return caches()

    @cached_property
    def always_open(self) -> list[Path]:
        """Toolchains, git's config, the workspaces and what the owner adds, each as it is named."""
        workspace, home = self._workspace, home_folder()
        named = paths_in(home, _TOOLCHAINS) + self.caches + [*_git_config(home), *_programs()]
        named += filter(Path.is_absolute, (as_path(os.environ.get(name, "")) for name in _TOOLCHAIN_VARIABLES))
        named += [workspace.root, *all_workspaces(workspace), *self._linked_from_workspace()]
        return self._usable(named + [home / os.path.expanduser(name) for name in workspace.config.confinement.paths])

    @cached_property
    def open_places(self) -> list[Path]:
        """With links followed, and with the owner's own folders, which a command sees once they have been searched."""
        workspace = self._workspace
        own = [folder for folder, _ in workspace.config.sources] + workspace.received_folders(only_declared=True)
        own += trusted_projects(workspace) + python_path()
        return list(map(real, self.always_open + self._usable(own)))

    def _usable(self, named: list[Path]) -> list[Path]:
        found = dict.fromkeys(as_path(os.path.abspath(path)) for path in named if os.path.exists(path))
        return [path for path in found if not holds(real(path), self.root)]

    def _linked_from_workspace(self) -> list[Path]:
        workspace = self._workspace
        folders = (workspace.cerebellum, workspace.root / "skills", workspace.root / "tools")
        return [link for folder in folders for link in links_in(folder)]


def _git_config(home: Path) -> list[Path]:
    found = paths_in(home, _GIT_CONFIG)
    if os.path.isabs(moved := os.environ.get("XDG_CONFIG_HOME", "")):
        found += [Path(moved, "git", name) for name in ("config", "ignore", "attributes")]
    files = with_git_includes(found)
    return files + [file.parent / name for file in files for name in git_paths(file, *_NAMING_A_FILE)]


def git_paths(config: Path, *keys: str) -> list[str]:
    """The paths that one of git's config files gives for these keys, in any section."""
    settings = _GIT_SETTING.findall(text_if_readable(config))
    return [os.path.expanduser((quoted or bare).strip()) for key, quoted, bare in settings if key.lower() in keys]


def with_git_includes(configs: list[Path]) -> list[Path]:
    """These config files, and all that they include, whatever the condition."""
    found, read = list(configs), set()
    for file in found:  # It grows as included files are found.
        place = real(file.parent) / file.name
        if place not in read:
            read.add(place)
            found += [file.parent / name for name in git_paths(file, "path")]
    return found


def _programs() -> Iterator[Path]:
    """The folders on PATH and the programs linked from them, each with its libraries; and the Python that runs us."""
    yield from (*map(as_path, (sys.prefix, sys.base_prefix, sys.executable)), Path(__file__).parents[2])
    for name in absolute_entries("PATH").split(os.pathsep):
        if name and name not in _SYSTEM_PROGRAMS:
            programs = [link for link in links_in(as_path(name)) if os.path.isfile(link) and os.access(link, os.X_OK)]
            yield from (as_path(name), *programs)
            for folder in {real(name), *(real(program).parent for program in programs)}:
                if folder.name in ("bin", "condabin"):
                    yield from _installation(folder)


def _installation(programs: Path) -> list[Path]:
    """The rest of such a folder, as of ~/.local or another agent's home, may hold a login."""
    prefix = programs.parent
    if (prefix / "conda-meta").is_dir():
        return [prefix]
    shared = [] if prefix.name == ".local" or prefix == real(home_folder()) else ["share"]
    return [programs, *paths_in(prefix, (*_BESIDE_PROGRAMS, *shared))]


def python_path() -> list[Path]:
    return [as_path(name) for name in absolute_entries("PYTHONPATH").split(os.pathsep) if name]
