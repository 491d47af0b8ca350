"""The few settings that a browser may change. None of them names a key, an address or a program."""

import re
from typing import Any

from msgspec import Struct

from wolftools.agent.settings import change_settings, get_setting, parse_value
from wolftools.base.errors import InputError, LimitError
from wolftools.base.jsontext import Json
from wolftools.serve.exchange import ApiRequest

CAPS = tuple(f"limits.{span}_{unit}" for span in ("daily", "job", "turn") for unit in ("cost", "tokens"))
KEYS = ("model", "timezone", *CAPS)

_WHOLE = re.compile(r"\d{1,15}|[1-9]\d{0,2}([,.'\s])\d{3}(?:\1\d{3}){0,3}")
_DECIMAL = re.compile(r"(?:\d{1,15}|[1-9]\d{0,2}(?:,\d{3}){1,4})(?:\.\d*)?|\.\d+")


class Changing(Struct):
    shown: dict[str, Any] = {}


def read(call: ApiRequest) -> list[Json]:
    return [get_setting(call.workspace, key) for key in KEYS]


def change(call: ApiRequest) -> list[Json]:
    changes = call.fields()
    changes.pop("shown", None)
    shown = call.body_as(Changing).shown
    if other := next((key for key in [*changes, *shown] if key not in KEYS), None):
        advice = f"use wolf-config on the machine, as this route takes only {', '.join(KEYS)}"
        raise LimitError(f"{other[:80]!r} cannot be changed here; {advice}", code="forbidden")
    values = {key: typed_value(key, value) if isinstance(value, str) else value for key, value in changes.items()}
    try:
        change_settings(call.workspace, values, shown)
    except InputError as error:
        if error.code == "changed":
            raise
        raise InputError(str(error)) from None  # The request is at fault, and not the config.
    return read(call)


def typed_value(key: str, typed: str) -> Any:
    """A form's text as the setting's value. Blank means the default, of which the model has none."""
    text = typed.strip()
    if not text and key == "model":
        raise _refusal(key, "cannot be blank; name one as PROVIDER/NAME")
    if not text:
        return None
    if key not in CAPS:
        return parse_value(key, text)
    return _tokens(key, text) if key.endswith("tokens") else _dollars(key, text.removeprefix("$").strip())


def _tokens(key: str, text: str) -> int:
    """They are whole, so a comma or a point can only part thousands."""
    if not _WHOLE.fullmatch(text):
        raise _refusal(key, "must be a whole number, as in 500000 or 500,000")
    return int(re.sub(r"\D", "", text))


def _dollars(key: str, text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        large, small = int(re.sub("[.,]", "", text)), float(text.replace(",", "."))
        raise _refusal(key, f"could mean {large} or {small:g} dollars; write {large}, or {small:.2f}")
    if not _DECIMAL.fullmatch(text):
        raise _refusal(key, "must be an amount, as in 5 or 1.50")
    amount = float(text.replace(",", ""))
    return int(amount) if amount.is_integer() else amount


def _refusal(key: str, problem: str) -> InputError:
    return InputError(f'"{key}" {problem}; nothing was changed')
