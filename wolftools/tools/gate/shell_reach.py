"""What a command plainly sets out to do that the sandbox would stop, and so whether it runs confined.

This is a guess, and nothing rests on it: what it misses runs confined, and what it finds is put to the owner.
"""

import os
import re
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from wolftools.base.paths import real
from wolftools.base.text import lazy_regex
from wolftools.tools.caller import Caller
from wolftools.tools.gate import project_files, protected
from wolftools.tools.gate.home import cache_home
from wolftools.tools.gate.rules import Concern, Weight
from wolftools.tools.gate.shell_syntax import ShellLine
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import repository_of

MAX_PATHS = 200
STAGING = ("add", "rm", "mv")
BRANCHING = ("branch", "checkout", "switch")

_NETWORK_PROGRAMS = (
    "curl|wget|xh|https?|aria2c|lynx|w3m|links|ssh|scp|sftp|ftp|nc|ncat|socat|telnet|dig|nslookup|host|ping|traceroute"
    "|whois|gh|glab|s?mail|sendmail|mutt|himalaya|notmuch|yt-dlp|kubectl|aws|gcloud|uvx"
)
_GIT_NETWORK = "push|pull|fetch|clone|ls-remote"
# Anywhere in a command's text, since `env` or `sh -c` may stand before the program.
_MENTIONS_NETWORK = lazy_regex(
    rf"://|/dev/(?:tcp|udp)|(?m:^(?>.*?\bgit\b).*\b(?:{_GIT_NETWORK})\b)"
    rf"|(?<![\w.-])(?:{_NETWORK_PROGRAMS}|rsync|wolf(?:-\w+)?)(?![\w./-])"
)
_NETWORK = lazy_regex(
    rf"(?:{_NETWORK_PROGRAMS}|rsync .*\S:\S*|git (?:{_GIT_NETWORK}|submodule update)"
    r"|(?:(?:python[\d.]* -m |uv )?pip[\d.]*|pipx|gem|bundle|brew|apt|apt-get|dnf|conda|poetry|composer) "
    r"(?:install|uninstall|download|update|upgrade|add)"
    r"|uv (?:add|sync|lock|tool)|(?:npm|pnpm|yarn|bun) (?:install|i|ci|add|update|publish|view|outdated|audit)"
    r"|cargo (?:install|fetch|add|update|publish|search)|go (?:get|install|mod download|mod tidy))(?: |$)"
)
_BEYOND = lazy_regex(
    r"(?:sudo|doas|su|systemctl|launchctl|crontab|docker|podman|tmux|kill|pkill|killall|open|xdg-open|osascript"
    r"|notify-send|pbcopy|wl-copy|xclip|wolf(?:tools|-\w+)?|python[\d.]* -m wolftools)(?: |$)"
)
_GIT_WRITING = lazy_regex(
    r"git (?:add|rm|mv|commit|checkout|switch|restore|reset|revert|merge|rebase|cherry-pick|am|init|gc|clean -\w*f\w*"
    r"|stash(?! list| show)|worktree (?:add|remove|prune)|remote (?:add|remove|rename|set-url)"
    r"|(?:branch|tag) (?:-[adDfmMs]|[^-]\S*)(?<!branch -a)|config (?:--(?:global|local|add) )*[^-]\S* \S+)(?: |$)"
)
_CHANGING_EACH = ("chmod", "mkdir", "mv", "rm", "rmdir", "tee", "touch", "truncate", "unlink")
_CHANGING_LAST = ("cp", "install", "ln", "rsync")
_REMOVING = ("find", "mv", "rm", "rmdir", "unlink")


@dataclass
class Reach:
    network: str | None = None  # The program that uses it.
    network_commands: list[tuple[list[str], Path]] = field(default_factory=list)  # Each with where it runs.
    beyond: str | None = None  # A program that acts on the rest of the machine.
    written: list[Path] = field(default_factory=list)
    guessed: set[Path] = field(default_factory=set)  # Written after a `cd` to a place that only running would tell.
    removed: list[Path] = field(default_factory=list)  # These are among the written.
    removed_first: list[Path] = field(default_factory=list)  # By an `rm` that opens the line.
    git: dict[str, Path] = field(default_factory=dict)  # Subcommands that change a repository, and where they run.


def may_use_network(text: str) -> bool:
    """`text` is a command less its quotes."""
    return bool(_MENTIONS_NETWORK.search(text))


def reach_of(line: ShellLine, folder: Path) -> Reach:
    reach, knows_folder = Reach(), True

    def written(names: list[str]) -> list[Path]:
        paths = _paths(names, folder)
        reach.written += paths
        if not knows_folder:
            reach.guessed.update(_paths([name for name in names if not _is_absolute(name)], folder))
        return paths

    for number, command in enumerate(line.commands):
        words = list(command.words)
        written(command.redirected)
        if not words or words[1:] in (["--version"], ["--help"]):
            continue
        name, where = os.path.basename(words[0]), folder
        if name == "git":
            where = _take_git_options(words, folder)
        said = " ".join([name, *words[1:20]])
        operands = [word for word in words[1:] if not word.startswith("-")]
        if name == "cd":
            target = "$OLDPWD" if "-" in words else next(iter(operands), "~")
            told = _paths([target], folder)
            knows_folder = bool(told) and (knows_folder or _is_absolute(target))
            folder = next(iter(told), folder)
        elif _NETWORK.match(said):
            reach.network = name
            reach.network_commands.append((words, folder))
        elif _BEYOND.match(said):
            reach.beyond = name
        elif name == "git" and _GIT_WRITING.match(said):
            reach.git[words[1]] = where
        else:
            changed = written(_changed(name, words[1:], operands))
            if name in _REMOVING:
                reach.removed += changed
            if not number and name == "rm" and {"-rf", "-fr", "-r"} & set(words):
                reach.removed_first = changed
    return reach


def _take_git_options(words: list[str], folder: Path) -> Path:
    """Remove those that stand before the subcommand. Returns where git will run."""
    while len(words) > 2 and words[1].startswith("-"):
        if (option := words.pop(1)) in ("-C", "-c"):
            moved = _paths([words.pop(1)], folder)
            folder = moved[0] if moved and option == "-C" else folder
    return folder


def _is_absolute(word: str) -> bool:
    return word.startswith(("/", "~", "$HOME", "${HOME}"))


def _changed(name: str, words: list[str], operands: list[str]) -> list[str]:
    if name in _CHANGING_EACH:
        return operands[1:] if name == "chmod" else operands
    in_place = name in ("sed", "perl") and any(re.match(r"-[Enpr]*i|--in-place", word) for word in words)
    if in_place or name in _CHANGING_LAST:
        return operands[-1:]
    if name == "find" and "-delete" in words:
        return list(takewhile(lambda word: not word.startswith("-"), words)) or ["."]
    return []


def _paths(words: list[str], folder: Path) -> list[Path]:
    """Those that can be told without running anything."""
    plain = (re.sub(r"^\$(?:HOME\b|\{HOME\})", "~", word) for word in words)
    return [
        folder / os.path.expanduser(word)
        for word in plain
        if 0 < len(word) < 250 and not re.search(r"[$`]|\{\}|^/dev/", word) and len(folder.parts) < 100
    ]


@dataclass(frozen=True)
class Needs:
    escape: Concern | None = None  # Why it has to run outside the sandbox.
    repository: Path | None = None  # It stays inside, and may write this one's git folder.


def needs_of(
    workspace: Workspace,
    reach: Reach,
    caller: Caller,
    folder: Path,
    secrets: protected.SecretFiles,
    powerful: protected.ProtectedFiles,
    *,
    unconfined: bool,
    network_is_confined: bool,
    only_branches: bool,
) -> Needs:
    """`folder` is where the command starts."""
    if closed := next(filter(secrets.home.closes, (folder, real(caller.cwd))), None):
        return _escape("hidden", f"it runs in {closed}, which the sandbox hides")
    if reach.network and not network_is_confined:
        return _escape("network", f"{reach.network} uses the network, so it runs outside the sandbox")
    if reach.beyond:
        return _escape("beyond", f"{reach.beyond} acts on the rest of the machine, so it runs outside the sandbox")
    project = project_files.trusted_project(workspace, caller)
    known = [path for path in dict.fromkeys(reach.written) if path not in reach.guessed]
    for path in known[:MAX_PATHS]:
        if not _stays_confined(workspace, path, caller, project, secrets, powerful, removed=path in reach.removed):
            return _escape("write", f"it changes {real(path)}, so it runs outside the sandbox")
    if unconfined:
        return _escape("unconfined", "it asks to run outside the sandbox")

    repositories = {repository_of(place) for place in reach.git.values() if not _in_scratch(workspace, place)}
    if not repositories:
        return Needs()
    repository = repositories.pop()
    confinable = {"commit", *(STAGING if project else ["add"]), *(BRANCHING if only_branches else ())}
    if repositories or not repository or reach.git.keys() - confinable:
        return _escape("write", "it changes a repository, so it runs outside the sandbox")
    return Needs(repository=repository)


def _escape(name: str, reason: str) -> Needs:
    return Needs(Concern(Weight.ANY_RULE, f"sandbox.{name}", reason))


def _in_scratch(workspace: Workspace, folder: Path) -> bool:
    return real(folder).is_relative_to(real(workspace.scratch))


def _stays_confined(
    workspace: Workspace,
    path: Path,
    caller: Caller,
    project: Path | None,
    secrets: protected.SecretFiles,
    powerful: protected.ProtectedFiles,
    *,
    removed: bool,
) -> bool:
    target = real(path.parent) / path.name if removed and os.path.islink(path) else real(path)
    if _in_scratch(workspace, target):
        return True
    if not removed and any(target.is_relative_to(real(cache)) for cache in (*secrets.home.caches, cache_home())):
        return True
    if powerful.why(target) or secrets.why(target):
        return False
    if project and target.is_relative_to(project):
        steers = caller.tainted and protected.shapes_prompts(workspace, target)
        return not (steers or project_files.why_guarded(project, target))
    # A throwaway file is not worth a question: the write fails, and the model is pointed to $TMPDIR.
    throwaway = target.parent == real("/tmp") and not os.path.lexists(target)
    return throwaway or protected.is_free_to_write(workspace, target, caller.job_folder)
