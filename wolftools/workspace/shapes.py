"""Checking stored JSON that a person may have edited, before anything relies on its fields."""

from types import UnionType
from typing import Any, get_args, get_origin

from wolftools.workspace.errors import InputError

# Each field's type, such as `list[str]`, or the shape of an object inside. `X | None` may be left out.
Shape = dict[str, Any]


def misfit(stored: Any, shape: Shape) -> str | None:
    """What is wrong with the first field that does not fit. Unknown fields are passed over."""
    if not isinstance(stored, dict):
        return "expected a JSON object"
    for name, kind in shape.items():
        if not _fits(stored.get(name), kind):
            if isinstance(kind, dict) and isinstance(stored.get(name), dict):
                return misfit(stored[name], kind)
            return f'"{name}" {"has the wrong kind of value" if name in stored else "is missing"}'
    return None


def check_shape(stored: Any, shape: Shape, source: object) -> None:
    if problem := misfit(stored, shape):
        raise InputError(f"{source}: {problem}; correct it or delete the file")


def _fits(value: Any, kind: Any) -> bool:
    if isinstance(kind, type):
        return isinstance(value, kind)
    if isinstance(kind, dict):
        return misfit(value, kind) is None
    if isinstance(kind, UnionType):
        return any(_fits(value, choice) for choice in get_args(kind))
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, get_origin(kind)) and all(_fits(item, get_args(kind)[-1]) for item in items)
