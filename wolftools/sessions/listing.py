"""Finding sessions."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from wolftools.sessions.session import Session
from wolftools.workspace.errors import InputError
from wolftools.workspace.jsontext import Json
from wolftools.workspace.messages import check_message, text_of
from wolftools.workspace.names import decode_name, random_id
from wolftools.workspace.paths import Workspace
from wolftools.workspace.records import new_record
from wolftools.workspace.text import clip


def existing_session(workspace: Workspace, name: str) -> Session:
    session = Session(workspace, name)
    if not session.file.exists():
        raise InputError(f"{session.file}: no session {name!r}; wolf-session list shows them", code="no_session")
    return session


def list_sessions(workspace: Workspace, tags: Mapping[str, str] | None = None) -> list[Json]:
    """A record for each session that has all of `tags`, the latest first."""
    return [describe(session) for session in _tagged(workspace, tags or {})]


def find_session(workspace: Workspace, tags: Mapping[str, str]) -> str | None:
    """The latest session that has all of `tags`."""
    return next((session.name for session in _tagged(workspace, tags)), None)


def new_session_name(workspace: Workspace) -> str:
    return f"{workspace.now():%Y%m%d-%H%M%S}-{random_id()[:4]}"


def describe(session: Session) -> Json:
    messages = (check_message(e.get("message"), str(session.file)) for e in session.walk() if e["type"] == "message")
    last_said = next((text_of(message) for message in messages if message["role"] == "user"), "")
    updated = datetime.fromtimestamp(session.file.stat().st_mtime).astimezone(session.workspace.timezone)
    return new_record(
        "session",
        session=session.name,
        path=str(session.file),
        updated=updated.isoformat(timespec="seconds"),
        leaf=session.leaf(),
        tags=session.tags(),
        busy=session.is_busy(),
        last_message=clip(" ".join(last_said.split()), 80),
    )


def _tagged(workspace: Workspace, tags: Mapping[str, str]) -> Iterator[Session]:
    files = sorted(workspace.conversations.glob("*.jsonl"), key=lambda file: file.stat().st_mtime_ns, reverse=True)
    for file in files:
        session = Session(workspace, decode_name(file.stem))
        if session.file == file and (not tags or tags.items() <= session.tags().items()):
            yield session
