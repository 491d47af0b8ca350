"""The git commands that only look, and the repositories in which that can be relied on."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wolftools.base.files import text_if_readable
from wolftools.base.paths import real
from wolftools.tools.gate.protected import SecretFiles, is_named_like_a_secret
from wolftools.tools.gate.shell_programs import ANYTHING, Program, Read, sort_arguments
from wolftools.tools.gate.shell_syntax import NotUnderstood, Word, shallow
from wolftools.workspace.git import tracked_files
from wolftools.workspace.projects import named_git_folders

_DIFFS = (
    "stat shortstat numstat name-only name-status summary patch no-patch unified word-diff color no-color check "
    "cached staged diff-filter ignore-all-space no-ext-diff quiet exit-code"
)
_HISTORY = Program(
    "GiMnpSsUuw",
    _DIFFS + " oneline graph decorate no-decorate all branches tags remotes pretty format abbrev-commit date reverse "
    "follow merges no-merges first-parent count max-count skip since until after before author grep",
    takes_value=("-S", "-G"),
)
_LISTING = "list all remotes verbose show-current merged no-merged contains sort format color no-color"

SUBCOMMANDS = {
    **dict.fromkeys(("log", "show", "rev-list"), _HISTORY),
    "blame": Program("eLlsw", "date porcelain"),
    "branch": Program(
        "alrv", _LISTING, max_operands=0, no_value="ar", takes_value=("--contains", "--sort", "--format")
    ),
    "describe": Program(long="tags always long abbrev"),
    "diff": Program("bMpUuw", _DIFFS),
    "grep": Program(
        "ABcCeEFhIilnPvw",
        "line-number ignore-case count name-only",
        script=ANYTHING,
        script_options=("-e",),
        takes_value=("-e",),
    ),
    "ls-files": Program("cdmoz", "cached deleted modified others exclude-standard"),
    "merge-base": Program(),
    "reflog": Program("n", "oneline date", max_operands=0, takes_value=("-n",)),
    "remote": Program("v", "verbose", max_operands=0),
    "rev-parse": Program(long="abbrev-ref short verify show-toplevel git-dir is-inside-work-tree"),
    "shortlog": Program("ens", "summary numbered all no-merges since"),
    "stash list": Program(max_operands=0),
    "status": Program("bsu" + "almnor", "short branch porcelain untracked-files ignored"),  # As in -uno and -uall.
    "tag": Program("ln", "list sort contains", max_operands=0, takes_value=("--contains", "--sort")),
    "worktree list": Program(max_operands=0),
}
_SHOWING_CONTENT = {"blame", "diff", "grep", "show", "-p", "-u", "-U", "-S", "-G", "--patch", "--unified", "--check"}
_SETTING_THAT_RUNS = re.compile(
    r"\b(?:fsmonitor|textconv|command|external|clean|smudge|process|program|promisor)\s*=|\[\s*include",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class GitLook:
    folder: Path
    reads: list[Read]
    shown: Path | None  # The repository, if the content of its files is shown.
    old_secret: Path | None  # A secret file that is named as REVISION:FILE, and so may not be what is masked today.


def look(words: Sequence[Word], cwd: Path) -> GitLook:
    """What a harmless git command looks at. Any other is NotUnderstood."""
    words = list(words)
    while words and words[0].text in ("--no-pager", "-P", "-C"):
        if words.pop(0).text == "-C" and words and not words[0].pattern:
            cwd = shallow(cwd / words.pop(0).text)
    length = 2 if words and words[0].text in ("stash", "worktree") else 1
    name = " ".join(word.text for word in words[:length])
    if name not in SUBCOMMANDS:
        raise NotUnderstood(f"git {name[:60]} is not known to be harmless")
    given = sort_arguments(f"git {name}", SUBCOMMANDS[name], words[length:])
    repository = _repository(real(cwd))
    if name == "diff":
        _check_inside(repository, real(cwd), given.operands)
    # An operand may be a file, or REVISION:FILE.
    reads = [Read(word) for word in given.operands]
    in_revisions = [word.text.rpartition(":")[2] for word in given.operands if ":" in word.text]
    reads += [Read(Word(name)) for name in in_revisions]
    old_secret = next(filter(is_named_like_a_secret, map(Path, in_revisions)), None)
    shows_content = _SHOWING_CONTENT & {name, *given.options} or "--word-diff" in given.options
    return GitLook(cwd, [Read(Word("."), content=False), *reads], repository if shows_content else None, old_secret)


def runs_only_git(cwd: Path) -> bool:
    """Whether git, started here, would find a repository whose settings run no program."""
    try:
        return bool(_repository(real(cwd)))
    except NotUnderstood:
        return False


def tracked_secret(repository: Path, secrets: SecretFiles) -> Path | None:
    """A secret file that git would show, and that no mask would cover. The whole repository, if git cannot say."""
    names = tracked_files(repository)
    if names is None:
        return repository
    closed = [place for place in secrets.home.closed_elsewhere if place.is_relative_to(repository)]
    for name in names:
        path = repository / name
        if secrets.by_name(path) or any(map(path.is_relative_to, closed)):
            return path
    return None


def _check_inside(repository: Path | None, cwd: Path, operands: list[Word]) -> None:
    """Given two paths, one of them outside a repository, git diff compares any two trees on the disk."""
    paths = [shallow(cwd / name) for word in operands for name in (word.text, *word.matches(cwd))]
    forms = [form for path in filter(os.path.lexists, paths) for form in (real(path), Path(os.path.normpath(path)))]
    if len(paths) > 1 and not all(repository and form.is_relative_to(repository) for form in forms):
        raise NotUnderstood("git diff would compare files outside a repository")


def _repository(cwd: Path) -> Path | None:
    """The work tree around `cwd`. Its settings must not make git run a program."""
    for folder in (cwd, *cwd.parents):
        if os.path.lexists(folder / ".git"):
            _check_settings(folder)
            if (folder / ".git").is_file() or (folder / ".git/HEAD").exists():
                return folder
        # git would take this for a bare repository, which anyone who may write plain files can forge.
        if os.path.lexists(folder / "HEAD") and any(os.path.lexists(folder / n) for n in ("refs", "commondir")):
            raise NotUnderstood(f"{folder} is a bare repository, whose settings can run programs")
    return None


def _check_settings(repository: Path) -> None:
    for folder in named_git_folders(repository):
        settings = text_if_readable(folder / "config") + text_if_readable(folder / "config.worktree")
        if _SETTING_THAT_RUNS.search(settings) or (folder / "hooks/post-index-change").exists():
            raise NotUnderstood(f"the settings in {folder} can make git run programs")
