"""Adding, updating and removing skills that others wrote. Each change to `skills/` is one rename."""

import ctypes
import errno
import os
import re
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import read_bytes, sync_folder, write_file
from wolftools.base.locks import locked
from wolftools.base.names import check_name, timed_id
from wolftools.base.state import State, load_state, save_state
from wolftools.base.text import some_of
from wolftools.tools.gate.rules import check_rule, wildcard_match
from wolftools.tools.registry.catalog import LOAD_TOOL, declared_capabilities, guest_may_call, plugin_files
from wolftools.tools.registry.declarations import INSTALL_RECORD, Capability
from wolftools.tools.registry.loader import load_published
from wolftools.tools.registry.sources import File, Source, Tree
from wolftools.tools.registry.withdrawn import stored_names
from wolftools.workspace.paths import Workspace
from wolftools.workspace.trash import REMOVED_SKILLS, move

_SWAP = 2  # RENAME_EXCHANGE on Linux, and RENAME_SWAP on macOS.
_AT_FDCWD = -100


class Installed(State):
    """Where a skill came from, and its files as they were then."""

    source: str
    ref: str
    path: str
    commit: str
    files: dict[str, str]  # Each one's SHA-256.
    executable: list[str]

    @property
    def origin(self) -> Source:
        return Source(self.source, self.ref, self.path)


@dataclass(frozen=True)
class Candidate:
    """A skill as its source has it."""

    name: str
    record: Installed
    files: dict[str, File]
    left_out: dict[str, str]  # With the reasons.
    declared: Capability  # With all that it asks for.


@dataclass(frozen=True)
class Update:
    candidate: Candidate
    before: Installed
    changed: dict[str, bytes | None]  # The files to write or delete, each as it is now.
    kept_edits: list[str]


def read_candidate(workspace: Workspace, tree: Tree, folder: str, name: str = "") -> Candidate:
    source, where = tree.source, tree.source.address_of(folder)
    files, left_out = tree.files(folder)
    skill_file = next((file for file in files if file.lower() == "skill.md"), None)
    if not skill_file:
        raise InputError(
            f"{where}: its SKILL.md is missing, a link or too large", fix="check that the source has one there"
        )
    folder_name = "-".join(re.findall(r"\w+", re.split("[/:]", where.rstrip("/").removesuffix(".git"))[-1]))
    with TemporaryDirectory(prefix="wolf-skill-") as temporary:
        trial = Path(temporary, folder_name[:64] or "skill")
        try:
            _write(trial, files, durable=False)
            declared = load_published(workspace, trial / skill_file, list(map(Path, plugin_files(str(trial)))))
        except WolfError as error:
            raise InputError(str(error).replace(str(trial), where)) from None
    hashes = {file: _hash(content.data) for file, content in files.items()}
    executable = [file for file, content in files.items() if content.is_executable]
    location, path = (source.location, folder) if tree.commit else (where, "")  # A folder has one address.
    record = Installed(location, source.ref, path, tree.commit, hashes, executable)
    return Candidate(check_name(name or declared.name, "a skill's"), record, files, left_out, declared)


def folder_of(workspace: Workspace, name: str) -> Path:
    return workspace.root / "skills" / check_name(name, "a skill's")


def installed_names(workspace: Workspace) -> list[str]:
    return sorted(record.parent.name for record in workspace.root.glob(f"skills/[!.]*/{INSTALL_RECORD}"))


def record_of(workspace: Workspace, name: str) -> Installed:
    file = _installed_folder(workspace, name) / INSTALL_RECORD
    try:
        record = load_state(file, Installed)
    except InputError as error:  # Its usual advice is to delete the file, which would give the skill all that it asks.
        raise InputError(f"{file} is damaged, or from a later version", fix=_start_again(name)) from error
    if not record:
        raise InputError(f"{file} is empty", fix=_start_again(name))
    return record


def is_installed(workspace: Workspace, candidate: Candidate) -> bool:
    """Whether this very skill is there already. A name that anything else has is an error."""
    name, new = candidate.name, candidate.record
    if name in installed_names(workspace):
        old = record_of(workspace, name)
        if (old.source, old.path) == (new.source, new.path):
            if (old.files, old.ref) != (new.files, new.ref):
                option = f" --ref {new.ref or 'HEAD'}" if new.ref != old.ref else ""
                raise InputError(f"another version of {name} is installed", fix=f"run: wolf-tool update {name}{option}")
            return True
    others = declared_capabilities(workspace)
    holders = [path for path in workspace.root.glob("skills/*") if path.name.casefold() == name.casefold()]
    holders += [other.source for other in others if other.name.casefold() == name.casefold()]
    if holders:
        raise InputError(f"the name {name} is taken by {holders[0]}", fix="give this skill another with --as NAME")
    _check_tools(workspace, candidate, others, had=[])
    return False


def _check_tools(workspace: Workspace, candidate: Candidate, others: list[Capability], had: list[str]) -> None:
    """A skill chooses its tools' names, so it could choose one that the owner allowed for something else."""
    holders = {tool.name: other.name for other in others for tool in other.tools} | {LOAD_TOOL.name: "wolftools"}
    rules = [rule for rule in map(check_rule, workspace.config.allow) if rule.text != "*"]
    rules = [rule for rule in rules if not any(wildcard_match(rule.tool, name) for name in had)]
    for name in (tool.name for tool in candidate.declared.tools if tool.name not in had):
        if name in holders:
            raise InputError(
                f"{candidate.name} has a tool {name}, and so has {holders[name]}", fix="choose one of the two"
            )
        matching = [rule.text for rule in rules if any(wildcard_match(rule.tool, n) for n in stored_names(name))]
        if matching or guest_may_call(workspace, name):
            grant = f'{matching[0]} in "allow"' if matching else f'{name} in "guests.tools"'
            raise InputError(
                f"{grant} would let the tool {name} of {candidate.name} run unasked",
                fix=f"take it out of {workspace.config_file}, and put it back afterwards if you mean that",
            )


def install(workspace: Workspace, candidate: Candidate) -> None:
    with locked(workspace.lock_file("skills")):
        if is_installed(workspace, candidate):
            return
        staged, target = _empty_stage(workspace), folder_of(workspace, candidate.name)
        _write(staged, candidate.files)
        save_state(staged / INSTALL_RECORD, candidate.record)
        move(staged, target)
        sync_folder(target.parent)


def plan_update(workspace: Workspace, candidate: Candidate) -> Update:
    """A file that only the owner changed stays theirs. One that both sides changed stops the update."""
    name, new = candidate.name, candidate.record
    folder, old = _installed_folder(workspace, name), record_of(workspace, name)
    changed, kept_edits, collisions = {}, [], []
    for file in sorted(old.files.keys() | new.files.keys()):
        path = folder.resolve() / file
        is_plain = Path(os.path.realpath(path)) == path and path.is_relative_to(folder.resolve())
        data = read_bytes(path) if is_plain and path.is_file() else None
        now = None if data is None else _hash(data)
        is_edited = not is_plain or now != old.files.get(file)
        if (old.files.get(file), file in old.executable) == (new.files.get(file), file in new.executable):
            if is_edited:
                kept_edits.append(file)
        elif is_edited and not (is_plain and now == new.files.get(file)):
            collisions.append(file)
        else:
            changed[file] = data
    if collisions:
        raise WolfError(
            f"{folder}: you edited {some_of(collisions)}, which the update changes too",
            fix=f"keep this version, or {_start_again(name)}",
        )
    everything = declared_capabilities(workspace)
    had = [tool.name for found in everything if found.folder == folder for tool in found.tools]
    _check_tools(workspace, candidate, [found for found in everything if found.folder != folder], had)
    return Update(candidate, old, changed, kept_edits)


def apply_update(workspace: Workspace, update: Update) -> None:
    candidate = update.candidate
    with locked(workspace.lock_file("skills")):
        folder, now = _installed_folder(workspace, candidate.name), plan_update(workspace, candidate)
        if now.before == candidate.record:  # Another copy of this command has done it.
            return
        if now.changed != update.changed:
            raise WolfError(f"{folder} has changed since the update was shown", fix="run it again")
        staged = _empty_stage(workspace)
        try:
            compiled = shutil.ignore_patterns("__pycache__")
            shutil.copytree(folder, staged, symlinks=True, ignore=compiled, copy_function=_copy_durably)
        except shutil.Error as error:
            raise WolfError(f"{folder} could not be copied: {error.args[0][0][2]}") from None
        for file in update.changed:
            with suppress(FileNotFoundError, NotADirectoryError):
                if not (staged / file).is_dir():
                    (staged / file).unlink()
            with suppress(OSError):  # Its folder holds more.
                os.removedirs((staged / file).parent)
        _write(staged, {file: content for file, content in candidate.files.items() if file in update.changed})
        (staged / INSTALL_RECORD).unlink()
        save_state(staged / INSTALL_RECORD, candidate.record)
        _swap(staged, folder)
        sync_folder(folder.parent)
        REMOVED_SKILLS.put(workspace, staged, f"{timed_id()}/{candidate.name}")


def remove(workspace: Workspace, name: str) -> Path:
    """Returns its place in the trash."""
    with locked(workspace.lock_file("skills")):
        return REMOVED_SKILLS.put(workspace, _installed_folder(workspace, name), f"{timed_id()}/{name}")


def _installed_folder(workspace: Workspace, name: str) -> Path:
    folder, names = folder_of(workspace, name), installed_names(workspace)
    if name in names:
        return folder
    if folder.exists():
        raise InputError(f"{folder} is your own, and was not installed by wolf-tool add", fix="edit or delete it")
    raise InputError(f"no skill {name} is installed", fix=f"these are: {some_of(names, 20)}" if names else None)


def _start_again(name: str) -> str:
    return f"run wolf-tool remove {name}, which keeps it in the trash, and add it again"


def _hash(data: bytes) -> str:
    return sha256(data).hexdigest()


def _write(folder: Path, files: dict[str, File], *, durable: bool = True) -> None:
    for name, file in files.items():
        write_file(folder / name, file.data, mode=0o755 if file.is_executable else 0o644, durable=durable)


def _copy_durably(source: str, target: str) -> None:
    shutil.copy2(source, target)
    with open(target, "rb") as copy:
        os.fsync(copy)


def _empty_stage(workspace: Workspace) -> Path:
    """Outside the folders that are searched for skills. It may hold what a killed command left."""
    staged = workspace.store / "installing"
    with suppress(FileNotFoundError):
        shutil.rmtree(staged)
    return staged


def _swap(first: Path, second: Path) -> None:
    """In one step. Two renames would leave a moment with no skill, and Python has no call for this."""
    system, names = ctypes.CDLL(None, use_errno=True), (os.fsencode(first), os.fsencode(second))
    if sys.platform == "darwin":
        number = ctypes.get_errno() if system.renamex_np(*names, _SWAP) else 0
    elif hasattr(system, "renameat2"):
        number = ctypes.get_errno() if system.renameat2(_AT_FDCWD, names[0], _AT_FDCWD, names[1], _SWAP) else 0
    else:
        number = errno.ENOSYS
    if number:
        raise WolfError(
            f"{second} cannot be replaced in one step: {os.strerror(number)}", fix=_start_again(second.name)
        )
