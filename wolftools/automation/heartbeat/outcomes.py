"""Noting how a slot ended, and telling the owner once about a run of failures."""

from dataclasses import replace

from wolftools.automation.heartbeat.claims import Outcome, Progress
from wolftools.automation.heartbeat.entries import Entry
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace
from wolftools.workspace.queue import tell_owner
from wolftools.workspace.text import clip, one_line

FAILURES = ("failed", "interrupted")
SOON_SECONDS = 3600
KEPT_CHARACTERS = 2000
GIST_START, GIST_END = 60, 200


def gist(text: str) -> str:
    """An outcome's text on one line. Its end is kept, as that is where a command says why it failed."""
    line = one_line(text)
    return line if len(line) <= GIST_START + GIST_END else f"{line[:GIST_START]}…{line[-GIST_END:]}"


def settle(workspace: Workspace, entry: Entry, progress: Progress, outcome: Outcome) -> None:
    """Close the running slot. The caller is editing the claims."""
    claim, progress.running = progress.running, None
    if claim is None:
        return
    outcome = replace(outcome, text=clip(workspace.secrets.redact(outcome.text), KEPT_CHARACTERS))
    progress.last_run, progress.last = claim.time, outcome
    failed = outcome.status in FAILURES
    if outcome.status != "skipped":
        details = {"reason": outcome.text} if failed else {}
        Events(workspace).emit(f"brainstem.{outcome.status}", job=entry.id, run=outcome.run_id, **details)
    if not failed:
        # A skip shows that a broken condition is mended, and says nothing of the prompt behind it.
        if outcome.status == "succeeded" or (outcome.status == "skipped" and not progress.prompt_failing):
            progress.failures, progress.owner_told, progress.prompt_failing = 0, False, False
        return
    progress.failures += 1
    progress.prompt_failing = outcome.run_id is not None
    retry = entry.schedule.next_after(claim.time, workspace.timezone)
    # One failure is let pass if the next try is near.
    if not progress.owner_told and (progress.failures > 1 or retry is None or retry > claim.time + SOON_SECONDS):
        times = f" {progress.failures} times in a row" if progress.failures > 1 else ""
        tell_owner(
            workspace,
            f'The scheduled job "{entry.name}" failed{times}: {outcome.text}\n\n'
            f"You will not be told again until it has worked. Try it with: wolf-cron run {entry.id}",
            key=f"failing {entry.id} {claim.time}",
        )
        progress.owner_told = True
