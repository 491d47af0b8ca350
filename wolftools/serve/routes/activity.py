"""What the agent remembers, the prompts that it sent, what it does on its own, and what it all costs."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from msgspec import Struct

from wolftools.automation.jobs.cancel import cancel_for_owner
from wolftools.automation.jobs.report import DIFF_FILE
from wolftools.automation.jobs.runs import list_runs, run_record
from wolftools.automation.schedule.entries import coming_heartbeats
from wolftools.automation.schedule.ownership import schedule_elsewhere
from wolftools.automation.workflows import runlog
from wolftools.base.diffs import unified
from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import read_text
from wolftools.base.jsontext import Json
from wolftools.base.text import clip, head_and_tail
from wolftools.context.snapshots import find_snapshot, list_snapshots, snapshot_record, taken_at
from wolftools.memory.edit import journal
from wolftools.memory.edit.forget import forget
from wolftools.memory.edit.todos import finish_todos, item_record
from wolftools.memory.formats.todo_file import read_items
from wolftools.records.pipe import error_record, new_record
from wolftools.serve.exchange import ApiRequest
from wolftools.serve.running import COMMAND
from wolftools.service.timers import service_status
from wolftools.workspace.paths import Workspace

DIFF_CHARACTERS = 200_000


class Undoing(Struct):
    left: list[str] | None = None


class Forgetting(Struct):
    text: str
    stamp: str | None = None


def reload(call: ApiRequest) -> Json:
    return new_record("reload", problems=call.agent.reload())


def schedule(call: ApiRequest) -> list[Json]:
    coming, problems = coming_heartbeats(call.workspace)
    return coming + [error_record(COMMAND, problem, {}) for problem in problems]


def service(call: ApiRequest) -> Json:
    status = service_status(call.workspace)
    problems = [f"{unit.name} {unit.problem}" for unit in status.unwell]
    if elsewhere := schedule_elsewhere(call.workspace):
        problems.append(str(elsewhere))
    return new_record("service", driver=status.driver, problems=problems)


def jobs(call: ApiRequest) -> list[Json]:
    return list(list_runs(call.workspace, limit=call.limit()))


def job(call: ApiRequest) -> Json:
    record = call.agent.job_workspace(None if call.name == "last" else call.name)
    path = Path(record["path"], DIFF_FILE)
    diff = read_text(path, lenient=True) if record["branch"] and not path.is_symlink() else ""
    return record | {"diff": head_and_tail(diff, DIFF_CHARACTERS, f"all of it is in {path}")}


def stop_job(call: ApiRequest) -> Json:
    return run_record(call.workspace, cancel_for_owner(call.workspace, call.name))


class Finishing(Struct):
    line: int | None = None  # Which of several with the same words.


def todos(call: ApiRequest) -> list[Json]:
    now = call.workspace.now()
    return [item_record(item, now) for item in read_items(call.workspace)[: call.limit()]]


def finish_todo(call: ApiRequest) -> Json:
    """An item's id comes from its words, so one that was reworded meanwhile is not closed."""
    workspace, now = call.workspace, call.workspace.now()
    line = call.body_as(Finishing).line
    if not any(item.id == call.name and line in (None, item.line) for item in read_items(workspace)):
        raise InputError("that item has been closed, moved or reworded meanwhile; look again", code="changed")
    (item,) = finish_todos(workspace, [call.name], now=now, source="owner", line=line)
    return item_record(item, now) | {"done": True, "overdue": False}


def workflow_runs(call: ApiRequest) -> list[Json]:
    return runlog.list_runs(call.workspace, call.limit())


def usage(call: ApiRequest) -> list[Json]:
    return call.agent.usage(call.query("by") or "day", call.day("since"), call.day("until"))


def search(call: ApiRequest) -> list[Json]:
    return call.agent.search(call.query("q") or "", call.limit(10))


def changes(call: ApiRequest) -> list[Json]:
    history = journal.changes(call.workspace)
    undone = journal.undone_ids(history)
    if call.query("folded"):
        return [_folded(call.workspace, chain, undone) for chain in reversed(journal.chains(history)[-call.limit() :])]
    return [_record(call.workspace, change, change.id in undone) for change in reversed(history[-call.limit() :])]


def _folded(workspace: Workspace, chain: list[journal.Change], undone: set[str]) -> Json:
    """A change as its undos and redos have left it. Undoing `latest` turns it the other way."""
    first, latest = chain[0], chain[-1]
    is_undone = first.id in undone
    # Redoing a forget would leave the text in the journal, which forgetting again does not.
    is_open = journal.can_undo(workspace, latest) and not (is_undone and first.action == "forget")
    left = [str(workspace.root / name) for name in latest.left]
    return _record(workspace, first, is_undone) | {"latest": latest.id if is_open else None, "left": left}


def change(call: ApiRequest) -> Json:
    history = journal.changes(call.workspace)
    if not (found := next((change for change in history if change.id == call.name), None)):
        raise InputError(f"there is no change {call.name[:40]!r}; wolf-memory log lists them", code="not_found")
    record = _record(call.workspace, found, found.id in journal.undone_ids(history))
    return record | {"edited_since": _edited_since(call.workspace, found)}


def preview_undo(call: ApiRequest) -> Json:
    change = journal.preview_undo(call.workspace, None if call.name == "last" else call.name)
    return _record(call.workspace, change, False)


def undo(call: ApiRequest) -> Json:
    left = call.body_as(Undoing).left
    leaving = None if left is None else [call.workspace.relative(Path(path)) for path in left]
    change = journal.undo(call.workspace, None if call.name == "last" else call.name, leaving=leaving)
    return _record(call.workspace, change, False)


def forget_fact(call: ApiRequest) -> Json:
    """Without a `stamp` it only shows what would go, and gives the stamp that confirms it."""
    asked = call.body_as(Forgetting)
    try:
        done = forget(call.workspace, asked.text, dry_run=asked.stamp is None, many=True, stamp=asked.stamp)
    except WolfError as error:
        if error.code != "no_match":
            raise
        raise InputError(str(error).replace("wolf-memory search", "other words"), code="not_found") from None
    return done.record(call.workspace) | {"stamp": done.stamp}


def _record(workspace: Workspace, change: journal.Change, undone: bool) -> Json:
    return new_record("change", **journal.change_fields(workspace, change, undone=undone))


def _edited_since(workspace: Workspace, change: journal.Change) -> list[str]:
    """The files that no longer hold all that the change wrote."""
    texts = {name: read_text(workspace.root / name, lenient=True) for name in {edit.path for edit in change.edits}}
    present = {name: {"", *map(str.strip, text.split("\n"))} for name, text in texts.items()}
    edited = {edit.path for edit in change.edits if not present[edit.path].issuperset(map(str.strip, edit.added))}
    return [str(workspace.root / name) for name in sorted(edited)]


def snapshots(call: ApiRequest) -> list[Json]:
    wanted = (summary for summary in _summaries(call.workspace) if call.query("session") in (None, summary["session"]))
    return list(islice(wanted, call.limit()))


def snapshot_diff(call: ApiRequest) -> Json:
    if not (earlier := call.query("from")):
        raise InputError("name the snapshot to compare with, as in ?from=TURN_ID")
    old, new = (find_snapshot(call.workspace, name) for name in (earlier, call.name))
    text = unified(_prompt_lines(old), _prompt_lines(new), old.stem, new.stem, context=2)
    return new_record("diff", **{"from": old.stem}, to=new.stem, text=text)


def _summaries(workspace: Workspace) -> Iterator[Json]:
    for path in list_snapshots(workspace):
        with suppress(WolfError, KeyError, ValueError):  # Wolffish's have no record beside them.
            record = snapshot_record(workspace, path)
            time = datetime.fromtimestamp(taken_at(path, workspace.timezone), UTC)
            yield new_record(
                "snapshot",
                name=path.stem,
                path=str(path),
                time=time.astimezone(workspace.timezone).isoformat(timespec="milliseconds"),
                message=clip(" ".join(record["message"].split()), 120),
                **{key: record[key] for key in ("turn_id", "session", "tokens")},
            )


def _prompt_lines(path: Path) -> list[str]:
    """Less the comments at the top, which differ every time."""
    return read_text(path, lenient=True).partition("\n\n")[2].split("\n")
