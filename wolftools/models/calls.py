"""What goes into a model call and what comes out, failures included, the same for every provider."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct, field

from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json, to_json
from wolftools.records.messages import Message, ToolDefinition
from wolftools.records.stages import Usage

# "rejected" is the request's form, "blocked" is what it says, and "refused" is anything else that no retry cures.
# "no_tool_template" is the embedded model's own: its chat template has no place for tools.
Kind = Literal[
    "busy",
    "broken",
    "stalled",
    "unreachable",
    "quota",
    "key",
    "missing",
    "too_long",
    "rejected",
    "blocked",
    "refused",
    "no_tool_template",
]
Share = Literal["guest", "upkeep"]

# The first that fits is taken. Only a failure compiles them.
_SIGNS: dict[Kind, str] = {
    "quota": (
        r"insufficient_quota|credit.balance|spend(ing)?.limit|usage_limit|API usage limit|insufficient balance|PerDay"
        r"|exceeded_current_quota|arrearage|have any credits"
    ),
    "too_long": (
        r"context_length_exceeded|maximum context length|exceeds? (the )?(\w+ )?context|input token count"
        r"|exceed_context_size|prompt is too long|prompt too long|request_too_large|maximum prompt length"
        r"|exceeded model token limit|longer than the (\w+ )?context|range of input length should be|input is too long"
        r"|prompt exceeds max length|context window exceeds limit|reduce the length of the (messages|prompt)"
    ),
    "blocked": (
        r"invalid_prompt|(content|cyber|bio|usage).policy|policy_violation|content.filter|content management policy"
        r"|data_?inspection_?failed|content exists risk|(was|been) flagged|unsafe or sensitive content"
    ),
    "missing": (
        r"model_not_found|model not exist|(unknown|invalid|not a valid).model\b|(not |un)supported model \w+-"
        r"|model_decommissioned"
    ),
    "key": r"API.key.(not valid|invalid)|authentication_error|(valid|incorrect).API.key|login fail",
    "broken": r"tool_use_failed",  # Groq could not read the model's call. The next try mostly works.
}
_LASTING = ("key", "quota", "missing")
_RATE_LIMIT = (
    r"rate.?limit|overloaded|too.many.requests|slow.down|resource.exhausted|service.unavailable|high demand"
    r"|throttl|server.busy|over.capacity|high concurrency"
    r'|"(code|status)":"?(429|503|529)\b'
)
_OVER_A_MINUTES_TOKENS = r"request too large.*tokens per min"  # It would be refused however long we waited.
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class Prompt(Struct, frozen=True):
    system: str
    messages: list[Message]
    tools: list[ToolDefinition] = field(default_factory=list)
    schema: Json | None = None  # Asks the provider for JSON of this shape. The caller still checks it.
    max_output: int | None = None


class Answer(Struct, frozen=True):
    message: Message
    model: str  # PROVIDER/NAME of the model that answered, which may be a fallback.
    usage: Usage
    cut_off: bool = False  # The model ran into its output limit.
    cut_off_reason: str = ""  # Which limit that was, and how to raise it.


class Account(Struct, frozen=True):
    """Whom a call is charged to, beside its turn and session."""

    job: str | None = None
    run: str | None = None  # The outermost run: subjobs spend their parent's budget.
    budget_tokens: int | None = None
    budget_cost: float | None = None
    share: Share | None = None  # Work that the owner did not ask for may take only a part of the daily cap.
    scheduled: bool = False  # It may use the part of the daily cap that is kept for the schedule.


class PromptTooLong(WolfError):
    """The provider refused the prompt for its size. Shrink it and try again."""

    code = "prompt_too_long"


class ModelsFailed(WolfError):
    """The model gave no reply, nor did any fallback. The code is that of the last."""

    lasting = False


def is_lasting(error: WolfError) -> bool:
    """Whether the set-up is at fault, so that any other prompt would fail too."""
    if isinstance(error, CallFailed | ModelsFailed):
        return error.lasting
    return error.code in ("no_key", "unknown_model", "bad_config")


class CallFailed(WolfError):
    """One attempt at one model failed. `detail` is everything that the provider said."""

    code = "model_failed"

    def __init__(
        self,
        kind: Kind,
        message: str,
        *,
        fix: str | None = None,
        detail: str = "",
        retry_after: float | None = None,
        rate_limited: bool = False,
        lasting: bool = False,
    ) -> None:
        super().__init__(message, fix=fix)
        self.kind = kind
        self.detail = detail
        self.retry_after = retry_after
        self.rate_limited = rate_limited  # Or overloaded: other calls would meet the same.
        self.lasting = lasting  # Any other prompt would too, however long we waited.


def from_response(status: int, headers: Mapping[str, str], text: str) -> CallFailed:
    if 300 <= status < 400:
        place = headers.get("location", "").partition("?")[0] or "another address"
        return CallFailed("refused", f"HTTP {status}: it redirects to {_brief(place)}", fix='correct "base_url"')
    if status == 407:
        return CallFailed("refused", "HTTP 407: the proxy wants a login", fix="put it in the *_PROXY variable")
    said, wait = _message_in_text(text), _retry_after(headers, text)
    kind = _kind_in(text) or _kind_of_status(status, wait)
    if kind in ("too_long", "blocked") and status == 429:
        kind = "busy"  # "Input token count per minute" is a rate.
    if re.search(_OVER_A_MINUTES_TOKENS, said, re.IGNORECASE):
        kind = "too_long"
    limited = kind == "busy" and status in (429, 503, 529)
    # A bare 403 may be a firewall's answer to what this one prompt says.
    lasting = kind in _LASTING and (status != 403 or bool(_kind_in(text)))
    problem = f"HTTP {status}: {_brief(said)}"
    return CallFailed(kind, problem, detail=text, retry_after=wait, rate_limited=limited, lasting=lasting)


def from_stream(error: Any) -> CallFailed:
    """An error that arrived after HTTP 200."""
    detail = to_json(error)
    is_own_fault = "invalid_request_error" in detail or (isinstance(error, dict) and error.get("code") == 400)
    kind = _kind_in(detail) or ("rejected" if is_own_fault else "broken")
    said, wait = _brief(_message_in(error)), _retry_after({}, detail)
    if re.search(_OVER_A_MINUTES_TOKENS, said, re.IGNORECASE):
        kind = "too_long"
    elif kind not in ("quota", "key") and re.search(_RATE_LIMIT, detail, re.IGNORECASE):
        kind = "busy"
    return CallFailed(
        kind, said, detail=detail, retry_after=wait, rate_limited=kind == "busy", lasting=kind in _LASTING
    )


def _kind_in(text: str) -> Kind | None:
    return next((kind for kind, signs in _SIGNS.items() if re.search(signs, text, re.IGNORECASE)), None)


def _kind_of_status(status: int, wait: float | None) -> Kind:
    if status == 402:
        return "quota" if wait is None else "busy"
    kinds: dict[int, Kind] = {401: "key", 403: "key", 404: "missing", 408: "busy", 413: "too_long", 429: "busy"}
    return kinds.get(status, "busy" if status >= 500 and status != 501 else "rejected")


def _message_in_text(text: str) -> str:
    try:
        return _message_in(json.loads(text))
    except (ValueError, RecursionError):
        return text


def _message_in(value: Any) -> str:
    if isinstance(value, list) and value:
        return _message_in(value[0])
    if isinstance(value, dict):
        inner = value.get("error") or value.get("message") or value.get("detail")
        said = _message_in(inner) if inner else to_json(value)
        metadata = value.get("metadata")
        if inner and isinstance(metadata, dict) and (raw := metadata.get("raw")):  # OpenRouter passes on the cause.
            return f"{said}: {_message_in_text(raw) if isinstance(raw, str) else _message_in(raw)}"
        return said
    return str(value)


def _brief(text: str) -> str:
    """Cut between words, since half of a key that the provider quotes could not be masked."""
    flat = " ".join(text.split())
    return (flat if len(flat) <= 600 else re.sub(r"[!-~]{1,300}$", "", flat[:600]).rstrip() + "…") or "no reason given"


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    if re.fullmatch(r"\d+(\.\d+)?", milliseconds := headers.get("retry-after-ms", "").strip()):
        return float(milliseconds) / 1000
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', text)
    value = headers.get("retry-after", in_body[1] if in_body else "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    if not value:
        return _wait_in_words(text)
    from email.utils import parsedate_to_datetime

    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None


def _wait_in_words(text: str) -> float | None:
    """As in "try again in 1m2.5s", "retry in 850ms", "retry after 11 seconds" and "wait 5 seconds"."""
    part = r"(\d{1,9}(?:\.\d+)?) ?(ms|milli|s|m|h)"
    told = re.search(rf"(?:(?:try again|retry) (?:in|after)|wait) ((?:{part})+)", text.lower())
    if not told:
        return None
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(part, told[1].replace("milli", "ms")))
