"""The public Python API of wolftools, for tools, workflows and providers. Everything else is private.

>>> from wolftools.api import ToolError, current_call, tool

A name is imported when it is first used, so that a tool pays only for its own.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wolftools.capabilities.plugin import Call, ToolError, current_call, tool
    from wolftools.workspace.files import write_file

__all__ = ["Call", "ToolError", "current_call", "tool", "write_file"]

_HOMES = {
    "capabilities.plugin": ("Call", "ToolError", "current_call", "tool"),
    "workspace.files": ("write_file",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"wolftools.{module}"), name)
        raise AttributeError(f"wolftools.api has no {name!r}; it offers {', '.join(__all__)}")
