"""`api.Agent`, through which every front end takes its turns."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from shlex import quote
from typing import Self

from msgspec import structs

from wolftools.base.errors import InputError, from_os_error, warn, warnings_to
from wolftools.base.jsontext import Json
from wolftools.context.assembly import build_prompt
from wolftools.context.request import new_turn_id, session_name
from wolftools.context.selection import select
from wolftools.records.scope import DEFAULT_SESSION, runs_unattended
from wolftools.records.stages import ContextRecord, Event, Reply, Request, Selection
from wolftools.sessions import incoming
from wolftools.sessions.session import Session
from wolftools.tools.caller import Choice, Question
from wolftools.turn.answer import bare_turn, replay_turn, resume_turn, take_turn
from wolftools.turn.options import TurnOptions
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import default_session, project_of, project_session, trusted_projects
from wolftools.workspace.setup import named_root, open_workspace

OnEvent = Callable[[Event], object]
Approve = Callable[[Question], str]


class Agent:
    """A workspace's agent. It prints nothing: a failure is a WolfError, and a warning is an event."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._untold: list[str] = []  # Warnings that came before anyone listened.

    @classmethod
    def open(cls, workspace: str | Path | None = None) -> Self:
        """The agent of the workspace at this path, or else of the one that `wolf` would use."""
        warnings: list[str] = []
        with warnings_to(warnings.append), as_wolf_errors():
            agent = cls(open_workspace(named_root(None if workspace is None else str(workspace))))
        agent._untold = warnings
        return agent

    def ask(
        self,
        message: str,
        *,
        session: str | None = None,
        cwd: str | Path | None = None,
        attachments: Iterable[str | Path | Json] = (),
        new: bool = False,
        outside: bool = False,
        model: str | None = None,
        on_event: OnEvent | None = None,
        approve: Approve | None = None,
    ) -> Reply:
        """Take a turn. Without `approve`, a call that needs approval is left pending."""
        request = self._request(message, session, cwd, attachments, new=new, outside=outside)
        return self.run(request, model=model, on_event=on_event, approve=approve)

    def recall(
        self,
        message: str,
        *,
        session: str | None = None,
        cwd: str | Path | None = None,
        attachments: Iterable[str | Path | Json] = (),
        new: bool = False,
        outside: bool = False,
        on_event: OnEvent | None = None,
    ) -> Selection:
        """The memories and skills that matter to a message, as wolf-ras chooses them."""
        request = self._request(message, session, cwd, attachments, new=new, outside=outside)
        options = telling(on_event)
        with as_wolf_errors(), self._warnings_as_events(request, options):
            return select(self._workspace, _placed(self._workspace, request, options.default_cwd), options.context)

    def prompt(self, given: Request, *, on_event: OnEvent | None = None) -> ContextRecord:
        """What would be sent to the model, as wolf-context builds it."""
        _check_record(given)
        options = telling(on_event)
        with as_wolf_errors(), self._warnings_as_events(given, options):
            return build_prompt(self._workspace, _placed(self._workspace, given, options.default_cwd), options.context)

    def run(
        self,
        given: Request,
        *,
        model: str | None = None,
        on_event: OnEvent | None = None,
        approve: Approve | None = None,
    ) -> Reply:
        """Take a turn from a record of any stage, as wolf-turn does."""
        _check_record(given)
        ask = partial(_choice, approve) if approve else None
        with as_wolf_errors():
            return self.answer(given, replace(telling(on_event), model=model, ask=ask))

    def steer(self, session: str, message: str, *, outside: bool = False) -> bool:
        """Put a message before the running turn's next model call. False if no turn is running."""
        with as_wolf_errors():
            return incoming.steer(self._workspace, session, message, outside=outside)

    def stop(self, session: str) -> bool:
        """Stop the running turn, and the jobs that the session has started. False if there is neither."""
        with as_wolf_errors():
            return incoming.request_stop(self._workspace, session) | self._stop_jobs(session)

    def branch(self, session: str, target: str | None) -> str | None:
        """Carry on from an entry or a turn; with None, afresh. Returns the new leaf."""
        with as_wolf_errors():
            return Session(self._workspace, session).branch(target)

    # The rest is for our own front ends.

    def answer(self, given: Request, options: TurnOptions, turn_id: str | None = None) -> Reply:
        """`turn_id` must be unused."""
        is_bare = given.bare if isinstance(given, ContextRecord) else options.context.bare
        if is_bare:
            with self._warnings_as_events(given, options):
                return bare_turn(self._workspace, given, options)
        if isinstance(given, ContextRecord):
            turn_id = given.turn_id
        turn_id = turn_id or new_turn_id()
        with self._warnings_as_events(given, options, turn_id):
            reply = take_turn(self._workspace, _placed(self._workspace, given, options.default_cwd), options, turn_id)
        if reply.status == "stopped" and reply.session:
            self._stop_jobs(reply.session, turn_id)
        return reply

    def resume(self, request: Request, options: TurnOptions, turn_id: str) -> Reply:
        """As `answer`, and safe to repeat after a crash."""
        with self._warnings_as_events(request, options, turn_id):
            placed = _placed(self._workspace, request, options.default_cwd)
            return resume_turn(self._workspace, placed, options, turn_id)

    def replay(self, given: Request, options: TurnOptions) -> Reply:
        with self._warnings_as_events(given, options):
            return replay_turn(self._workspace, given, options)

    def settle(self, approval: str, choice: Choice, options: TurnOptions) -> Json:
        """The record of the reply that follows the call; or of its result, if no conversation waits for it."""
        from wolftools.agent.settling import settle_approval  # It loads the gate and jobs.

        with self._warnings_as_events(None, options):
            return settle_approval(self._workspace, approval, choice, options)

    def _stop_jobs(self, session: str, turn_id: str | None = None) -> bool:
        from wolftools.sessions.awaited import stop_jobs  # Most turns are not stopped.

        return stop_jobs(self._workspace, session, turn_id)

    def _request(
        self,
        message: str,
        session: str | None,
        cwd: str | Path | None,
        attachments: Iterable[str | Path | Json],
        **marks: bool,
    ) -> Request:
        """With no session it is as `wolf` in `cwd`, which is by default this process's."""
        if isinstance(attachments, str | Path | dict):
            raise InputError("attachments must be a list; put the one that you gave in brackets")
        attached = [str(given) if isinstance(given, Path) else given for given in attachments]
        request = Request.read({"message": message, "session": session, "attachments": attached, **marks})
        if cwd is not None or session is None:
            if not os.path.isdir(folder := os.path.expanduser(os.curdir if cwd is None else cwd)):
                raise InputError(f"{folder}: no such folder; give cwd one that exists")
            request.cwd = Path(os.path.realpath(folder))
        if session is None:
            request.session = default_session(self._workspace, request.cwd)
        return request

    @contextmanager
    def _warnings_as_events(
        self, given: Request | None, options: TurnOptions, turn_id: str | None = None
    ) -> Iterator[None]:
        """They are not logged, since a full disk is a cause of them."""
        if not (listener := options.listener):
            yield
            return
        about = (given.passed_through() if given else {}) | {"workspace": str(self._workspace.root)}
        events = Events(self._workspace, turn_id, listener=lambda event: listener(event | about))

        def tell(message: str) -> None:
            with suppress(BrokenPipeError):  # The reader has left; the turn is still worth taking.
                events.stream("warning", message=self._workspace.secrets.redact(message))

        with warnings_to(tell):
            while self._untold:
                warn(self._untold.pop(0))
            yield


def _check_record(given: object) -> None:
    """A program may have edited it, so it is checked as one from a pipe is."""
    if not isinstance(given, Request):
        problem = f"a {type(given).__name__} is not a Request, a Selection or a ContextRecord"
        raise InputError(f"{problem}; give what recall() or prompt() returned, or give a message to ask()")
    given.read(given.record())


def _placed(workspace: Workspace, request: Request, default: Path | None) -> Request:
    """The request with the folder that its tools run in: its own, or else the session's, or else `default`.

    A session that has been used never gets `default`, which may lie in another project.
    """
    session = Session(workspace, name := session_name(request))
    if request.visiting or request.guest or runs_unattended():
        return structs.replace(request, cwd=request.cwd or default, visiting=True)
    if request.cwd:
        folder = folder_of(session) if name != DEFAULT_SESSION and trusted_projects(workspace) else None
        project = folder and project_of(workspace, folder)
        if project and project != project_of(workspace, request.cwd):
            stays = "" if name == project_session(project) else ", and the session stays there"
            warn(f"the session {name} was working in {folder}; this turn works in {request.cwd}{stays}")
        return request
    folder = folder_of(session)
    if folder and os.path.isdir(folder):
        return structs.replace(request, cwd=folder)
    if not folder and (default == workspace.scratch or not session.leaf()):
        return structs.replace(request, cwd=default)
    why = f"the folder of the session {name}, {folder}, is gone" if folder else f"the session {name} has no folder yet"
    warn(f"{why}, so it works in {workspace.scratch}; to move it, run wolf -s {quote(name)} MESSAGE in another")
    return structs.replace(request, cwd=workspace.scratch, visiting=bool(folder))  # One on another disk may come back.


def folder_of(session: Session) -> Path | None:
    """A project's own session belongs to it, wherever it was last used."""
    folder = session.folder()
    for root in trusted_projects(session.workspace):
        if project_session(root) == session.name:
            return folder if folder and folder.is_relative_to(root) and os.path.isdir(folder) else root
    return folder


def telling(on_event: OnEvent | None) -> TurnOptions:
    def listener(record: Json) -> None:
        if on_event:
            on_event(Event.from_record(record))

    return TurnOptions(listener=listener if on_event else None)


def _choice(approve: Approve, question: Question) -> Choice:
    """Anything but one of the question's choices is a no, so that a forgotten `return` runs nothing."""
    answer = approve(question)
    for choice in question.choices:
        if answer == choice:
            return choice
    warn(f"approve gave {answer!r}, so the call is denied; give one of {', '.join(question.choices)}")
    return "deny"


@contextmanager
def as_wolf_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise from_os_error(error) from error
