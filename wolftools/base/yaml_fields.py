"""Reading front matter as YAML, the way that people write it."""

import re
from functools import cache
from typing import Any

import frontmatter
import yaml

from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json, check_nesting

MAX_VALUES = 100_000  # YAML aliases can blow a few lines up into billions.

_PROSE_KEYS = "description|reason|compatibility|license|argument-hint|allowed-tools|when_to_use"
_PROSE = rf"""(?im)^( *(?:- +)?(?:{_PROSE_KEYS}): +)([^\s"'|>].*)$"""
# YAML without its surprises: `no`, `on`, `12:30` and dates stay text.
_SCALARS = {
    "bool": "(?i:true|false)",
    "null": "(?i:null|~|)",
    "int": "-?(?:0|[1-9][0-9]*)",
    "float": r"-?[0-9]+\.[0-9]+",
    "merge": "<<",
}


def read_fields(text: str, source: object, fence: str, *, as_text: bool) -> Json:
    try:
        fields = frontmatter.parse(text, handler=_handler(fence, as_text))[0]
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}: " if mark else ""
        problem = getattr(error, "problem", None) or "it cannot be read"
        raise InputError(f"{source}: {where}not valid YAML ({problem}); check the indentation and quotes") from None
    if not as_text:
        check_nesting(fields, source)
    return {str(key).lower(): value for key, value in fields.items()}


@cache
def _handler(fence: str, as_text: bool) -> Any:
    class Loader(yaml.SafeLoader):
        pass

    Loader.yaml_implicit_resolvers = {}
    for tag, expression in _SCALARS.items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(rf"^{expression}$"), None)

    class Handler(frontmatter.YAMLHandler):  # type: ignore[misc]
        def load(self, fm: str, **_: object) -> Any:
            fm = fm.replace("\xa0", " ")  # As text copied from a web page has them. To YAML they are letters.
            block = "\n".join(line.rstrip().expandtabs(2) for line in fm.split("\n"))
            if as_text:
                if "*" in block and any(isinstance(token, yaml.AliasToken) for token in yaml.scan(block)):
                    raise InputError("the front matter uses a YAML alias; write the value out")
                return _checked(super().load(block, Loader=yaml.BaseLoader) or None)
            try:
                return _checked(super().load(block, Loader=Loader))
            except yaml.YAMLError:  # People write `description: Use when: asked`.
                return _checked(super().load(re.sub(_PROSE, _folded, block), Loader=Loader))

    return Handler(re.compile(fence))


def _folded(match: re.Match[str]) -> str:
    """A plain value as a folded block, which may hold anything and go on over indented lines."""
    key_column = len(match[1]) - len(match[1].lstrip(" -"))
    return f"{match[1]}>-\n{' ' * (key_column + 1)}{match[2]}"


def _checked(fields: Any) -> Any:
    if not isinstance(fields, dict | None):
        raise InputError("the front matter must be lines of `key: value`; correct it")
    waiting: list[Any] = [fields]
    for _ in range(MAX_VALUES):
        if not waiting:
            return fields
        value = waiting.pop()
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    raise InputError(f"more than {MAX_VALUES} values in the front matter; split the file")
