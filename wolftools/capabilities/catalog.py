"""Every capability and tool of a workspace, with clashes settled."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from wolftools.capabilities.declarations import Capability, Pattern, Tool
from wolftools.capabilities.discovery import discover
from wolftools.capabilities.mcp.servers import server_capabilities
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace

__all__ = ["LOAD_TOOL", "Capability", "Catalog", "Tool", "guest_may_call", "load_catalog"]

LOAD_TOOL = Tool(
    name="load_capability",
    capability="builtin",
    description="Load a capability's instructions and tools, or one of its files.",
    parameters={
        "type": "object",
        "properties": {"name": {"type": "string"}, "file": {"type": "string"}},
        "required": ["name"],
    },
    effect="read",
    runner="builtin",
)


@dataclass
class Catalog:
    capabilities: dict[str, Capability] = field(default_factory=dict)
    tools: dict[str, Tool] = field(default_factory=lambda: {LOAD_TOOL.name: LOAD_TOOL})
    patterns: list[Pattern] = field(default_factory=list)
    problems: list[tuple[Path, str]] = field(default_factory=list)
    shadowed: list[Tool] = field(default_factory=list)  # Declared, but their name was taken.

    def builtin_tools(self) -> list[Tool]:
        return [tool for tool in self.tools.values() if tool.runner == "builtin"]

    def for_guest(self, workspace: Workspace) -> "Catalog":
        """Only the tools granted to guests, and the capabilities that they belong to."""
        tools = {name: tool for name, tool in self.tools.items() if guest_may_call(workspace, name)}
        capabilities = {
            name: replace(capability, always=True, tools=granted)
            for name, capability in self.capabilities.items()
            if (granted := tuple(replace(tool, upfront=True) for tool in capability.tools if tool.name in tools))
        }
        return Catalog(capabilities, tools, self.patterns)

    def hint(self, name: str) -> str:
        """What to try instead of a tool that does not exist."""
        from difflib import get_close_matches

        close = get_close_matches(name[:80], self.tools)
        return f"did you mean {' or '.join(close)}?" if close else "see wolf-tool list"

    def add(self, capability: Capability) -> None:
        """Whoever comes first keeps a name. Patterns count either way, since they only tighten."""
        source = capability.source
        self.patterns += capability.patterns
        self.problems += [(source, problem) for problem in capability.problems]
        if holder := self.capabilities.get(capability.name):
            clash = f"the name {capability.name} is taken by {holder.source}"
            self.problems.append((source, f"{source}: {clash}; rename or delete one"))
            self.shadowed += [replace(tool, problem=clash) for tool in capability.tools]
            return
        kept = []
        for tool in map(_with_runtime_checked, capability.tools):
            if (first := self.tools.setdefault(tool.name, tool)) is tool:
                kept.append(tool)
            else:
                clash = f"the tool name {tool.name} is taken by the capability {first.capability}"
                self.problems.append((source, f"{source}: {clash}; rename one"))
                self.shadowed.append(replace(tool, problem=clash))
        self.capabilities[capability.name] = replace(capability, tools=tuple(kept))

    def update(self, capability: Capability) -> None:
        """Take in what an MCP server has just said about its tools."""
        for tool in self.capabilities.pop(capability.name).tools:
            del self.tools[tool.name]
        self.add(capability)


def load_catalog(workspace: Workspace, events: Events | None = None) -> Catalog:
    found = discover(workspace)
    catalog = Catalog(problems=list(found.failures))
    capabilities = found.capabilities + server_capabilities(workspace)
    disabled = workspace.config.strings("disabled_capabilities")
    for capability in capabilities:
        if capability.name not in disabled:
            catalog.add(capability)
    if found.changed:
        for source, problem in catalog.problems:
            (events or Events(workspace)).emit("capability.error", source=workspace.relative(source), error=problem)
    return catalog


def guest_may_call(workspace: Workspace, tool: str) -> bool:
    return tool in workspace.config.strings("guests.tools")


def _with_runtime_checked(tool: Tool) -> Tool:
    """Node can come and go without any of the capability's files changing."""
    if tool.runner == "node" and not any(os.access(f"{folder}/node", os.X_OK) for folder in os.get_exec_path()):
        return replace(tool, problem="its plugin is JavaScript, and node is not on PATH; install Node.js")
    return tool
