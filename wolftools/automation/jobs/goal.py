"""What `in` and `until` add to a run: a copy of the project to work in, and a check after each turn."""

from pathlib import Path
from zlib import crc32

from msgspec import structs

from wolftools.automation.jobs import branch
from wolftools.automation.jobs.cancel import cancel_run, withdraw_question
from wolftools.automation.jobs.check import Checker, note_result, why_stuck
from wolftools.automation.jobs.repository import commit_run, own_files
from wolftools.automation.jobs.runs import SUBJOBS, Check, Run, each_run, run_folder
from wolftools.base.control import Control
from wolftools.base.errors import WolfError
from wolftools.records.stages import Reply
from wolftools.tools.caller import Caller, Result
from wolftools.workspace.job_copies import JobCopy
from wolftools.workspace.paths import Workspace, file_stamp


class Goal:
    """The caller owns the run."""

    def __init__(self, workspace: Workspace, run: Run, control: Control) -> None:
        self._workspace, self._run, self._control = workspace, run, control
        self._folder = run_folder(workspace, run.run_id)
        self._copy = self._open_copy(Path(run.terms.project)) if run.terms.project else None
        self.cwd = self._copy.root / run.subfolder if self._copy else self._folder
        if run.terms.until:
            self._checker().refuse_if_unusable()

    def _open_copy(self, folder: Path) -> JobCopy:
        run, original = self._run, branch.trusted_repository(self._workspace, folder)
        run.subfolder = str(folder.relative_to(original))
        copy = branch.load_copy(self._workspace, run.run_id)
        if copy and copy.root.is_dir():
            return copy
        if run.steps:
            kept = f"its work is on the branch {run.branch}; " if run.branch else ""
            raise WolfError(f"its copy of {original} is gone; {kept}start another run with wolf-job run")
        return branch.make_copy(self._workspace, run.run_id, original, self._control.check)

    def is_reached(self, reply: Reply) -> bool:
        """The model says so. Raises WolfError if it is wrong, and has stopped getting anywhere."""
        run = self._run
        self._note_outside(reply.outside)
        if not run.terms.until:
            return True
        check = self._note_check(*self._run_check())
        if check.passed:
            return True
        if reason := why_stuck(check):
            raise WolfError(reason, code="no_progress")
        run.round += 1
        commit_run(self._workspace, run, f"Check {check.runs} failed")
        return False

    def is_reached_without_approval(self, reply: Reply) -> bool:
        """The model did without a call that waits. If its work passes the check, the question is withdrawn."""
        run = self._run
        if not (run.terms.until and self._copy and branch.changed_files(self._copy)):
            return False
        result, files_before = self._run_check()
        if result.outcome != "success":
            return False
        self._note_outside(reply.outside)
        self._note_check(result, files_before)
        for id in reply.pending:
            if withdraw_question(self._workspace, id):
                reply.text += f"\n\n(Approval {id} is withdrawn, since the check passes without that call.)"
        for subjob in each_run(self._workspace, self._folder / SUBJOBS):
            if subjob.status == "pending":
                cancel_run(self._workspace, subjob.run_id)
        return True

    def _run_check(self) -> tuple[Result, str]:
        """With the state of the files before it."""
        files_before = self._state_of_files()
        return self._checker().run(), files_before

    def _note_check(self, result: Result, files_before: str) -> Check:
        self._note_outside(result.outside)
        return note_result(self._run, result, files_before, self._state_of_files())

    def _note_outside(self, outside: bool) -> None:
        if outside:
            self._run.terms = structs.replace(self._run.terms, outside=True)

    def _checker(self) -> Checker:
        run, terms = self._run, self._run.terms
        caller = Caller(
            self.cwd,
            session=terms.session or run.own_session,
            turn_id=run.turn_id,
            scope={"job": run.job_id},
            tainted=terms.outside,
            allow=tuple(terms.allow),
            job_folder=self._folder,
            unattended=True,
        )
        return Checker(self._workspace, run, caller, self._control)

    def _state_of_files(self) -> str:
        if self._copy:
            return branch.snapshot(self._copy.root)
        stamps = [(path, file_stamp(path)) for path in own_files(self._folder)]
        return f"files-{crc32(ascii(stamps).encode())}"
