"""`brain/config.json`: every key is optional, and is checked where it is read."""

from typing import Any, TypeVar

from wolftools.workspace.errors import InputError
from wolftools.workspace.jsontext import Json, to_json
from wolftools.workspace.text import clip

VERSION = 1

T = TypeVar("T")


class Config:
    """A JSON object read by dotted key. A value of the wrong kind is an error that names it."""

    def __init__(self, data: Json, source: object, prefix: str = "") -> None:
        self.data = data
        self.source = source
        self._prefix = prefix

    def get(self, key: str) -> Any:
        value: Any = self.data
        parts = key.split(".")
        for depth, part in enumerate(parts):
            if value is None:
                break
            if not isinstance(value, dict):
                raise self.invalid(".".join(parts[:depth]), "an object", value)
            value = value.get(part)
        return value

    def text(self, key: str, default: T, *, choices: tuple[str, ...] = ()) -> str | T:
        value = self.get(key)
        if value is None or value == "":
            return default
        if not isinstance(value, str) or (choices and value.lower() not in choices):
            raise self.invalid(key, f"one of {', '.join(choices)}" if choices else "a string", value)
        return value.lower() if choices else value

    def flag(self, key: str, default: bool) -> bool:
        value = self.get(key)
        if value is not None and not isinstance(value, bool):
            raise self.invalid(key, "true or false", value)
        return default if value is None else value

    def number(self, key: str, default: T, *, least: float = 0, most: float = 1e15) -> float | T:
        value = self.get(key)
        if value is None:
            return default
        if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
            bounds = f"from {least:g} to {most:g}" if most < 1e15 else f"of at least {least:g}"
            raise self.invalid(key, f"a number {bounds}", value)
        return value

    def integer(self, key: str, default: T, *, least: int = 0) -> int | T:
        value = self.number(key, None, least=least)
        return default if value is None else int(value)

    def strings(self, key: str) -> list[str]:
        """A list of strings. A lone string counts as a list of one."""
        value = self.get(key)
        values = [] if value is None else [value] if isinstance(value, str) else value
        if not isinstance(values, list) or not all(isinstance(item, str) for item in values):
            raise self.invalid(key, "a list of strings", value)
        return values

    def section(self, key: str) -> "Config":
        return self._child(key, self.get(key))

    def sections(self, key: str) -> dict[str, "Config"]:
        """The objects under `key`, by names that may themselves hold dots."""
        return {name: self._child(f"{key}.{name}", value) for name, value in self.section(key).data.items()}

    def invalid(self, key: str, expected: str, value: Any) -> InputError:
        return InputError(
            f'{self.source}: "{self._prefix}{key}" must be {expected}, not {clip(to_json(value), 60)}; correct it',
            code="bad_config",
        )

    def _child(self, key: str, value: Any) -> "Config":
        if value is not None and not isinstance(value, dict):
            raise self.invalid(key, "an object", value)
        return Config(value or {}, self.source, f"{self._prefix}{key}.")
