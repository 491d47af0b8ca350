"""What was typed, kept in `store/chat-history.jsonl` with keys masked."""

from collections.abc import Iterator

from prompt_toolkit.history import History

from wolftools.workspace.errors import WolfError, warn
from wolftools.workspace.files import append_json, read_json_lines, write_file
from wolftools.workspace.jsontext import to_json
from wolftools.workspace.locks import locked
from wolftools.workspace.paths import Workspace

VERSION = 1
KEPT_LINES = 1000
LONGEST_LINE = 10_000


class InputHistory(History):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._file = workspace.store / "chat-history.jsonl"

    def load_history_strings(self) -> Iterator[str]:
        try:
            with locked(self._workspace.lock_file("chat-history")):
                entries = list(read_json_lines(self._file))
                if len(entries) > 2 * KEPT_LINES:
                    write_file(self._file, "".join(to_json(entry) + "\n" for entry in entries[-KEPT_LINES:]))
        except (WolfError, OSError) as error:
            warn(f"the input history cannot be read: {error}")
            return
        yield from (entry["text"] for entry in reversed(entries) if isinstance(entry.get("text"), str))

    def store_string(self, string: str) -> None:
        if len(string) > LONGEST_LINE:
            return
        try:
            entry = {"version": VERSION, "text": self._workspace.secrets.redact(string)}
            with locked(self._workspace.lock_file("chat-history")):
                self._file.touch(mode=0o600)
                append_json(self._file, entry, durable=False)
        except (WolfError, OSError) as error:
            warn(f"the input history is not being saved: {error}")
