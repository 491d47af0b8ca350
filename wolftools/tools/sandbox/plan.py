"""What one confined command may write and may not see, in terms that suit any kernel."""

import glob
import os
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from msgspec import Struct

from wolftools.base.errors import WolfError
from wolftools.base.paths import holds, is_under, one_look, real
from wolftools.base.remade import is_remade
from wolftools.tools.caller import Caller
from wolftools.tools.gate import project_files, protected
from wolftools.tools.gate.home import all_workspaces, python_path
from wolftools.tools.gate.rules import Findings, Proposal
from wolftools.tools.gate.shell_rule import mentioned_paths, names_to_search
from wolftools.tools.sandbox.marks import network_name
from wolftools.workspace.git import git
from wolftools.workspace.job_copies import originals_of
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import git_folders, repository_of
from wolftools.workspace.runtime import runtime_folder

MAX_MATCHES = 200
MAX_IGNORED = 200

_READS_FOLDERS = re.compile(r"\*|(?<![\w-])(?:[ef]?grep|rg|ag|find|fd|du|tree|ls|tar|zip)(?![\w-])")


class Network(Struct):
    """The project's loopback, and what the command may reach from there."""

    name: str
    project: str
    tainted: bool
    approved: list[str] = []  # Hosts for this command alone, besides the project's.
    despite_taint: bool = False
    indexes: list[str] = []  # What comes from these hosts does not taint.
    variables: dict[str, str] = {}
    programs: list[str] = []  # Guarded folders that an install may add its scripts to.
    fetches_own_only: bool = False


class Plan(Struct):
    """Every path is absolute. Those of `opened` and `caches` are as they are named, and the rest have no links."""

    automatic: bool  # `"auto"`, as opposed to `true`, which has no caches and shows a secret folder as empty.
    cwd: str = "/"
    writable: list[str] = []
    read_only: list[str] = []  # Exceptions within the writable; some may not exist yet.
    hidden: list[str] = []
    closed: list[str] = []  # Folders that show only what is opened within them.
    opened: list[str] = []  # Readable, though in a closed folder or among the home folder's hidden entries.
    caches: list[str] = []  # Writes to these go to a private copy.
    frozen: list[str] = []  # What is added to these folders, or replaced in them, stays unseen.
    searched: list[str] = []  # Where to look for secrets, besides the project and the home folder.
    reads_named_only: bool = False  # The gate has seen each file that it reads, so nothing need be searched.
    project: str | None = None
    originals: list[str] = []  # Of a job's copy. They show the copy, for whatever was installed with their paths.
    changes_project: bool = False
    background: bool = False
    removed: list[str] = []  # What it deletes before it does anything else.
    quiet: bool = False  # Secrets read as empty instead of failing, so that `grep -r` passes over them.
    network: Network | None = None

    def is_writable(self, path: Path) -> bool:
        return is_under(path, self.writable)

    @property
    def installs(self) -> bool:
        return bool(self.network and self.network.indexes)


@one_look()
def plan_for(call: Proposal, findings: Findings, *, background: bool) -> Plan:
    """What is writable depends on the gate's findings, never on the folder that the call names."""
    workspace, caller = call.workspace, call.caller
    automatic, line, secrets = workspace.config.sandbox == "auto", findings.line, findings.secrets
    assert line and secrets
    project = project_files.trusted_project(workspace, caller)
    changes_project = bool(project and not findings.only_looks and project not in project_files.programs_in(project))
    writable, read_only = _writable(workspace, caller, findings, project if changes_project else None, background)

    secrets.places = protected.secret_places(workspace)  # The checkpoint may have taken a while.
    cwd = real(call.folder)
    mentioned = [path for path in _with_matches(mentioned_paths(names_to_search(line), cwd)) if os.path.lexists(path)]
    refused = [path for path in mentioned if secrets.by_name(path) or secrets.home.closes(real(path))]
    refused += filter(secrets.by_name, map(real, mentioned))
    named = [path for path in mentioned if path not in refused and not real(path).is_relative_to("/run")]
    files = (path for path in named if os.path.isfile(path) and not secrets.why(path))
    opened = secrets.home.always_open + list(islice(files, MAX_MATCHES))

    searched = named + python_path()
    repositories = set(filter(None, map(repository_of, {cwd, caller.cwd})))
    searched += [folder for folder in (cwd, caller.cwd, *repositories) if real(folder) != secrets.home.root]
    searched += [cwd] if _READS_FOLDERS.search(line.text) else []
    searched = [folder for folder in searched if os.path.isdir(folder) and not secrets.home.closes(real(folder))]
    for repository in repositories:  # A work tree's git folder lies elsewhere.
        opened += [folder for folder in git_folders(repository) if not secrets.home.closes(folder)]

    hidden = [*secrets.places, *filter(None, [runtime_folder()])]
    if not findings.outside:  # Reading them must taint the turn, and this call would not.
        hidden += protected.OutsideText(workspace).received + ([] if caller.tainted else protected.logs(workspace))
    closed: list[Path] = []
    for place in [*filter(secrets.home.closes, secrets.home.closed_elsewhere), *map(real, refused)]:
        holds_an_exception = any(holds(place, real(path)) for path in (*opened, *searched))
        (closed if holds_an_exception and not secrets.by_name(place) else hidden).append(place)

    roots = all_workspaces(workspace)
    return Plan(
        automatic,
        cwd=str(real(caller.cwd)),
        writable=_resolved(writable),
        read_only=_resolved(read_only),
        hidden=_resolved(hidden),
        closed=_resolved(closed),
        opened=list(map(str, opened + searched)),
        caches=list(map(str, secrets.home.caches if automatic else [])),
        frozen=_resolved(folder for root in roots for folder in (root, root / "brain") if os.path.isdir(folder)),
        searched=sorted({str(real(folder)) for folder in searched}),
        reads_named_only=findings.reads_named_only,
        project=str(project) if project else None,
        originals=_resolved(originals_of(workspace, project) if project else []),
        changes_project=changes_project,
        background=background,
        removed=_resolved(findings.removed_first),
        quiet=automatic and findings.only_looks and not any(map(secrets.why, mentioned)),
        network=_network(workspace, caller, findings, project) if project and automatic else None,
    )


def _network(workspace: Workspace, caller: Caller, findings: Findings, project: Path) -> Network | None:
    name, use = network_name(workspace, caller), findings.network
    if not (name and use):
        return None
    return Network(
        name,
        str(project),
        caller.tainted,
        approved=findings.new_hosts,
        despite_taint=findings.despite_taint,
        indexes=use.indexes,
        variables=use.variables,
        programs=_resolved(use.programs),
        fetches_own_only=use.fetches_own_only,
    )


def _writable(
    workspace: Workspace, caller: Caller, findings: Findings, project: Path | None, background: bool
) -> tuple[list[Path], list[Path]]:
    """The places that it may write, and the exceptions within them."""
    workspace.scratch.mkdir(exist_ok=True)
    writable, read_only = [workspace.scratch], list(workspace.secrets.files)  # Even one that is not there yet.
    if job := caller.job_folder:
        (job / "subjobs").mkdir(exist_ok=True)  # Else the command could make it, and a run.json in it.
        writable.append(job)
        read_only += [job / name for name in (".git", "run.json", "subjobs")]
    if project:
        assert findings.secrets
        writable += _ignored_in(project, findings.secrets) if background else [project]
        read_only += [*protected.ProtectedFiles(workspace).places, *project_files.programs_in(project)]
        read_only += protected.prompt_places(workspace, sources=caller.tainted)
    for folder in git_folders(findings.repository) if findings.repository else []:
        writable.append(folder)
        read_only += [folder / name for name in project_files.GUARDED_IN_GIT]
    return writable, read_only


def _ignored_in(project: Path, secrets: protected.SecretFiles) -> list[Path]:
    """All that a background command may write there, since the owner goes on working in the rest."""
    try:
        names = git(project, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        found = [project / name for name in names.split("\0")[:-1]]
    except WolfError:
        found = []
    found += [path for path in project.iterdir() if is_remade(str(path))]
    found.sort(key=lambda path: (not path.is_dir(), len(path.parts)))
    usable = (path for path in found if not path.is_symlink() and not project_files.why_guarded(project, path))
    # It cannot touch a hidden file, so a change to one must not count as its work.
    usable = (path for path in usable if not secrets.by_name(path))
    return list(islice(usable, MAX_IGNORED))


def _with_matches(paths: list[Path]) -> list[Path]:
    patterns = [str(path) for path in paths if 0 < str(path).count("*") <= 2]
    return paths + [Path(found) for pattern in patterns for found in islice(glob.iglob(pattern), MAX_MATCHES)]


def _resolved(paths: Iterable[Path]) -> list[str]:
    return sorted({str(real(path)) for path in paths})
