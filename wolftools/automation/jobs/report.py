"""The report of a job with a project or a check. What we saw for ourselves comes before what the model says."""

import os
import re
import shlex
from pathlib import Path

from wolftools.automation.jobs import branch
from wolftools.automation.jobs.repository import own_files
from wolftools.automation.jobs.runs import SUBJOBS, Run, describe_cost, each_run, run_folder
from wolftools.automation.jobs.terms import slug
from wolftools.base.errors import WolfError
from wolftools.base.files import text_if_readable, write_file
from wolftools.base.text import fenced, head_and_tail, lazy_regex, one_line, some_of
from wolftools.tools.gate.shell_syntax import ShellLine
from wolftools.workspace.git import git
from wolftools.workspace.job_copies import JobCopy, copy_holding
from wolftools.workspace.masks import Masks
from wolftools.workspace.paths import Workspace

DIFF_FILE = "changes.diff"
PATCH_FILE = "changes.patch"
DIFF_CHARACTERS = 8000
OUTPUT_CHARACTERS = 2000

_TEST_FILE = lazy_regex(
    r"(?:^|/)(?:tests?|specs?|__tests__|__snapshots__|testing|testdata|fixtures|e2e)/"
    r"|(?:^|[/_.-])(?:tests?|spec|conftest)(?:[_.-][^/]*)?$|[a-z]Tests?\.\w+$"
)
_TEST_CODE = lazy_regex(r"(?m)^[+-].*(?:#\[(?:\w+::)?(?:test|ignore|should_panic|cfg\(test)|>>> )|^-\s*assert")
_STEERS_CHECKS = lazy_regex(
    r"(?:^|/)(?:(?:GNU)?[Mm]akefile|[Jj]ustfile|package\.json|pyproject\.toml|setup\.cfg|\.?pytest\.(?:ini|toml)|tox\.ini"
    r"|noxfile\.py|conftest\.py|sitecustomize\.py|Cargo\.toml|build\.rs|\.cargo/config[^/]*|\.npmrc|\.mocharc[^/]*"
    r"|(?:jest|vitest|playwright|eslint)\.config\.\w+|tsconfig\.json|\.?ruff\.toml|\.?mypy\.ini|pom\.xml|CMakeLists\.txt)$"
)


def write_report(workspace: Workspace, run: Run, status: str) -> str:
    """Leave the branch, if there is a copy, and set `run.report`. Returns the status, which that can spoil."""
    folder, copy = run_folder(workspace, run.run_id), branch.load_copy(workspace, run.run_id)
    facts, diff = [], ""
    if copy:
        try:
            changed = branch.changed_files(copy)
            name, message = f"wolf-job/{slug(run.job_id)}-{run.run_id}", _commit_message(workspace, run, status)
            run.branch, diff = branch.leave_branch(workspace, copy, changed, name, message)
            if run.branch and copy_holding(workspace, copy.original):  # That branch goes when its parent's copy does.
                write_file(folder / PATCH_FILE, branch.patch_of(copy, run.branch))
            elif not run.branch:
                (folder / PATCH_FILE).unlink(missing_ok=True)  # Of an earlier attempt.
            unseen = branch.changed_outside_git(copy, changed)
            facts += _about_branch(workspace, run, copy, changed, unseen)
            facts += _about_subjobs(workspace, run, copy)
            facts += _warnings(run, copy.root, changed + unseen, diff)
        except (WolfError, OSError) as error:
            status, run.reason = "failed", f"its branch could not be made: {error}; its work is in {copy.root}"
    else:
        facts += _warnings(run, folder, [str(path.relative_to(folder)) for path in own_files(folder)], "")

    parts = [f"The job {run.job_id} {_ending(status)}" + (f": {run.reason}" if run.reason else ".")]
    parts.append("\n".join([*facts, *_about_check(run), f"Cost: {describe_cost(run.tokens, run.cost)}"]))
    if run.check:
        output = head_and_tail(run.check.output, OUTPUT_CHARACTERS, f"more is in {folder}/run.json")
        parts.append(f"The check's last output:\n{fenced(output)}")
    if status != "succeeded":
        undone = "making the check pass" if run.terms.until and not (run.check and run.check.passed) else "the task"
        parts.append(f"Left undone: {undone}. Go on with: wolf-job resume {run.run_id}")
    if open_steps := [step for step in run.plan if not step.startswith("[x]")]:
        parts.append("\n".join(["Left undone in its plan:", *open_steps]))
    if run.summary:
        parts.append(f"The model says:\n{head_and_tail(run.summary, DIFF_CHARACTERS, f'see {folder}/run.json')}")
    if copy and diff:
        diff = Masks(workspace, copy.root).hide(os.fsencode(diff).decode(errors="replace"))
        write_file(folder / DIFF_FILE, diff)
        parts.append(fenced(head_and_tail(diff, DIFF_CHARACTERS, f"all of it is in {folder / DIFF_FILE}"), "diff"))
    run.report = os.fsencode("\n\n".join(parts)).decode(errors="replace")
    return status


def _ending(status: str) -> str:
    return {"limit": "stopped at a spending cap", "cancelled": "was cancelled"}.get(status, status)


def _commit_message(workspace: Workspace, run: Run, status: str) -> str:
    subject = one_line(run.task, 70) if status == "succeeded" else f"Unfinished: {one_line(run.task, 58)}"
    return workspace.secrets.redact(f"{subject}\n\n{run.summary}".strip() + "\n")


def _about_branch(workspace: Workspace, run: Run, copy: JobCopy, changed: list[str], unseen: list[str]) -> list[str]:
    lines = [f"Branch: {run.branch}, in {copy.original}" if run.branch else "Branch: none, as it changed nothing"]
    if run.branch and copy.start and branch.UNCOMMITTED in git(copy.root, "log", "-1", "--format=%s", copy.start):
        lines.append("Its last commit is the job's. The one before holds your uncommitted work.")
    if withheld := [name for name in changed if branch.is_withheld(workspace, copy.root, name)]:
        lines.append(f"Not on the branch, as it may hold a secret: {some_of(withheld)}")
    if unseen:
        lines.append(f"Changed too, but not on the branch, as git ignores it: {some_of(unseen)}")
    return lines


def _about_subjobs(workspace: Workspace, run: Run, copy: JobCopy) -> list[str]:
    lines = []
    for subjob in each_run(workspace, run_folder(workspace, run.run_id) / SUBJOBS):
        patch = run_folder(workspace, subjob.run_id) / PATCH_FILE
        if patch.is_file() and not branch.holds_patch(copy, patch):
            lines.append(
                f"The job left out or changed the work of its subjob {subjob.run_id}."
                f" That work is kept; to get it: git apply {shlex.quote(str(patch))}"
            )
        elif subjob.status == "interrupted" and (its_copy := branch.load_copy(workspace, subjob.run_id)):
            lines.append(f"Its subjob {subjob.run_id} was interrupted; what that did is in {its_copy.root}")
    return lines


def _about_check(run: Run) -> list[str]:
    if not run.terms.until:
        return ["Check: none was given, so only the model says that the work is done"]
    result = "has not run"
    if run.check:
        result = f"{'passed' if run.check.passed else 'failed'} at try {run.check.runs}"
    lines = [f"Check: `{run.terms.until}` {result}"]
    return [*lines, "The model chose the check, not you."] if run.terms.model_chose_check else lines


def _warnings(run: Run, root: Path, changed: list[str], diff: str) -> list[str]:
    changed = [name for name in changed if "node_modules/" not in name and "site-packages/" not in name]
    tests = {name for name in changed if _TEST_FILE.search(name)}
    for patch in diff.split("\ndiff --git "):  # Rust's tests, and doctests, live beside the code.
        if _TEST_CODE.search(patch):
            tests.update(re.findall(r"(?m)^\+\+\+ b/(.*?)\t?$", patch))
    lines = [f"The job changed the tests: {some_of(sorted(tests))}"] if tests and run.terms.project else []
    if run.terms.until:
        programs = _programs_of(run.terms.until, root, root / run.subfolder)
        if checks := [name for name in changed if name in programs or _STEERS_CHECKS.search(name)]:
            lines.append(f"The job changed the check itself, or its settings: {some_of(checks)}")
    return lines


def _programs_of(command: str, root: Path, start: Path) -> set[str]:
    """The files that the check names, unless it only looks at them, and the scripts that those name."""
    if re.fullmatch(r"(?:test|\[|grep|cat|ls) [^;&|`$\n]*", command):
        return set()
    words = [part for name in ShellLine(command).names for part in name.split()]
    paths = [start / word for word in words] + [start / f"{word.replace('.', '/')}.py" for word in words]
    for script in [path for path in paths if os.path.isfile(path)] + [start / "Makefile", start / "package.json"]:
        paths += [start / name for name in re.findall(r"[\w./-]+\.(?:sh|bash)\b", text_if_readable(script))]
    return {os.path.relpath(path, root) for path in paths}
