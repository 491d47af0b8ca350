"""Why a call failed, sorted by what to do about it."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

from wolftools.workspace.errors import WolfError
from wolftools.workspace.jsontext import to_json
from wolftools.workspace.text import clip

Kind = Literal["busy", "broken", "stalled", "unreachable", "quota", "key", "missing", "too_long", "rejected", "refused"]

_TOO_LONG = re.compile(
    r"context_length_exceeded|maximum context length|exceeds? (the )?(\w+ )?context|input token count"
    r"|exceed_context_size|prompt is too long|prompt too long|request_too_large|maximum prompt length"
    r"|exceeded model token limit|longer than the (\w+ )?context",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient_quota|credit.balance|spend_limit|usage_limit|insufficient balance|PerDay", re.IGNORECASE
)
_BAD_KEY = re.compile(r"API.key.(not valid|invalid)|authentication_error|invalid_api_key", re.IGNORECASE)


class CallFailed(WolfError):
    """One attempt at one model failed. `detail` is everything that the provider said."""

    code = "model_failed"

    def __init__(self, kind: Kind, message: str, *, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.detail = detail
        self.retry_after = retry_after


def from_response(status: int, headers: Mapping[str, str], text: str) -> CallFailed:
    try:
        said = _message_in(json.loads(text))
    except (ValueError, RecursionError):
        said = text
    wait = _retry_after(headers, text)
    kind = _kind_in(text) or _kind_of_status(status, wait)
    if kind == "too_long" and status == 429:
        kind = "busy"  # "Input token count per minute" is a rate.
    return CallFailed(kind, f"HTTP {status}: {_brief(said)}", detail=text, retry_after=wait)


def from_stream(error: Any) -> CallFailed:
    """An error that arrived after HTTP 200."""
    detail = to_json(error)
    is_own_fault = "invalid_request_error" in detail or (isinstance(error, dict) and error.get("code") == 400)
    kind = _kind_in(detail) or ("rejected" if is_own_fault else "broken")
    return CallFailed(kind, _brief(_message_in(error)), detail=detail)


def _kind_in(text: str) -> Kind | None:
    if _QUOTA.search(text):
        return "quota"
    if _TOO_LONG.search(text):
        return "too_long"
    return "key" if _BAD_KEY.search(text) else None


def _kind_of_status(status: int, wait: float | None) -> Kind:
    if status == 402:
        return "quota" if wait is None else "busy"
    kinds: dict[int, Kind] = {401: "key", 403: "key", 404: "missing", 408: "busy", 413: "too_long", 429: "busy"}
    return kinds.get(status, "busy" if status >= 500 and status != 501 else "rejected")


def _message_in(value: Any) -> str:
    if isinstance(value, list) and value:
        return _message_in(value[0])
    if isinstance(value, dict):
        inner = value.get("error") or value.get("message") or value.get("detail")
        return _message_in(inner) if inner else to_json(value)
    return str(value)


def _brief(text: str) -> str:
    return clip(" ".join(text.split()), 600) or "no reason given"


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', text)
    value = headers.get("retry-after", in_body[1] if in_body else "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    from email.utils import parsedate_to_datetime

    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None
