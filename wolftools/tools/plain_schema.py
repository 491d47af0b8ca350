"""The few keywords that most tools' schemas keep to. msgspec can vouch for these, which spares loading jsonschema.

It only ever says yes: whatever it does not pass goes to schema.py, which decides, and words the fault.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from wolftools.base.jsontext import Json

# "number" passes only whole ones here, since a float may be NaN.
_SCALARS = {"string": str, "integer": int, "number": int, "boolean": bool}


class _Schema(Struct, forbid_unknown_fields=True, rename="camel"):
    type: Literal["string", "integer", "number", "boolean", "array", "object"] | UnsetType = UNSET
    description: str = ""
    enum: list[str] | UnsetType = UNSET
    items: "_Schema | UnsetType" = UNSET
    any_of: "Annotated[list[_Schema], Meta(min_length=1)] | UnsetType" = UNSET
    properties: "dict[str, _Schema]" = {}
    required: list[str] = []


def is_plain(schema: Json) -> bool:
    """If so, it is a usable JSON Schema."""
    return _converts(schema, _Schema)


def plainly_fit(arguments: Json, parameters: Json) -> bool:
    """If so, the arguments fit the schema. If not, they still may."""
    if not is_plain(parameters):
        return False
    schema = msgspec.convert(parameters, _Schema)
    if schema.type != "object" or schema.any_of or schema.enum is not UNSET:
        return False
    if not set(schema.required) <= arguments.keys() <= schema.properties.keys():
        return False
    kinds = {name: _python_type(schema.properties[name]) for name in arguments}
    return all(kind and _converts(arguments[name], kind) for name, kind in kinds.items())


def _python_type(schema: _Schema) -> Any:
    """Of a scalar, a choice of words or a list of these. None for anything else."""
    if schema.any_of or schema.type is UNSET:
        return None
    if schema.enum is not UNSET:
        return Literal[tuple(schema.enum)] if schema.enum and schema.type == "string" else None
    if schema.type == "array" and schema.items is not UNSET:
        item = _python_type(schema.items)
        return list[item] if item else None  # type: ignore[valid-type]
    return _SCALARS.get(schema.type)


def _converts(value: Any, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind)
    except (ValueError, RecursionError):  # Half a surrogate pair raises no ValidationError.
        return False
    return True
