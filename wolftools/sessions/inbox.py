"""Reaching a running turn from another process: to steer it, or to stop it.

The inbox is a folder that exists only while a turn listens. Removing a folder fails unless it is empty, and
moving a file into it fails once it is gone, so no message can fall between the last look and the end.
"""

from collections.abc import Iterator
from contextlib import suppress

from wolftools.sessions.session import Session
from wolftools.workspace import limits
from wolftools.workspace.files import check_version, read_json, write_json
from wolftools.workspace.jsontext import Json
from wolftools.workspace.names import timed_id
from wolftools.workspace.paths import Workspace
from wolftools.workspace.shapes import check_shape
from wolftools.workspace.text import byte_length

VERSION = 1


class Inbox:
    def __init__(self, session: Session) -> None:
        self.folder = session.workspace.store / "inbox" / session.file_name
        self._stop = self.folder / "stop"

    def open(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._stop.unlink(missing_ok=True)

    def stop_requested(self) -> bool:
        return self._stop.exists()

    def messages(self) -> Iterator[Json]:
        """Each message is deleted once the caller has dealt with it."""
        for path in sorted(self.folder.glob("*.json")):
            sent = read_json(path)
            check_version(sent, VERSION, path)
            check_shape(sent, {"message": str, "outside": bool}, path)
            yield sent
            path.unlink()

    def close(self) -> bool:
        """False if a message came in, and must be dealt with first."""
        while True:
            self._stop.unlink(missing_ok=True)
            with suppress(OSError):
                self.folder.rmdir()
            if not self.stop_requested():
                return not any(self.folder.glob("*.json"))


def steer(workspace: Workspace, session: str, message: str, *, outside: bool = False) -> bool:
    """Put a message before the running turn's next model call. False if no turn is running."""
    limits.check_size("the message", byte_length(message), limits.MESSAGE_BYTES, "send it as an attachment")
    content = {"version": VERSION, "message": workspace.secrets.redact(message), "outside": outside}
    return _deliver(Session(workspace, session), f"{timed_id()}.json", content)


def request_stop(workspace: Workspace, session: str) -> bool:
    """False if no turn is running."""
    return _deliver(Session(workspace, session), "stop", {"version": VERSION})


def _deliver(session: Session, name: str, content: Json) -> bool:
    folder = Inbox(session).folder
    if not folder.is_dir() or not session.is_busy():
        return False
    staged = folder.with_name(f".{timed_id()}.tmp")
    write_json(staged, content)
    try:
        staged.replace(folder / name)
    except FileNotFoundError:
        staged.unlink()
        return False
    return True
