"""Reading a dataclass back from JSON that a person may have edited."""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from wolftools.workspace.errors import InputError

T = TypeVar("T")


def restore(kind: type[T], data: Any, source: object) -> T:
    """Unknown keys are passed over. A missing or mistyped one is an error that names `source`."""
    try:
        return _convert(kind, data, "the content")  # type: ignore[no-any-return]
    except TypeError as error:
        raise InputError(f"{source}: {error}; correct it or delete the file") from None


def _convert(kind: Any, value: Any, name: str) -> Any:
    if isinstance(kind, UnionType):  # Always `X | None`.
        return None if value is None else _convert(get_args(kind)[0], value, name)
    expected: Any = dict if is_dataclass(kind) else int | float if kind is float else get_origin(kind) or kind
    if not isinstance(value, expected):
        raise TypeError(f"{name} has the wrong kind of value")
    if isinstance(kind, type) and is_dataclass(kind):
        given = [field for field in fields(kind) if field.name in value]
        return kind(**{field.name: _convert(field.type, value[field.name], f'"{field.name}"') for field in given})
    if expected is list:
        return [_convert(get_args(kind)[0], item, name) for item in value]
    if expected is dict:
        return {key: _convert(get_args(kind)[1], item, f'"{key}"') for key, item in value.items()}
    return value
