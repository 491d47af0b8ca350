"""The uses of the network that can stay in the sandbox: the project's loopback, its allowed hosts, a package install.

Like the rest of a command's reach this is a guess. The kernel and the proxy hold a command to what was approved.
"""

import configparser
import os
import re
import shutil
import sys
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from wolftools.base.child import absolute_entries
from wolftools.base.files import text_if_readable
from wolftools.base.paths import real
from wolftools.base.text import lazy_regex
from wolftools.tools.gate.project_files import programs_in
from wolftools.tools.gate.protected import is_named_like_a_secret
from wolftools.tools.gate.shell_syntax import ShellLine
from wolftools.workspace.hosts import covers, host_and_port, is_address, is_loopback, spelt

_FETCHERS = ("curl", "wget", "xh", "http", "https", "nc", "ncat")
_PIP = lazy_regex(r"(?:python[\d.]* -m )?pip[\d.]* install(?: |$)")
_NPM = lazy_regex(r"npm (?:install|i|ci|add|update)(?: |$)")
_CARGO = lazy_regex(r"cargo (?:add|fetch|update)(?: |$)")
_CARGO_BUILD = lazy_regex(r"cargo (?:build|check|clippy|test|bench|doc|tree)(?: |$)")
_URL = lazy_regex(r"(?:[\w+-]+://)[^\s'\"]+")
_PIP_SETTINGS = ("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert")

_PYPI = ("https://pypi.org", "https://files.pythonhosted.org")
_NPM_REGISTRY = "https://registry.npmjs.org"
_CRATES = ("https://index.crates.io", "https://static.crates.io")

Invocation = tuple[list[str], Path]  # A command's words, and where it runs.


class _MustLeave(Exception):
    """It could not work in the sandbox."""


@dataclass
class NetworkUse:
    hosts: list[str] = field(default_factory=list)  # What it needs, as the owner would allow them.
    indexes: list[str] = field(default_factory=list)  # What only a package manager fetches from.
    variables: dict[str, str] = field(default_factory=dict)  # Settings from files that the sandbox hides.
    programs: list[Path] = field(default_factory=list)  # Folders on PATH that it installs into.
    fetches_own_only: bool = False  # Its curl and wget plainly name the project's own servers, and nothing else.


def network_use(
    line: ShellLine, invocations: list[Invocation], project: Path, allowed: list[str], environment: dict[str, str]
) -> NetworkUse | None:
    """`invocations` are the line's commands that plainly use the network. None if one must leave the sandbox."""
    use = NetworkUse()
    try:
        for words, folder in invocations:
            if os.path.basename(words[0]) in _FETCHERS:
                use.hosts += _fetched(words, allowed)
            else:
                use.indexes += _hosts_of(_installed_from(line, words, folder, project, environment, use))
        use.hosts = list(dict.fromkeys(use.hosts + use.indexes))
    except (_MustLeave, ValueError):
        return None
    if any(_CARGO_BUILD.match(" ".join(command.words)) for command in line.commands):
        with suppress(_MustLeave, ValueError):  # Its cache does not last, so it fetches its packages as it builds.
            use.indexes += _hosts_of(_cargo_urls(project))
    fetches = [words for words, _ in invocations if os.path.basename(words[0]) in _FETCHERS]
    use.fetches_own_only = bool(fetches) and not any(_may_need_proxy(words, allowed + use.hosts) for words in fetches)
    installs = [words for words, _ in invocations if os.path.basename(words[0]) not in _FETCHERS]
    others = " ".join(word for command in line.commands if command.words not in installs for word in command.words)
    use.indexes = [host for host in use.indexes if host not in others]
    return use


def missing(hosts: list[str], allowed: list[str]) -> list[str]:
    return [host for host in hosts if not covers(allowed, *_with_port(host))]


def _with_port(text: str) -> tuple[str, int]:
    host, port = host_and_port(text)
    return host, port or (80 if text.startswith("http://") else 443)


def _fetched(words: list[str], allowed: list[str]) -> list[str]:
    """The allowed hosts that it names. It must name one, or the loopback, and no other."""
    hosts, names_loopback = [], False
    for word in words[1:]:
        is_url = bool(re.match(r"\w+://", word))
        try:
            host, port = _with_port(re.sub(r":\$\{?\w+\}?", "", word if is_url else f"http://{word}"))
        except ValueError:
            host, port = "", 0
        if is_loopback(host) and spelt(host, port) not in allowed:
            names_loopback = True
        elif covers(allowed, host, port):
            hosts.append(spelt(host, port))
        elif is_url:
            raise _MustLeave
    if not (hosts or names_loopback):
        raise _MustLeave
    return hosts


def _may_need_proxy(words: list[str], allowed: list[str]) -> bool:
    for word in words[1:]:
        if re.search(r":\$", word):  # The port is not known.
            return True
        with suppress(ValueError):
            if covers(allowed, *_with_port(word if "://" in word else f"http://{word}")):
                return True
    return False


def _hosts_of(urls: list[str]) -> list[str]:
    hosts = []
    for url in urls:
        url = re.sub(r"^(?:git|sparse)\+", "", url)
        if url.startswith("file:") or "://" not in url:
            continue
        if not re.match(r"https?://[^/@]+(?:/|$)", url):  # The sandbox has no logins, and the proxy speaks only HTTP.
            raise _MustLeave
        host, port = host_and_port(url)
        if is_address(host) or is_loopback(host):  # Never all the ports of a machine nearby.
            host, port = _with_port(url)
        hosts.append(spelt(host, port))
        if host == "localhost":
            hosts.append(spelt("127.0.0.1", port))
    return hosts


def _installed_from(
    line: ShellLine, words: list[str], folder: Path, project: Path, environment: dict[str, str], use: NetworkUse
) -> list[str]:
    said = " ".join([os.path.basename(words[0]), *words[1:4]])
    assigned = (token.value.partition("=") for token in line.tokens if token.kind == "word")
    environment = environment | {name: value for name, equals, value in assigned if equals}
    if not real(folder).is_relative_to(project):
        raise _MustLeave
    if _PIP.match(said):
        programs = _pip_programs(line, words, folder, project, environment, use)
        return _pip_urls([*words, *_requirements(words, folder, project)], programs, environment, use)
    if _NPM.match(said) and not any(re.match(r"-g$|--(?:global|location|prefix)", word) for word in words):
        return _npm_urls(words, folder, environment, use)
    if _CARGO.match(said) and "--registry" not in words:
        return _cargo_urls(folder) + _URL.findall(" ".join(words))
    raise _MustLeave


def _values(words: list[str], *options: str) -> list[str]:
    spread = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return [value for option, value in pairwise(spread) if option in options]


def _pip_programs(
    line: ShellLine, words: list[str], folder: Path, project: Path, environment: dict[str, str], use: NetworkUse
) -> Path:
    """The folder of the pip that would run. What it installs must land in the project."""
    sourced = [command.words[-1] for command in line.commands if command.words]
    named = [words[0]] if "/" in words[0] else [name for name in sourced if name.endswith("/activate")]
    program = named[-1] if named else shutil.which(words[0], path=absolute_entries("PATH", environment))
    programs = real((folder / os.path.expanduser(program or "/")).parent)
    targets = [real(folder / os.path.expanduser(name)) for name in _values(words, "-t", "--target", "--prefix")]
    for place in targets or [programs]:
        is_ours = place.is_relative_to(real(sys.prefix))
        if "--user" in words or "$" in str(place) or is_ours or not place.is_relative_to(project):
            raise _MustLeave
    if not targets and programs in programs_in(project) and os.path.isfile(programs.parent / "pyvenv.cfg"):
        use.programs.append(programs)
    return programs


def _requirements(words: list[str], folder: Path, project: Path) -> list[str]:
    """The words of the files that it names. The model is told their hosts, so they must be files that it may read."""
    files = [real(folder / name) for name in _values(words, "-r", "--requirement")]
    readable = [file for file in files if file.is_relative_to(project) and not is_named_like_a_secret(file)]
    text = "\n".join(map(text_if_readable, filter(os.path.isfile, readable)))
    return re.sub(r"(?m)(?:^|\s)#.*", "", text).split()


def _pip_urls(words: list[str], programs: Path, environment: dict[str, str], use: NetworkUse) -> list[str]:
    settings = _pip_settings(programs.parent, environment)
    use.variables |= {_pip_variable(name): value for name, value in settings.items()}
    urls = _URL.findall(" ".join(words)) + settings.get("find-links", "").split()
    if "--no-index" in words or settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        return urls
    index = (_values(words, "-i", "--index-url") or [settings.get("index-url", _PYPI[0])])[-1]
    if "$" in index:
        raise _MustLeave
    urls += [index, *settings.get("extra-index-url", "").split()]
    return [*urls, *_PYPI] if any(url.startswith(_PYPI[0]) for url in urls) else urls


def _pip_settings(prefix: Path, environment: dict[str, str]) -> dict[str, str]:
    config_home = Path(environment.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = [Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf", config_home / "pip/pip.conf", prefix / "pip.conf"]
    named = os.environ.get("PIP_CONFIG_FILE")
    files = [] if named == os.devnull else [*files, Path(named or os.devnull)]
    parser = configparser.RawConfigParser()
    for file in filter(os.path.isfile, files):
        with suppress(configparser.Error):
            parser.read_string(text_if_readable(file))
    sections = [parser[name] for name in ("global", "install") if name in parser]
    settings = {key.replace("_", "-"): value for section in sections for key, value in section.items()}
    settings |= {name: environment[_pip_variable(name)] for name in _PIP_SETTINGS if _pip_variable(name) in environment}
    if any("@" in settings.get(name, "") for name in _PIP_SETTINGS):
        raise _MustLeave
    return {name: settings[name] for name in _PIP_SETTINGS if settings.get(name)}


def _pip_variable(setting: str) -> str:
    return "PIP_" + setting.upper().replace("-", "_")


def _npm_urls(words: list[str], folder: Path, environment: dict[str, str], use: NetworkUse) -> list[str]:
    settings: dict[str, str] = {}
    for file in filter(os.path.isfile, (Path.home() / ".npmrc", folder / ".npmrc")):
        settings |= re.findall(r"""(?m)^\s*([^\s#;=]+)\s*=\s*["']?([^\s"']*)""", text_if_readable(file))
    for name, value in environment.items():
        if name.lower().startswith("npm_config_"):
            settings[name.lower().removeprefix("npm_config_").replace("_", "-")] = value
    registry = (_values(words, "--registry") or [settings.get("registry", _NPM_REGISTRY)])[-1]
    scoped = any(name.endswith(":registry") for name in settings)
    has_login = any(name.startswith(f"//{registry.partition('//')[2].partition('/')[0]}/") for name in settings)
    if scoped or "$" in registry or (has_login and not registry.startswith(_NPM_REGISTRY)):
        raise _MustLeave
    kept = ("ignore-scripts", "cafile", "legacy-peer-deps", "save-exact", "before", "min-release-age")
    use.variables |= {f"npm_config_{name.replace('-', '_')}": settings[name] for name in kept if name in settings}
    use.variables["npm_config_registry"] = registry
    return [registry, *_URL.findall(" ".join(words))]


def _cargo_urls(folder: Path) -> list[str]:
    """Cargo reads its own settings in the sandbox."""
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    sources: dict[str, dict[str, str]] = {}
    for place in (home, *(above / ".cargo" for above in (*reversed(folder.parents), folder))):
        if os.path.isfile(place / "config.toml"):
            settings = tomllib.loads(text_if_readable(place / "config.toml"))
            for table in (settings.get("registries"), settings.get("source")):
                sources |= table if isinstance(table, dict) else {}
    try:
        replacement = sources.get("crates-io", {}).get("replace-with")
        source = sources.get(replacement, {}) if replacement else None
        return list(_CRATES) if source is None else [str(source.get("registry") or source.get("index") or "")]
    except (AttributeError, TypeError):  # Cargo will say what is wrong with it.
        raise _MustLeave from None
