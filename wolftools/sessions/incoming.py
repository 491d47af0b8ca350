"""What reaches a session from outside its own turn: a steering message, a stop, or a notice.

Steering goes through a folder that exists only while a turn listens. Removing a folder fails unless it is empty, and
moving a file into it fails once it is gone, so no message can fall between the last look and the end.

A notice is something that was sent to the conversation, such as a reminder. It waits in a folder named for its
destination, as the session may be busy or not yet exist. Whoever next holds the session's lock moves it in.
"""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

from wolftools.base import limits
from wolftools.base.files import read_json
from wolftools.base.jsontext import Json
from wolftools.base.locks import Busy, give_up, locked
from wolftools.base.names import timed_id
from wolftools.base.state import State, checked, load_cache, save_state
from wolftools.base.text import byte_length, fit_middle
from wolftools.records.messages import Message, calls_of, closing_results
from wolftools.records.stages import Answered
from wolftools.sessions.session import Session, is_mid_turn
from wolftools.workspace.paths import Workspace, entries, file_stamp

FOLDER = "store/notices"
MOST_WAITING = 50  # For a chat in which nobody ever answers.
TOKENS = 4000  # A longer one could push itself, and all before it, out of the prompt.
SOURCE = "a message that was sent to this conversation"


class Notice(State):
    text: str
    outside: bool
    approval: Answered | None = None


def add_notice(session: Session, key: str, text: str, *, outside: bool, approval: Answered | None = None) -> None:
    """Put it in the session's history, once per `key`: now, or if a turn is running, before the next."""
    leave_notice(session.workspace, f"session:{session.name}", key, text, outside=outside, approval=approval)
    take_notices_if_idle(session)


def leave_notice(
    workspace: Workspace, destination: str, key: str, text: str, *, outside: bool, approval: Answered | None = None
) -> None:
    """`destination` is CHANNEL:ADDRESS or session:NAME. `key` names a file, and a repeat changes nothing."""
    folder = _folder(workspace, destination)
    text = fit_middle(workspace.secrets.redact(text), TOKENS, "it was sent whole")
    save_state(folder / f"{key}.json", Notice(text, outside, approval))
    for path in _oldest_first([folder])[:-MOST_WAITING]:
        path.unlink(missing_ok=True)


def destinations_of(session: Session) -> list[str]:
    """Its own name, and each chat that it is tagged with."""
    chats = (f"{tag.removesuffix('chat')}{address}" for tag, address in session.tags().items() if tag.endswith(":chat"))
    return [f"session:{session.name}", *chats]


def waiting_notices(session: Session) -> list[Notice]:
    """Those that were left for it by name."""
    paths = _oldest_first([_folder(session.workspace, f"session:{session.name}")])
    return list(filter(None, (load_cache(path, Notice) for path in paths)))


def take_notices(session: Session) -> None:
    """The caller holds the session's lock, and has closed any turn that was killed."""
    if not entries(session.workspace.root / FOLDER):
        return
    folders = [_folder(session.workspace, destination) for destination in destinations_of(session)]
    for path in _oldest_first(folders):
        turn_id = f"notice-{path.stem}"
        if (notice := load_cache(path, Notice)) and not session.turn_entries(turn_id):
            mark: Json = {"outside": True, "taint_source": SOURCE} if notice.outside else {"outside": False}
            if notice.approval:
                mark["approval"] = notice.approval
            session.append("message", turn_id=turn_id, message={"role": "assistant", "content": notice.text}, **mark)
        path.unlink(missing_ok=True)


def take_notices_if_idle(session: Session) -> None:
    with suppress(Busy), locked(session.turn_lock, give_up):
        close_interrupted(session)
        take_notices(session)


def _oldest_first(folders: list[Path]) -> list[Path]:
    paths = [path for folder in folders for path in folder.glob("*.json")]
    return sorted(paths, key=lambda path: ((file_stamp(path) or (0,))[0], path.name))


def _folder(workspace: Workspace, destination: str) -> Path:
    return workspace.root / FOLDER / sha256(destination.encode("utf-8", "surrogatepass")).hexdigest()[:16]


class Steering(State):
    message: str
    outside: bool


class SteeringQueue:
    def __init__(self, session: Session) -> None:
        self.folder = session.workspace.store / "inbox" / session.file_name
        self._stop = self.folder / "stop"

    def open(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._stop.unlink(missing_ok=True)

    def stop_requested(self) -> bool:
        return self._stop.exists()

    def messages(self) -> Iterator[Steering]:
        """Each message is deleted once the caller has dealt with it."""
        for path in sorted(self.folder.glob("*.json")):
            yield checked(read_json(path), Steering, path)
            path.unlink()

    def unread(self) -> list[str]:
        """What was said to the turn, and it has not come to yet."""
        found = (load_cache(path, Steering) for path in sorted(self.folder.glob("*.json")))
        return [sent.message for sent in found if sent]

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
    content = Steering(workspace.secrets.redact(message), outside)
    return _deliver(Session(workspace, session), f"{timed_id()}.json", content)


def request_stop(workspace: Workspace, session: str) -> bool:
    """False if no turn is running."""
    return _deliver(Session(workspace, session), "stop", State())


def _deliver(session: Session, name: str, content: State) -> bool:
    folder = SteeringQueue(session).folder
    if not folder.is_dir() or not session.is_busy():
        return False
    staged = folder.with_name(f".{timed_id()}.tmp")
    save_state(staged, content)
    try:
        staged.replace(folder / name)
    except FileNotFoundError:
        staged.unlink()
        return False
    return True


def close_interrupted(session: Session) -> None:
    """The caller holds the lock, so a turn with no end is a dead one. None of its calls is run again."""
    last = next(session.walk(), None)
    if not last or not is_mid_turn(last):
        return
    turn_id, outside = last.get("turn_id"), bool(last.get("outside"))
    entries = list(takewhile(lambda entry: entry.get("turn_id") == turn_id, session.walk()))
    messages = session.messages_in(entries[::-1])
    for message in closing_results(messages):
        session.append("message", turn_id=turn_id, message=message, outside=outside)
    replied = messages[-1]["role"] == "assistant" and not calls_of(messages[-1])
    for sent in SteeringQueue(session).messages():
        replied, outside = False, outside or sent.outside
        session.append("message", turn_id=turn_id, message=Message(role="user", content=sent.message), outside=outside)
    session.append("turn_end", turn_id=turn_id, status="ok" if replied else "interrupted", outside=outside)
