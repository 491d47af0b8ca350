"""The JSON Lines records that commands exchange. wolf-records(5) describes them."""

from typing import Any

from wolftools.workspace.errors import WolfError
from wolftools.workspace.jsontext import Json

VERSION = 1
PASSED_THROUGH = ("workspace", "session", "meta")


def new_record(kind: str, /, **fields: Any) -> Json:
    return {"wolf": VERSION, "type": kind, **fields}


def passed_through(record: Json) -> Json:
    return {key: record[key] for key in PASSED_THROUGH if key in record}


def error_record(command: str, error: WolfError, cause: Json) -> Json:
    """The record that takes the place of `cause` when it fails."""
    fields = {"command": command, "code": error.code, "message": str(error), "exit": error.status}
    return new_record("error", **fields, **passed_through(cause))
