"""The gate's view of tools that read or write one file."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from wolftools.base.diffs import split_lines, unified
from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json, to_json
from wolftools.base.paths import real, within
from wolftools.base.saved import Saved
from wolftools.tools import taint
from wolftools.tools.caller import Caller
from wolftools.tools.gate import project_files, protected
from wolftools.tools.gate.home import all_workspaces
from wolftools.tools.gate.rules import Findings, Rule, Weight, literal
from wolftools.tools.writing import after_call, start_of
from wolftools.workspace.masks import Masks, masked
from wolftools.workspace.paths import Workspace

MAX_COMPARED_LINES = 2_000


def named_path(name: str, cwd: Path) -> Path:
    return cwd / os.path.expanduser(name)


def examine_read(workspace: Workspace, name: str, caller: Caller) -> Findings:
    path = named_path(name, caller.cwd)
    findings = _findings(path, caller, "file.read", "the file holds no known secret")
    findings.outside = protected.OutsideText(workspace).found_in(path)
    if reason := protected.why_unreadable(workspace, path, caller.cwd):
        findings.add(Weight.EXACT_RULE, "file.secret", reason)
    keep_guests_out(workspace, path, caller, findings)
    return findings


def examine_write(workspace: Workspace, name: str, caller: Caller) -> Findings:
    path = named_path(name, caller.cwd)
    findings = _findings(path, caller, "file.scratch", "the file is in scratch/ or the job's own folder")
    target = real(path)
    reason = protected.ProtectedFiles(workspace).why(path) or protected.why_unreadable(workspace, path, caller.cwd)
    reason = reason or project_files.why_guarded_anywhere(workspace, path)
    if elsewhere := project_files.why_not_the_jobs(workspace, caller, path):
        findings.add(Weight.BLOCK, "job.original", elsewhere)
    elif reason:
        findings.add(Weight.APPROVAL, "file.power", reason)
    elif taint.is_tainted(caller) and protected.shapes_prompts(workspace, path):
        findings.add(Weight.APPROVAL, taint.RULE, taint.reason("it changes later prompts"))
    elif (project := project_files.trusted_project(workspace, caller)) and target.is_relative_to(project):
        findings.rule, findings.reason = "file.project", f"the file is in the trusted project {project}"
    elif not protected.is_free_to_write(workspace, path, caller.job_folder):
        if (root := project_files.trustable(workspace, caller)) and target.is_relative_to(root):
            findings.trustable = root
        free = f"the trusted project {project}" if project else workspace.scratch
        findings.add(Weight.ANY_RULE, "file.write", f"{findings.subject} is outside {free}")
    keep_guests_out(workspace, path, caller, findings)
    return findings


def keep_guests_out(workspace: Workspace, path: Path, caller: Caller, findings: Findings) -> None:
    """A workspace is all private: even scratch/ holds the output of the owner's calls."""
    if not caller.guest:
        return
    if any(within(real(path), root) for root in all_workspaces(workspace)):
        findings.add(Weight.BLOCK, "guest.workspace", "guests have no access to the workspace's files")
    else:
        findings.add(Weight.ANY_RULE, "guest.files", "a guest asks for the owner's files")


def _findings(path: Path, caller: Caller, rule: str, reason: str) -> Findings:
    target = str(real(path))
    home = f"{real(Path.home())}/"
    portable = f"~/{target.removeprefix(home)}" if target.startswith(home) else ""
    return Findings(target, rule, reason, portable=portable, covering=partial(_covering, target, caller.cwd))


def _covering(target: str, cwd: Path, rules: list[Rule]) -> Rule | None:
    return next((rule for rule in rules if _anchored(rule, cwd).matches(target)), None)


def _anchored(rule: Rule, cwd: Path) -> Rule:
    """The rule with its pattern made absolute. Only the starting folder's links are followed."""
    if rule.pattern is None or rule.pattern.startswith("/"):
        return rule
    start, rest = (Path.home(), rule.pattern[2:]) if rule.pattern.startswith("~/") else (cwd, rule.pattern)
    return replace(rule, pattern=os.path.normpath(os.path.join(literal(str(real(start))), rest)))


def preview_write(workspace: Workspace, target: str, arguments: Json, cwd: Path) -> str:
    """The diff that a write, an append or an edit would make."""
    old, new = before_and_after(workspace, target, arguments, cwd) or ("", "")
    before = target if os.path.exists(target) else "/dev/null"
    diff = unified(split_lines(old), split_lines(new), before, target, max_lines=MAX_COMPARED_LINES)
    return diff or to_json(arguments, indent=2)


def before_and_after(workspace: Workspace, target: str, arguments: Json, cwd: Path) -> tuple[str, str] | None:
    """The file's text, if the call's effect on it can be told. Only secrets that it holds already are masked."""
    file = Path(target)
    masks = Masks(workspace, cwd, file.parent)
    try:
        data = start_of(file)
        written = after_call(file, data, arguments, masks)
    except (WolfError, OSError):
        return None
    if written is None:
        return None
    old, new = Saved(data).shown, Saved(written).shown
    secrets = {old[start:end] for start, end in masks.spans(old)}
    new = masked(new, [(start, end) for start, end in masks.spans(new) if new[start:end] in secrets])
    return masks.hide(old), new
