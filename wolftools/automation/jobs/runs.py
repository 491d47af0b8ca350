"""A run's folder and its `run.json`. A subjob's run cannot pass the limits of its parent."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from wolftools.automation.jobs.terms import Terms, slug
from wolftools.base import limits
from wolftools.base.errors import InputError, LimitError, WolfError, warn
from wolftools.base.files import read_json, write_json
from wolftools.base.jsontext import Json
from wolftools.base.locks import is_held, take
from wolftools.base.names import encode_name, timed_id
from wolftools.base.state import State, checked, plain
from wolftools.base.text import byte_length, one_line
from wolftools.models.spending import ledger
from wolftools.records.pipe import new_record
from wolftools.tools.approvals import Pending, claims, list_pending
from wolftools.tools.caller import Caller
from wolftools.workspace.job_copies import copy_holding
from wolftools.workspace.paths import Workspace, file_stamp

RUN_FILE = "run.json"
SUBJOBS = "subjobs"
UNDER_WAY = ("queued", "running")
START_SECONDS = 60  # How long a queued run may wait for its process.

# A subjob's id extends its parent's, so an id alone gives the folder.
_RUN_ID = re.compile(r"[0-9a-z]{8,16}(?:-[0-9a-f]{4}){0,20}")


class Check(Struct):
    """How the command of `until` has fared."""

    runs: int = 0
    passed: bool = False
    output: str = ""
    seen: list[str] = field(default_factory=list)  # Checksums of the files and failures met in this attempt.
    without_change: int = 0
    same_failure: int = 0


class Origin(Struct, frozen=True):
    """Who set a scheduled task. It runs as a later turn of theirs would: in `scratch/`, and with an episode."""

    scope: dict[str, str]
    guest: bool


class Run(State):
    run_id: str
    job_id: str
    task: str
    created: str
    status: str = "queued"
    parent_run_id: str | None = None
    lineage: list[str] = field(default_factory=list)  # The runs above this one, topmost first.
    depth: int = 0
    terms: Terms = field(default_factory=Terms)
    attachments: list[Json] = field(default_factory=list)
    scheduled: bool = False
    report_to: str | None = None  # A destination for the result of a run that nobody waits for.
    attempt: int = 1
    steps: int = 0
    ended: str | None = None
    summary: str = ""
    reason: str = ""
    round: int = 0  # How many more turns this attempt has had, for a failed check or a subjob's result.
    check: Check | None = None
    subfolder: str = ""  # Where in its copy of the project it works.
    plan: list[str] = field(default_factory=list)  # The model's latest checklist.
    branch: str = ""
    report: str = ""
    tokens: int = 0  # These two include its subjobs', and are as of its end.
    cost: float | None = None
    restarts: int = 0  # By the timer, after its process died.
    account: str | None = None  # The turn of a conversation that started it, whose jobs share one budget.
    waited_by: str | None = None  # The session in which a tool call waits for its result.
    group: str | None = None  # Or else, its place among what a conversation awaits.
    in_slot: bool = False  # A slot of the schedule began it, carries it on after a kill, and tells of its failure.
    origin: Origin | None = None
    has_waited: bool = False  # For the owner. The call that started a subjob has then returned without its result.
    heard: list[str] = field(default_factory=list)  # The `ending_id` of each such result that it has been given since.

    @property
    def ending_id(self) -> str:
        return f"{self.turn_id} {self.status}"

    @property
    def is_guests(self) -> bool:
        return bool(self.origin and self.origin.guest)

    @property
    def is_outside(self) -> bool:
        return self.terms.outside or self.is_guests

    @property
    def title(self) -> str:
        """A task's job has only an id, which says nothing."""
        return one_line(self.task, 80) if self.origin else self.job_id

    @property
    def turn_id(self) -> str:
        return f"turn-{self.run_id}-{self.attempt}" + (f"r{self.round}" if self.round else "")

    @property
    def own_session(self) -> str:
        return f"job:{self.run_id}"


def run_folder(workspace: Workspace, run_id: str) -> Path:
    parent, nested, _ = run_id.rpartition("-")
    return (run_folder(workspace, parent) / SUBJOBS if nested else workspace.jobs) / run_id


def save_run(workspace: Workspace, run: Run) -> None:
    write_json(run_folder(workspace, run.run_id) / RUN_FILE, workspace.secrets.redact(plain(run)))


def load_run(workspace: Workspace, run_id: str) -> Run:
    """As stored. `current_run` also notices that its process has died."""
    path = run_folder(workspace, run_id) / RUN_FILE
    if not _RUN_ID.fullmatch(run_id) or not (stored := read_json(path)):
        raise InputError(f"there is no run {run_id[:80]!r}; wolf-job list shows them", code="no_run")
    run = checked(stored | {"run_id": run_id}, Run, path)
    try:
        datetime.fromisoformat(run.ended or run.created)
    except ValueError:
        raise InputError(f'{path}: "created" and "ended" must be ISO times; correct them') from None
    return run


def has_run(workspace: Workspace, run_id: str | None) -> bool:
    return run_id is not None and (run_folder(workspace, run_id) / RUN_FILE).exists()


def job_of(workspace: Workspace, caller: Caller) -> str | None:
    """The job whose run made a call."""
    try:
        return load_run(workspace, caller.job_folder.name).job_id if caller.job_folder else None
    except InputError:
        return None


def open_questions(workspace: Workspace, run: Run) -> list[Pending]:
    """The calls of the run and of its subjobs that wait for the owner."""
    folder = run_folder(workspace, run.run_id)
    from_jobs = ((pending, pending.caller.job_folder) for pending in list_pending(workspace))
    return [pending for pending, place in from_jobs if place and place.is_relative_to(folder)]


def answers_under_way(workspace: Workspace, run: Run) -> list[Pending]:
    """Its own calls that the owner has answered, and whose result it has yet to be given."""
    folder = run_folder(workspace, run.run_id)
    return [pending for pending, _ in claims(workspace) if pending.caller.job_folder == folder]


def current_run(workspace: Workspace, run_id: str) -> Run:
    run = load_run(workspace, run_id)
    if run.status in UNDER_WAY and not is_held(run_folder(workspace, run_id)):
        run = load_run(workspace, run_id)  # It may have ended just now.
        waited = time.time() - (file_stamp(run_folder(workspace, run_id) / RUN_FILE) or (0,))[0] / 1e9
        if run.status == "running" or (run.status == "queued" and waited > START_SECONDS):
            run.status, run.reason = "interrupted", f"its process died; carry on with: wolf-job resume {run_id}"
    return run


def run_ids(folder: Path) -> list[str]:
    """The runs directly inside `folder`, newest first where ids tell."""
    try:
        return sorted(filter(_RUN_ID.fullmatch, os.listdir(folder)), reverse=True)
    except (FileNotFoundError, NotADirectoryError):
        return []


def each_run(workspace: Workspace, folder: Path | None = None) -> Iterator[Run]:
    """Newest first, each followed by its subjobs."""
    folder = folder or workspace.jobs
    for run_id in run_ids(folder):
        if run_folder(workspace, run_id).parent != folder:
            continue
        try:
            yield current_run(workspace, run_id)
        except InputError as error:
            if error.code != "no_run":
                warn(str(error))
        yield from each_run(workspace, folder / run_id / SUBJOBS)


def awaited_subjobs(workspace: Workspace, run: Run) -> list[Run]:
    """Those that had to wait for the owner, and whose result the run has yet to be given."""
    family = each_run(workspace, run_folder(workspace, run.run_id) / SUBJOBS)
    subjobs = (each for each in family if each.parent_run_id == run.run_id)
    return [each for each in subjobs if each.has_waited and each.ending_id not in run.heard]


def ended_subjobs(workspace: Workspace, run: Run) -> list[Run]:
    """Those of `awaited_subjobs` whose result is ready."""
    return [each for each in awaited_subjobs(workspace, run) if each.status not in (*UNDER_WAY, "pending")]


def list_runs(workspace: Workspace, *, job: str | None = None, limit: int | None = None) -> Iterator[Json]:
    """`run` records, newest first."""
    runs = (run for run in each_run(workspace) if job is None or _is_of_job(run, job))
    return (run_record(workspace, run) for run in islice(runs, limit))


def find_run(workspace: Workspace, job_or_run: str | None) -> Run:
    """A run by its id, the latest run of a job, or with None the latest of all."""
    if job_or_run and _RUN_ID.fullmatch(job_or_run) and run_folder(workspace, job_or_run).is_dir():
        return current_run(workspace, job_or_run)
    for run in each_run(workspace):
        if job_or_run is None or _is_of_job(run, job_or_run):
            return run
    which = f"run or job called {job_or_run[:80]!r}" if job_or_run is not None else "run yet"
    raise InputError(
        f"there is no {which}; wolf-job list shows them, and a run with no result leaves none", code="no_run"
    )


def _is_of_job(run: Run, job: str) -> bool:
    return run.job_id in (job, slug(job))


def run_record(workspace: Workspace, run: Run) -> Json:
    folder = run_folder(workspace, run.run_id)
    shown = ("run_id", "job_id", "parent_run_id", "status", "depth", "task", "created", "ended", "summary", "reason")
    record = new_record("run", **{name: getattr(run, name) for name in shown}, path=str(folder))
    tokens, cost = (run.tokens, run.cost) if run.ended else spent_by(workspace, run)
    check = run.check and {"passed": run.check.passed, "runs": run.check.runs, "output": run.check.output}
    record |= {"in": run.terms.project, "until": run.terms.until, "check": check, "branch": run.branch or None}
    record |= {"plan": run.plan, "report": run.report, "tokens": tokens, "cost": cost}
    record |= {"kept": folder.is_dir(), "outside": run.is_outside, "workspace": str(workspace.root)}
    return workspace.secrets.redact(record)


def spent_by(workspace: Workspace, run: Run) -> tuple[int, float | None]:
    """Tokens and dollars, with its subjobs', whose ids extend its own. None if a price is unknown."""
    totals = ledger.Totals()
    for path in ledger.ledger_file(workspace, "").parent.glob("????-??-??.jsonl"):
        for entry in ledger.entries(path) if path.stem >= run.created[:10] else ():
            if (entry.get("turn") or "").startswith(f"turn-{run.run_id}-"):
                totals.add(entry)
    return round(totals.input + totals.output), None if totals.unpriced_calls else totals.known_cost


def describe_cost(tokens: int, cost: float | None) -> str:
    return f"{tokens:,} tokens, ${cost:,.4f}" if cost else f"{tokens:,} tokens"


def result_of(workspace: Workspace, run: Run) -> str:
    """What the model that started the run is told."""
    folder = run_folder(workspace, run.run_id)
    ending = f"{run.status}: {run.reason}" if run.reason else run.status
    where = f"Its files are in {folder}" if folder.is_dir() else "It made and said nothing."
    if run.branch and run.terms.project and copy_holding(workspace, Path(run.terms.project)):
        where += (
            f". Its changes are not in your copy, nor on your branch, until you run: git show {run.branch} | git apply"
        )
    return f"{run.report or run.summary}\n\n[Subjob {run.run_id} {ending}. {where}]".lstrip()


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Lock a run for the one process that works on it. The lock is on the folder, so it leaves no file."""
    descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + 1  # `is_held` holds it for an instant.

    def refuse_when_late() -> None:
        if time.monotonic() > deadline:
            raise WolfError(f"run {folder.name} is still running; wait for it, or: wolf-job cancel {folder.name}")

    try:
        take(descriptor, refuse_when_late)
        yield
    finally:
        os.close(descriptor)


def create_run(
    workspace: Workspace,
    task: str,
    terms: Terms,
    *,
    name: str | None = None,
    parent: str | None = None,
    attachments: list[Json] | None = None,
    report_to: str | None = None,
    id_in_slot: str | None = None,
    origin: Origin | None = None,
) -> Run:
    """A queued run. A job with no name is called after its task, so that the same task recalls itself."""
    if not task.strip():
        raise InputError('the task is empty; give one, as in: wolf-job run "compare these quotes"')
    limits.check_size("the task", byte_length(task), limits.MESSAGE_BYTES, "pipe it in after a short task")
    if name is not None and not (name.strip() and name.isprintable() and byte_length(name) <= limits.NAME_BYTES):
        raise InputError(f"{name[:80]!r} cannot name a job; use one line of 1 to {limits.NAME_BYTES} bytes")
    if terms.until is not None and (not terms.until.strip() or "\0" in terms.until):
        raise InputError('the check is empty; give a command, as in: --until "make test"')
    if terms.session:
        encode_name(terms.session)
    created = workspace.now().isoformat(timespec="seconds")
    run = Run(id_in_slot or timed_id(), name or slug(workspace.secrets.redact(task)), task, created, terms=terms)
    run.attachments, run.report_to, run.origin = attachments or [], report_to, origin
    run.scheduled = run.in_slot = id_in_slot is not None
    if parent is not None:
        _nest(workspace, run, find_run(workspace, parent), name)
    run_folder(workspace, run.run_id).mkdir(parents=True, exist_ok=run.in_slot)  # A kill may have left it empty.
    save_run(workspace, run)
    return run


def _nest(workspace: Workspace, run: Run, parent: Run, name: str | None) -> None:
    deepest = workspace.config.jobs.max_depth
    if parent.depth >= deepest:
        raise LimitError(
            f"subjobs may nest to a depth of {deepest}; do the work in run {parent.run_id}, or raise jobs.max_depth"
        )
    asked, given = run.terms, parent.terms
    if extra := [rule for rule in asked.allow if rule not in given.allow]:
        raise LimitError(f"run {parent.run_id} is not allowed {', '.join(extra)}, nor are its subjobs; leave that out")
    if asked.budget_tokens is not None or asked.budget_cost is not None:
        raise LimitError("a subjob spends its parent's budget, and cannot have its own; leave out --budget")
    run.terms = replace(
        given,
        model=asked.model or given.model,
        allow=asked.allow or given.allow,
        seconds=min(asked.seconds, given.seconds),
        session=None,
        outside=asked.outside or given.outside,
        project=asked.project,
        reads=asked.reads or given.reads,
        until=asked.until,
        model_chose_check=asked.model_chose_check,
    )
    run.run_id, run.job_id = f"{parent.run_id}-{os.urandom(2).hex()}", name or parent.job_id
    run.parent_run_id, run.lineage, run.depth = parent.run_id, [*parent.lineage, parent.run_id], parent.depth + 1
