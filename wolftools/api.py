"""The public Python API of wolftools, for programs, tools, workflows and add-ons. Everything else is private.

>>> from wolftools.api import ToolError, current_call, tool

A name is imported when it is first used, so that a tool pays only for its own. Add-ons publish further names.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Importing these makes the process print warnings, as our commands do. So `import *` leaves them out.
_FOR_COMMANDS = ("chosen_workspace", "command")
_HOMES = {
    "agent.core": ("Agent",),
    "agent.live": ("LiveSession",),
    "cli.common": _FOR_COMMANDS,
    "records.stages": ("CallMade", "ContextRecord", "Event", "Reply", "Request", "Selection", "Usage"),
    "tools.caller": ("Question",),
    "agent.workflow": ("Context",),
    "agent.inbound": ("handle_chat",),
    "automation.channel": ("Channel", "keep_polling", "repeating"),
    "automation.integration": ("Integration", "Outgoing", "Refused", "Throttled", "say"),
    "tools.run.call": ("Call", "ToolError", "current_call", "tool"),
    "tools.checkpoints.actions": ("Action", "latest_actions", "undoable"),
    "tools.gate.urls": ("is_public_address",),
    "workspace.addons": ("Addon", "Finding"),
    "workspace.passwords": ("find_password", "is_program", "require_password", "run_command"),
    "workspace.paths": ("Workspace",),
    "agent.commands": ("slash_commands",),
    "base.chat_html": ("split_message",),
    "base.child": ("run_program",),
    "base.errors": ("InputError", "WolfError"),
    "base.files": ("write_file",),
}

if TYPE_CHECKING:
    from wolftools.agent.commands import slash_commands as slash_commands
    from wolftools.agent.core import Agent as Agent
    from wolftools.agent.inbound import handle_chat as handle_chat
    from wolftools.agent.live import LiveSession as LiveSession
    from wolftools.agent.workflow import Context as Context
    from wolftools.automation.channel import Channel as Channel
    from wolftools.automation.channel import keep_polling as keep_polling
    from wolftools.automation.channel import repeating as repeating
    from wolftools.automation.integration import Integration as Integration
    from wolftools.automation.integration import Outgoing as Outgoing
    from wolftools.automation.integration import Refused as Refused
    from wolftools.automation.integration import Throttled as Throttled
    from wolftools.automation.integration import say as say
    from wolftools.base.chat_html import split_message as split_message
    from wolftools.base.child import run_program as run_program
    from wolftools.base.errors import InputError as InputError
    from wolftools.base.errors import WolfError as WolfError
    from wolftools.base.files import write_file as write_file
    from wolftools.cli.common import chosen_workspace as chosen_workspace
    from wolftools.cli.common import command as command
    from wolftools.records.stages import CallMade as CallMade
    from wolftools.records.stages import ContextRecord as ContextRecord
    from wolftools.records.stages import Event as Event
    from wolftools.records.stages import Reply as Reply
    from wolftools.records.stages import Request as Request
    from wolftools.records.stages import Selection as Selection
    from wolftools.records.stages import Usage as Usage
    from wolftools.tools.caller import Question as Question
    from wolftools.tools.checkpoints.actions import Action as Action
    from wolftools.tools.checkpoints.actions import latest_actions as latest_actions
    from wolftools.tools.checkpoints.actions import undoable as undoable
    from wolftools.tools.gate.urls import is_public_address as is_public_address
    from wolftools.tools.run.call import Call as Call
    from wolftools.tools.run.call import ToolError as ToolError
    from wolftools.tools.run.call import current_call as current_call
    from wolftools.tools.run.call import tool as tool
    from wolftools.workspace.addons import Addon as Addon
    from wolftools.workspace.addons import Finding as Finding
    from wolftools.workspace.passwords import find_password as find_password
    from wolftools.workspace.passwords import is_program as is_program
    from wolftools.workspace.passwords import require_password as require_password
    from wolftools.workspace.passwords import run_command as run_command
    from wolftools.workspace.paths import Workspace as Workspace


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"wolftools.{module}"), name)
    if name.startswith("_") and name != "__all__":  # Every import asks for __path__.
        raise AttributeError(name)
    from wolftools.workspace.addons import installed_addons, load

    offered = [each for names in _HOMES.values() for each in names]
    for addon in installed_addons().values():
        if name in addon.names:
            return load(addon, addon.names[name])
        offered += addon.names
    if name == "__all__":
        return sorted(set(offered).difference(_FOR_COMMANDS))
    raise AttributeError(f"wolftools.api has no {name!r}; it offers {', '.join(sorted(offered))}")
