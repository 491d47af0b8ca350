"""Tokens set aside for calls in flight: a file each, locked for as long as its process lives."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wolftools.models import usage
from wolftools.workspace.errors import from_os_error
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.paths import Workspace


class Reservation:
    """`entry` is a ledger line for the most that the call may use. Made and ended under the spending lock."""

    def __init__(self, workspace: Workspace, entry: Json, prompt_cost: float | None) -> None:
        self.entry = entry
        self._path = _folder(workspace) / f"{entry['id']}.json"
        stored = {"version": usage.VERSION, "day": f"{workspace.now():%Y-%m-%d}", "prompt_cost": prompt_cost}
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_bytes(to_json(stored | {"entry": entry}).encode())
            self._file = self._path.open("rb")
            fcntl.flock(self._file, fcntl.LOCK_EX)
        except OSError as error:
            raise from_os_error(error, self._path) from None

    def end(self) -> None:
        self._path.unlink(missing_ok=True)

    def let_go(self) -> None:
        """From now on, a reservation that was not ended counts as that of a killed process."""
        self._file.close()


def in_flight(workspace: Workspace) -> Iterator[Json]:
    """The entries of running calls. The prompt of a killed one goes into the ledger, and the rest is freed."""
    for path in _folder(workspace).glob("*.json"):
        with suppress(FileNotFoundError), path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                yield json.load(file)["entry"]
            else:
                with suppress(ValueError, LookupError, TypeError):  # Half written, so never sent.
                    _charge_killed(workspace, json.load(file))
                path.unlink()


def _charge_killed(workspace: Workspace, stored: Json) -> None:
    entry = stored["entry"]
    ledgers = (usage.ledger_file(workspace, day) for day in {stored["day"], f"{workspace.now():%Y-%m-%d}"})
    if not any(line.get("id") == entry["id"] for ledger in ledgers for line in usage.entries(ledger)):
        usage.record(workspace, entry | {"output": 0, "cost": stored["prompt_cost"], "estimated": True})


def _folder(workspace: Workspace) -> Path:
    return workspace.store / "spending/reserved"
