"""The agent in this process, with all that the commands, the chat and the page ask of it beside turns."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from itertools import islice
from pathlib import Path
from threading import Event

from msgspec.structs import asdict

from wolftools import __version__
from wolftools.agent.core import Agent
from wolftools.agent.inbox import drop_answered_questions
from wolftools.automation.jobs.repository import describe_workspace
from wolftools.automation.jobs.runs import list_runs
from wolftools.base.errors import InputError, WolfError, warn
from wolftools.base.files import read_text
from wolftools.base.jsontext import Json
from wolftools.base.text import one_line
from wolftools.context.macros import list_macros
from wolftools.context.snapshots import find_snapshot, snapshot_record
from wolftools.memory.index.embedder import embedder
from wolftools.memory.recall.search import search
from wolftools.models.providers import resolve
from wolftools.models.spending.ledger import GROUPS, report
from wolftools.records.pipe import new_record
from wolftools.sessions import keeping
from wolftools.sessions.listing import describe, entry_record, existing_session, list_sessions, search_sessions
from wolftools.sessions.session import Session, entries_backward
from wolftools.tools.approvals import claims, close_dead_claims, following_branch, list_pending
from wolftools.tools.checkpoints.history import diff, list_checkpoints
from wolftools.tools.checkpoints.store import move_checkpoints
from wolftools.tools.checkpoints.undo import undo
from wolftools.tools.gate.rules import drop_session_rules
from wolftools.turn.compaction import compact_now
from wolftools.turn.options import TurnOptions
from wolftools.workspace.launch import program
from wolftools.workspace.paths import Workspace


class LocalAgent(Agent):
    """With `waits`, a change to a busy session waits for its turn to end; without, it is refused."""

    def __init__(self, workspace: Workspace, *, waits: bool = False) -> None:
        super().__init__(workspace)
        self._waits = waits

    def describe(self) -> Json:
        root, now = str(self._workspace.root), self._workspace.now().isoformat(timespec="seconds")
        model, zone = self._workspace.config.model, self._workspace.config.timezone
        return new_record("workspace", workspace=root, model=model, time=now, timezone=zone, version=__version__)

    def sessions(self, tags: dict[str, str] | None = None) -> list[Json]:
        return list_sessions(self._workspace, tags)

    def search_sessions(self, words: str, limit: int | None = None) -> list[Json]:
        return list(islice(search_sessions(self._workspace, words), limit))

    def retitle_session(self, name: str, title: str) -> Json:
        """With no title, the session is again known by its first message."""
        session = existing_session(self._workspace, name)
        session.set_tags({"title": one_line(self._workspace.secrets.redact(title), 200) or None})
        return describe(session)

    def rename_session(self, old: str, new: str) -> Json:
        with self._giving_up(old):
            renamed = keeping.rename(self._workspace, old, new)
        move_checkpoints(self._workspace, old, new)
        return describe(renamed)

    def remove_session(self, name: str) -> Json:
        """`restore_session` undoes it. What memory holds of its turns stays."""
        with self._giving_up(name):
            record = describe(existing_session(self._workspace, name))
            return record | {"path": str(keeping.remove(self._workspace, name)), "removed": True}

    def restore_session(self, name: str) -> Json:
        return describe(keeping.restore(self._workspace, name))

    def entries(self, session: str, limit: int | None, *, every_branch: bool = False) -> list[Json]:
        opened = Session(self._workspace, session)
        written = (entry for _, entry in entries_backward(opened.file) if entry["type"] != "session")
        newest_first = islice(written if every_branch else opened.walk(), limit)
        return [entry_record(opened, entry) for entry in newest_first][::-1]

    def branch(self, session: str, target: str | None) -> str | None:
        with self._moving(session) as opened:
            return opened.branch(target)

    def undo(self, session: str) -> str | None:
        with self._moving(session) as opened:
            return opened.undo()

    def checkpoints(self, session: str | None = None) -> list[Json]:
        return list_checkpoints(self._workspace, session)

    def diff(self, turn_id: str | None, *, cwd: Path | None = None) -> list[Json]:
        return diff(self._workspace, turn_id, cwd)

    def restore(
        self, turn_id: str | None, *, cwd: Path | None = None, force: bool = False, version: str | None = None
    ) -> list[Json]:
        return undo(self._workspace, turn_id, cwd, force=force, version=version)

    def compact(self, session: str, model: str | None, stop: Event | None = None) -> Json:
        opened = self._to_change(session)
        options = TurnOptions(model=model, stop_requested=(stop or Event()).is_set)
        return entry_record(opened, compact_now(opened, options))

    def check_model(self, model: str) -> str:
        return str(resolve(self._workspace, model))

    def context(self, turn_id: str) -> Json:
        return snapshot_record(self._workspace, find_snapshot(self._workspace, turn_id))

    def read(self, path: str) -> str:
        return self._workspace.secrets.redact(read_text(self._workspace.root / path, lenient=True))

    def search(self, words: str, limit: int) -> list[Json]:
        found = search(self._workspace, words, limit=limit, embed=embedder(self._workspace))
        hits = [
            new_record("match", **asdict(hit) | {"source": str(self._workspace.root / hit.source)}) for hit in found
        ]
        return self._workspace.secrets.redact(hits)

    def usage(self, by: str, since: date | None, until: date | None = None) -> list[Json]:
        groups = list(dict.fromkeys(by.split(",")))
        if not set(groups) <= set(GROUPS):
            raise InputError(f'"by" takes any of {", ".join(GROUPS)}, joined by commas')
        return [new_record("usage", **row) for row in report(self._workspace, groups, since, until)]

    def jobs(self, limit: int) -> list[Json]:
        return list(list_runs(self._workspace, limit=limit))

    def job_workspace(self, job_or_run: str | None) -> Json:
        return describe_workspace(self._workspace, job_or_run)

    def macros(self) -> list[Json]:
        return [
            new_record("macro", name=macro.name, description=macro.description, argument_hint=macro.argument_hint)
            for macro in list_macros(self._workspace)
        ]

    def reload(self) -> list[str]:
        # Checking an integration runs its file, which must not happen inside a chat or the daemon.
        argv = [program("wolf-integration"), "reload", "--json", "-w", str(self._workspace.root)]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        if done.returncode:
            raise WolfError(done.stderr.strip() or f"wolf-integration reload: exit status {done.returncode}")
        records = (json.loads(line) for line in done.stdout.split("\n") if line.startswith("{"))
        return [
            f"{record['type']} {record['name']}: {record['problem']}" for record in records if record.get("problem")
        ]

    @contextmanager
    def _giving_up(self, name: str) -> Iterator[None]:
        """A pending call, once settled, would carry on in an empty session of the old name."""
        if any(pending.caller.session == name for pending in list_pending(self._workspace)):
            raise InputError(f"the session {name} waits for an approval; settle it first, in wolf-inbox", code="busy")
        close_dead_claims(self._workspace)
        if any(pending.caller.session == name for pending, _ in claims(self._workspace)):
            raise InputError(f"the session {name} is carrying out an approval; wait for it, or stop it", code="busy")
        yield
        drop_session_rules(self._workspace, name)

    @contextmanager
    def _moving(self, name: str) -> Iterator[Session]:
        """A call that is approved after its turn has gone would run for a conversation that never asked."""
        session = self._to_change(name)
        with following_branch(session) as withdrawn:
            yield session
        for pending in withdrawn:
            warn(f"approval {pending.id} ({pending.question.tool}) is withdrawn with the turn that asked")
        if withdrawn:
            drop_answered_questions(self._workspace)

    def _to_change(self, name: str) -> Session:
        session = Session(self._workspace, name)
        if not self._waits and session.is_busy():
            advice = f"wait for it, or run: wolf-session stop {name}"
            raise InputError(f"a turn is running in the session {name}; {advice}", code="busy")
        return session
