"""Making a run, on its own or under a parent whose limits it cannot pass."""

import os
from dataclasses import replace

from wolftools.automation.jobs.runs import Run, find_run, run_folder, save_run
from wolftools.automation.jobs.terms import Terms, slug
from wolftools.workspace import limits
from wolftools.workspace.errors import InputError, LimitError
from wolftools.workspace.names import encode_name, timed_id
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import byte_length

DEEPEST = 3


def create_run(
    workspace: Workspace,
    task: str,
    terms: Terms,
    *,
    name: str | None = None,
    parent: str | None = None,
    attachments: list[dict[str, str]] | None = None,
    report_to: str | None = None,
    scheduled: bool = False,
) -> Run:
    """A queued run. A job with no name is called after its task, so that the same task recalls itself."""
    if not task.strip():
        raise InputError('the task is empty; give one, as in: wolf-job run "compare these quotes"')
    limits.check_size("the task", byte_length(task), limits.MESSAGE_BYTES, "pipe it in after a short task")
    if name is not None and not (name.strip() and name.isprintable() and byte_length(name) <= limits.NAME_BYTES):
        raise InputError(f"{name[:80]!r} cannot name a job; use one line of 1 to {limits.NAME_BYTES} bytes")
    if terms.session:
        encode_name(terms.session)
    created = workspace.now().isoformat(timespec="seconds")
    run = Run(timed_id(), name or slug(workspace.secrets.redact(task)), task, created, terms=terms)
    run.attachments, run.report_to, run.scheduled = attachments or [], report_to, scheduled
    if parent is not None:
        _nest(workspace, run, find_run(workspace, parent), name)
    run_folder(workspace, run.run_id).mkdir(parents=True)
    save_run(workspace, run)
    return run


def _nest(workspace: Workspace, run: Run, parent: Run, name: str | None) -> None:
    deepest = int(workspace.config.number("jobs.max_depth", DEEPEST, most=20))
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
    )
    run.run_id, run.job_id = f"{parent.run_id}-{os.urandom(2).hex()}", name or parent.job_id
    run.parent_run_id, run.lineage, run.depth = parent.run_id, [*parent.lineage, parent.run_id], parent.depth + 1
