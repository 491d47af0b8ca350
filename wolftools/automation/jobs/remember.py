"""What a run leaves in memory: notes in its job's scope, of which only the latest are kept."""

from contextlib import suppress
from pathlib import Path

from wolftools.automation.jobs.checkpoints import own_files
from wolftools.automation.jobs.runs import Run, run_folder
from wolftools.memory.notes import drop_note, keep_note, list_notes
from wolftools.workspace.errors import WolfError
from wolftools.workspace.files import read_text
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import clip, one_line

MEMORY_FILE = "MEMORY.md"
REPORT_SUFFIXES = (".md", ".txt")
NOTE_CHARACTERS = 4000
NOTES_KEPT = {"job.summary": 5, "job.report": 10, "job.memory": 10}  # For each job.


def remember_run(workspace: Workspace, run: Run, *, succeeded: bool) -> None:
    """A MEMORY.md of the run's own is kept however it ended; its summary and reports, on success."""
    folder = run_folder(workspace, run.run_id)
    found = [("job.memory", f"{MEMORY_FILE} of run {run.run_id}", _text_of(folder / MEMORY_FILE))]
    if succeeded:
        found.append(("job.summary", f"Result of run {run.run_id}", run.summary))
        reports = [path for path in own_files(folder) if path.suffix.lower() in REPORT_SUFFIXES]
        reports = sorted(set(reports) - {folder / MEMORY_FILE}, key=lambda path: (len(path.parts), path))
        # Titled by name alone, so that the next run's report of that name replaces it.
        for path in reports[: NOTES_KEPT["job.report"]]:
            found.append(("job.report", f"Report {one_line(str(path.relative_to(folder)))}", _text_of(path)))
    scope = {"job": run.job_id}
    # The task is quoted because the next run recalls by the words of that same task.
    about = f'job {run.job_id}, {run.created[:16]}, task "{one_line(run.task, 200)}"'
    notes = [(kind, title, text) for kind, title, text in found if text]
    for kind, title, text in notes:
        body = f"{title} ({about}):\n{clip(text, NOTE_CHARACTERS)}"
        keep_note(workspace, title, body, kind=kind, scope=scope, source=f"run {run.run_id}", outside=run.terms.outside)
    if notes:
        _drop_old_notes(workspace, run)


def _drop_old_notes(workspace: Workspace, run: Run) -> None:
    newest_first = sorted(list_notes(workspace, {"job": run.job_id}), key=lambda n: (n.created, n.source), reverse=True)
    for kind, kept in NOTES_KEPT.items():
        for note in [note for note in newest_first if note.kind == kind][kept:]:
            drop_note(workspace, note.id)


def _text_of(path: Path) -> str:
    """A link is not followed: it could lead to a file that the run may not read."""
    with suppress(WolfError):
        if path.is_file() and not path.is_symlink():
            return read_text(path, lenient=True).strip()
    return ""
