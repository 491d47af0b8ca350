"""The public Python API of wolftools, for tools, workflows and integrations. Everything else is private.

>>> from wolftools.api import ToolError, current_call, tool

A name is imported when it is first used, so that a tool pays only for its own.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "automation.flows.context": ("Context", "Event"),
    "automation.integrations.base": ("Integration", "Outgoing"),
    "automation.integrations.telegram.transport": ("Telegram",),
    "capabilities.plugin": ("Call", "ToolError", "current_call", "tool"),
    "capabilities.urls": ("is_public_address",),
    "workspace.errors": ("WolfError",),
    "workspace.files": ("write_file",),
}

__all__ = [
    "Call",
    "Context",
    "Event",
    "Integration",
    "Outgoing",
    "Telegram",
    "ToolError",
    "WolfError",
    "current_call",
    "is_public_address",
    "tool",
    "write_file",
]

if TYPE_CHECKING:
    from wolftools.automation.flows.context import Context, Event
    from wolftools.automation.integrations.base import Integration, Outgoing
    from wolftools.automation.integrations.telegram.transport import Telegram
    from wolftools.capabilities.plugin import Call, ToolError, current_call, tool
    from wolftools.capabilities.urls import is_public_address
    from wolftools.workspace.errors import WolfError
    from wolftools.workspace.files import write_file
else:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"wolftools.{module}"), name)
        raise AttributeError(f"wolftools.api has no {name!r}; it offers {', '.join(__all__)}")
