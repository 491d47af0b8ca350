"""Small key-value state, one JSON file for each integration or workflow."""

from collections.abc import Callable
from typing import Any

from wolftools.workspace.errors import InputError
from wolftools.workspace.files import check_version, read_json, write_json
from wolftools.workspace.jsontext import Json
from wolftools.workspace.locks import locked
from wolftools.workspace.paths import Workspace

VERSION = 1


class Store:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.path = workspace.store / f"{name}.json"
        self._lock = workspace.lock_file(name)

    def get(self, key: str, default: Any = None) -> Any:
        return self._values().get(key, default)

    def set(self, key: str, value: Any) -> None:
        self._change(lambda values: values.update({key: value}))

    def delete(self, key: str) -> None:
        self._change(lambda values: values.pop(key, None))

    def _values(self) -> Json:
        stored = read_json(self.path)
        check_version(stored, VERSION, self.path)
        values = stored.get("values", {})
        if not isinstance(values, dict):
            raise InputError(f'{self.path}: "values" must be an object; correct it')
        return values

    def _change(self, change: Callable[[Json], object]) -> None:
        with locked(self._lock):
            values = self._values()
            change(values)
            write_json(self.path, {"version": VERSION, "values": values}, mode=0o600)
