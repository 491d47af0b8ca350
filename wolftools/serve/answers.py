"""Records and failures as HTTP responses."""

from collections.abc import Mapping

from starlette.responses import Response

from wolftools.workspace.errors import WolfError
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.records import error_record

COMMAND = "wolf-serve"

_STATUS_BY_EXIT = {1: 500, 2: 400, 3: 429}
_STATUS_BY_CODE = {
    "unauthorized": 401,
    **dict.fromkeys(("forbidden", "protected"), 403),
    **dict.fromkeys(("not_found", "no_session", "no_snapshot", "no_run", "not_pending"), 404),
    "wrong_method": 405,
    **dict.fromkeys(("conflict", "busy", "stopped"), 409),
    "changed": 412,
    **dict.fromkeys(("too_large", "over_budget"), 413),
    "bad_config": 500,
    **dict.fromkeys(("model_failed", "prompt_too_long"), 502),
    "closing": 503,
}


def json_response(value: Json | list[Json], status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value) + "\n", status, headers, media_type="application/json")


def outcome_response(record: Json, headers: Mapping[str, str] | None = None) -> Response:
    """A record with the status that fits it."""
    if record["type"] != "error":
        return json_response(record, headers=headers)
    return json_response(record, _STATUS_BY_CODE.get(record["code"], _STATUS_BY_EXIT[record["exit"]]), headers)


def error_response(error: WolfError, headers: Mapping[str, str] | None = None) -> Response:
    return outcome_response(error_record(COMMAND, error, {}), headers)


def unexpected(failure: BaseException) -> WolfError:
    """A bug of ours. Its text may hold anything, so it goes to the daemon's log alone."""
    return WolfError(f"{type(failure).__name__} inside {COMMAND}; its standard error has the details", code="internal")
