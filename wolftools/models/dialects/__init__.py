"""One module for each wire format."""

from collections.abc import Iterable
from importlib import import_module
from typing import Protocol, cast

from wolftools.models.dialects.common import Draft, Request
from wolftools.workspace.jsontext import Json

_MODULE_BY_API = {"openai-responses": "responses", "embedded": "openai"}


class Dialect(Protocol):
    def body(self, request: Request) -> Json: ...

    def read(self, events: Iterable[Json], draft: Draft) -> None: ...


def dialect_of(api: str) -> Dialect:
    return cast(Dialect, import_module(f"{__name__}.{_MODULE_BY_API.get(api, api)}"))
