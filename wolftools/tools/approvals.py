"""Calls that wait for the owner, in `store/approvals/`. Renaming one's file claims it.

A claim's name says how far it has come, and stays until the conversation knows how the call ended.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import Struct, field, structs

from wolftools.base.errors import InputError, warn
from wolftools.base.files import read_json
from wolftools.base.jsontext import Json
from wolftools.base.locks import is_held, locked, take
from wolftools.base.state import State, checked, save_state
from wolftools.records.pipe import new_record
from wolftools.records.stages import Answered
from wolftools.sessions.incoming import add_notice, waiting_notices
from wolftools.sessions.session import Session, entries_backward
from wolftools.tools.caller import Caller, Choice, Question, Result
from wolftools.tools.mcp import asker
from wolftools.tools.run.journal import Journal
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace, entries
from wolftools.workspace.queue import tell_owner

WAITING_DAYS = 90
KEPT_DAYS = 30  # For those that were interrupted or withdrawn.

# By the stage at which a claim was left: the owner's answer, how the call ended, and the words for it.
_CUT_SHORT = "was approved and then cut short, and may have partly run"
_ENDINGS = {
    "closing": (None, "unanswered", "was closed unanswered, and never ran"),
    "denied": ("denied", "denied", "was denied, and never ran"),
    "approved": ("approved", "not_run", "was approved, but was stopped before it began, and never ran"),
    "running": ("approved", "interrupted", _CUT_SHORT),
    "interrupted": ("approved", "interrupted", _CUT_SHORT),
    "not_run": ("approved", "not_run", "was approved, but could not run"),
    "success": ("approved", "success", "was approved and ran with success, but its output is lost"),
    "failed": ("approved", "failed", "was approved, ran and failed, and its output is lost"),
}


class _InWorkspace(Struct):
    """A path that stays right when the workspace moves."""

    in_workspace: str


class _StoredQuestion(Question, frozen=True):
    subject: str | _InWorkspace  # type: ignore[assignment]
    preconditions: Json | None = field(default=None, name="grounds")


class _StoredCaller(Struct, kw_only=True):
    """Unlike a Caller, it has no default for what the gate relies on."""

    cwd: str
    session: str | None = None
    turn_id: str | None = None
    scope: dict[str, str]
    guest: bool
    tainted: bool
    prompt_text: str | None = ""
    allow: tuple[str, ...]
    job_folder: str | None
    now: str | None = None
    unattended: bool = False


class _Stored(State):
    created: str
    question: _StoredQuestion
    caller: _StoredCaller
    environment: asker.Stored | None = None


class Pending(Struct, frozen=True):
    id: str
    created: str
    question: Question
    caller: Caller
    environment: asker.Stored | None = None

    def shown(self, workspace: Workspace) -> Json:
        """What the owner sees of it, with keys masked."""
        fields = structs.asdict(self.question) | {"choices": list(self.question.choices), "cwd": str(self.caller.cwd)}
        del fields["preconditions"], fields["trustable"], fields["pinned"]
        origin = {key: getattr(self.caller, key) for key in ("turn_id", "scope", "guest", "tainted")}
        return {"id": self.id, "created": self.created} | workspace.secrets.redact(fields) | origin

    def record(self, workspace: Workspace) -> Json:
        return new_record("approval", **self.shown(workspace))


class Settled(Struct, frozen=True):
    id: str
    name: str
    arguments: Json
    caller: Caller
    approved: bool
    result: Result
    interrupted: bool = False

    @property
    def outcome(self) -> str:
        if not self.approved:
            return "denied"
        if self.interrupted:
            return "interrupted"
        if not self.result.attempts:
            return "not_run"
        return "success" if self.result.outcome == "success" else "failed"


class Claim:
    """An answer that counts: only one claim on an approval succeeds. With no `choice` it is taken to close it.

    Whoever has one leaves it by a `with` block. If that ends before `finish`, `close_dead_claims` says what is known.
    """

    def __init__(self, workspace: Workspace, id: str, choice: Choice | None) -> None:
        self.pending, self.choice = find_pending(workspace, id), choice or "deny"
        if self.choice not in self.pending.question.choices:
            raise InputError(f"approval {id} cannot be remembered that way; approve it once")
        self._workspace, self._path, self.stage = workspace, _file(workspace, "pending", id), "pending"
        (workspace.store / "approvals/claimed").mkdir(exist_ok=True)
        try:
            self._held = open(self._path, "rb")  # noqa: SIM115
            take(self._held.fileno(), self._refuse)  # Tells a live claim from a dead one.
            self.reach({None: "closing", "deny": "denied"}.get(choice, "approved"))
        except FileNotFoundError:
            raise _not_pending(workspace, id) from None

    def __enter__(self) -> "Claim":
        return self

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        with self._held:
            if isinstance(failure, Exception) and self.stage in ("approved", "closing"):
                self._path.rename(_file(self._workspace, "pending", self.pending.id))  # Nothing ran, so it asks again.

    def reach(self, stage: str) -> None:
        self._path = self._path.rename(_file(self._workspace, "claimed", f"{self.pending.id}.{stage}"))
        self.stage = stage

    def finish(self) -> None:
        """Whoever waited for the call has been told."""
        self._path.unlink(missing_ok=True)
        self.stage = "finished"

    def _refuse(self) -> None:
        self._held.close()
        raise _not_pending(self._workspace, self.pending.id)


def keep_pending(workspace: Workspace, question: Question, caller: Caller) -> Pending:
    """Store a call for later. The same call from the same place is kept once."""
    with locked(workspace.lock_file("approvals")):
        for waiting in list_pending(workspace):
            if (waiting.question, waiting.caller.cwd, waiting.caller.scope) == (question, caller.cwd, caller.scope):
                return waiting
        pending = Pending(os.urandom(4).hex(), workspace.now().isoformat(timespec="milliseconds"), question, caller)
        job_folder = workspace.relative(caller.job_folder) if caller.job_folder else None
        paths = {"cwd": workspace.relative(caller.cwd), "job_folder": job_folder}
        asked: Json = structs.asdict(question) | {"subject": _portable(workspace, question.subject)}
        origin: Json = vars(caller) | paths | {"prompt_text": "", "now": None}
        del origin["read_only"]  # Such a turn can ask only to read.
        del origin["taint_source"]  # The question has named it.
        stored = _Stored(pending.created, _StoredQuestion(**asked), _StoredCaller(**origin), asker.to_store(workspace))
        save_state(_file(workspace, "pending", pending.id), stored, mode=0o600)
    return pending


def list_pending(workspace: Workspace) -> list[Pending]:
    """Oldest first."""
    return _read_all(workspace, "pending")


def _read_all(workspace: Workspace, state: str) -> list[Pending]:
    found = []
    for path in _files(workspace, state):
        try:
            found.append(_read(workspace, path))
        except InputError as error:
            if path.exists():  # Otherwise it was settled just now.
                warn(str(error))
    return sorted(found, key=lambda pending: pending.created)


@contextmanager
def claimed(workspace: Workspace, id: str) -> Iterator[None]:
    """To close an approval that nobody has answered."""
    with Claim(workspace, id, None) as claim:
        yield
        claim.finish()


@contextmanager
def following_branch(session: Session) -> Iterator[list[Pending]]:
    """For a move to another branch: withdraw the approvals that it leaves, and restore those that it comes back to.

    The list that it gives is then filled with the first kind.
    """
    workspace, withdrawn = session.workspace, list[Pending]()
    left_before = {pending.id for pending in _off_the_branch(session, list_pending(workspace))}
    yield withdrawn
    events = Events(workspace)
    for pending in _off_the_branch(session, list_pending(workspace)):
        if pending.id not in left_before and _move(workspace, pending.id, "pending", "withdrawn"):
            events.emit("approval.closed", id=pending.id, tool=pending.question.tool, outcome="withdrawn")
            withdrawn.append(pending)
    kept = [each for each in _read_all(workspace, "withdrawn") if each.caller.session == session.name]
    still_off = _off_the_branch(session, kept)
    for pending in kept:
        if pending not in still_off and _move(workspace, pending.id, "withdrawn", "pending"):
            events.emit("approval.pending", **pending.shown(workspace))


def _off_the_branch(session: Session, approvals: list[Pending]) -> list[Pending]:
    """Those of the session for which no turn of its branch asked. A job's belongs to its run, which waits for it."""
    own = [each for each in approvals if each.caller.session == session.name and not each.caller.job_folder]
    if not own:
        return []
    turns: set[str] = set()
    asked: set[str] = set()
    for entry in session.walk():
        turns.add(entry.get("turn_id") or "")
        asked.update(entry.get("pending") or [])  # A turn may share the approval of another, for the same call.
    return [each for each in own if each.id not in asked and each.caller.turn_id not in turns]


def _move(workspace: Workspace, id: str, state: str, new_state: str) -> bool:
    """False if another process has taken it meanwhile."""
    source, target = _file(workspace, state, id), _file(workspace, new_state, id)
    target.parent.mkdir(exist_ok=True)
    try:
        os.utime(source)  # A withdrawn one expires by this time.
        source.rename(target)
    except FileNotFoundError:
        return False
    return True


def claims(workspace: Workspace) -> list[tuple[Pending, str]]:
    """The approvals that are answered and not yet over, each with its stage."""
    found = []
    for path in _files(workspace, "claimed"):
        with suppress(InputError):  # It has just moved on.
            found.append((_read(workspace, path), _stage_of(path)))
    return found


def answer_at(stage: str, pending: Pending) -> Answered:
    """What a claim comes to, if it gets no further."""
    answer, outcome, _ = _ENDINGS[stage]
    return Answered(id=pending.id, tool=pending.question.tool, answer=answer, outcome=outcome)


def recorded_answers(session: Session) -> Iterator[Answered]:
    """Those on any branch, and those on their way in. The latest first."""
    yield from (notice.approval for notice in waiting_notices(session) if notice.approval)
    for _, entry in entries_backward(session.file, containing='"approval":'):
        if entry.get("approval"):
            yield entry["approval"]


def expire_approvals(workspace: Workspace, now: datetime) -> None:
    """Close the approvals that nobody answered, and those whose process died. The owner hears of each once."""
    for pending in list_pending(workspace):
        with suppress(InputError, ValueError):
            if now - datetime.fromisoformat(pending.created).astimezone() > timedelta(WAITING_DAYS):
                with claimed(workspace, pending.id):
                    _close(workspace, pending, "closing", f"went unanswered for {WAITING_DAYS} days, and never ran")
    close_dead_claims(workspace)
    for path in (*_files(workspace, "interrupted"), *_files(workspace, "withdrawn")):
        with suppress(OSError):
            if now.timestamp() - path.stat().st_mtime > KEPT_DAYS * 86400:
                path.unlink()


def close_dead_claims(workspace: Workspace) -> None:
    """The call of a claim that nobody holds never runs again."""
    for path in _files(workspace, "claimed"):
        if is_held(path):
            continue
        with suppress(InputError, OSError), locked(workspace.lock_file("approvals")):
            if not path.exists():  # It has moved on, or another has closed it.
                continue
            pending, stage = _read(workspace, path), _stage_of(path)
            if not _is_recorded(workspace, pending):
                _close(workspace, pending, stage, _ENDINGS[stage][2])
            if stage == "running":
                (closed := _file(workspace, "interrupted", pending.id)).parent.mkdir(exist_ok=True)
                path.rename(closed)
            else:
                path.unlink()


def _files(workspace: Workspace, state: str) -> list[Path]:
    return sorted((workspace.store / "approvals" / state).glob("*.json"))


def _stage_of(claim: Path) -> str:
    """An older version's claim has none in its name."""
    stage = claim.stem.partition(".")[2]
    return stage if stage in _ENDINGS else "running"


def _is_recorded(workspace: Workspace, pending: Pending) -> bool:
    name = pending.caller.session
    return bool(name and any(answer["id"] == pending.id for answer in recorded_answers(Session(workspace, name))))


def _close(workspace: Workspace, pending: Pending, stage: str, what: str) -> None:
    question, caller, events = pending.question, pending.caller, Events(workspace)
    text = f"Approval {pending.id} ({question.tool}, asked on {pending.created[:10]}) {what}."
    answer = answer_at(stage, pending)
    if stage != "denied":
        tell_owner(workspace, text, key=f"approval {pending.id} closed")
    if caller.session and Session(workspace, caller.session).file.exists():
        add_notice(Session(workspace, caller.session), f"approval-{pending.id}", text, outside=False, approval=answer)
    if stage in ("closing", "approved", "running"):  # At any other, the call has had its line.
        outcome = "failed" if stage == "approved" else answer["outcome"]
        Journal(workspace, events).note(question.tool, question.arguments, outcome, Result("failed", text))
    events.emit("approval.closed", id=pending.id, tool=question.tool, outcome=answer["outcome"])


def find_pending(workspace: Workspace, id: str) -> Pending:
    if not re.fullmatch(r"[0-9a-f]{1,32}", id) or not _file(workspace, "pending", id).exists():
        raise _not_pending(workspace, id)
    return _read(workspace, _file(workspace, "pending", id))


def _not_pending(workspace: Workspace, id: str) -> InputError:
    names = entries(workspace.store / "approvals/claimed") + entries(workspace.store / "approvals/interrupted")
    stage = next((_stage_of(Path(name)) for name in names if name.partition(".")[0] == id), None)
    if stage == "running":
        problem = f"approval {id} is running, or was interrupted with its outcome unknown; it will not run again"
    elif stage:
        problem = f"approval {id} was {_ENDINGS[stage][0] or 'closed'} already; that answer stands"
    elif f"{id}.json" in entries(workspace.store / "approvals/withdrawn"):
        problem = f"approval {id} was withdrawn with the turn that asked; /branch leads back to both"
    else:
        problem = f"no approval {id[:40]!r} is pending; it may be settled already. See: wolf-tool pending"
    return InputError(problem, code="not_pending")


def _file(workspace: Workspace, state: str, id: str) -> Path:
    return workspace.store / "approvals" / state / f"{id}.json"


def _portable(workspace: Workspace, subject: str) -> str | _InWorkspace:
    inside = subject.startswith(f"{workspace.root}/")
    return _InWorkspace(subject.removeprefix(f"{workspace.root}/")) if inside else subject


def _read(workspace: Workspace, path: Path) -> Pending:
    stored = checked(read_json(path), _Stored, path)
    question, caller = structs.asdict(stored.question), structs.asdict(stored.caller)
    if isinstance(subject := stored.question.subject, _InWorkspace):
        question["subject"] = f"{workspace.root}/{subject.in_workspace}"
    caller |= {key: workspace.root / caller[key] for key in ("cwd", "job_folder") if caller[key]}
    id = path.stem.partition(".")[0]
    return Pending(id, stored.created, Question(**question), Caller(**caller), stored.environment)
