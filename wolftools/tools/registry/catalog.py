"""Every capability and tool of a workspace. Each is parsed once per change, and otherwise comes from a cache."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from wolftools import __version__
from wolftools.base.errors import WolfError, from_os_error, warn
from wolftools.base.files import write_file
from wolftools.base.jsontext import to_json
from wolftools.base.names import is_leftover
from wolftools.base.state import checked, plain, quick_loads
from wolftools.tools.registry.declarations import INSTALL_RECORD, Capability, Pattern, Tool
from wolftools.tools.registry.withdrawn import stored_names
from wolftools.workspace.addons import installed_addons, secret_variables
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace, file_stamp
from wolftools.workspace.secrets import variables_in
from wolftools.workspace.setup import shipped_capabilities

__all__ = ["LOAD_TOOL", "Capability", "Catalog", "Tool", "guest_may_call", "load_catalog"]

LOAD_TOOL = Tool(
    name="load_capability",
    capability="builtin",
    description="Load a capability, or one of its files.",
    parameters={
        "type": "object",
        "properties": {"name": {"type": "string"}, "file": {"type": "string"}},
        "required": ["name"],
    },
    effect="read",
    runner="builtin",
)
FOLDERS = ("brain/cerebellum", "skills", "tools")
CACHE_VERSION = f"7 {__version__}"

_NOT_CODE = (".md", ".txt", ".json", ".toml", ".yaml", ".yml")


class Catalog(Struct):
    capabilities: dict[str, Capability] = {}
    tools: dict[str, Tool] = field(default_factory=lambda: {LOAD_TOOL.name: LOAD_TOOL})
    patterns: list[Pattern] = []
    problems: list[tuple[Path, str]] = []
    shadowed: list[Tool] = []  # Declared, but their name was taken.

    def builtin_tools(self) -> list[Tool]:
        return [tool for tool in self.tools.values() if tool.runner == "builtin"]

    def for_guest(self, workspace: Workspace) -> "Catalog":
        """Only the tools granted to guests, and the capabilities that they belong to."""
        tools = {name: tool for name, tool in self.tools.items() if guest_may_call(workspace, name)}
        capabilities = {}
        for name, capability in self.capabilities.items():
            if granted := tuple(replace(tool, upfront=True) for tool in capability.tools if tool.name in tools):
                capabilities[name] = replace(capability, always=True, tools=granted)
        return Catalog(capabilities, tools, self.patterns)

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

    def become(self, newer: "Catalog") -> list[str]:
        """Take in what has been written since this was loaded. Returns the capabilities that are new or changed."""
        changed = [name for name, found in newer.capabilities.items() if self.capabilities.get(name) != found]
        for name in self.__struct_fields__:
            setattr(self, name, getattr(newer, name))
        return changed

    def update(self, capability: Capability) -> None:
        """Take in what an MCP server has just said about its tools."""
        for tool in self.capabilities.pop(capability.name).tools:
            del self.tools[tool.name]
        self.add(capability)


def load_catalog(workspace: Workspace, events: Events | None = None) -> Catalog:
    entries, changed = _discover(workspace)
    catalog = Catalog(problems=[(Path(source), entry.failure) for source, entry in entries.items() if entry.failure])
    capabilities = _in_order(workspace, entries)
    disabled, switched_on = workspace.config.disabled_capabilities, _switched_on(workspace, capabilities)
    for capability in _own_names_first(workspace, [found for found in switched_on if found.name not in disabled]):
        tools = tuple(_with_config_checked(workspace, tool) for tool in capability.tools)
        catalog.add(replace(capability, tools=tools))
    if changed:  # So that a problem is told once.
        for failure in filter(None, (entry.failure for entry in entries.values())):
            warn(f"{failure}. Until then it is left out")
        for source, problem in catalog.problems:
            (events or Events(workspace)).emit("capability.error", source=workspace.relative(source), error=problem)
    return catalog


def declared_capabilities(workspace: Workspace) -> list[Capability]:
    """Also those that are off, or whose name is taken."""
    return _in_order(workspace, _discover(workspace)[0])


def _in_order(workspace: Workspace, entries: "dict[str, _Parsed]") -> list[Capability]:
    """Installed skills come last, so that none can take a name from anything else."""
    capabilities = [entry.capability for entry in entries.values() if entry.capability]
    if workspace.config.mcp_servers:
        from wolftools.tools.mcp.servers import server_capabilities

        capabilities += server_capabilities(workspace)
    return sorted(capabilities, key=lambda capability: capability.is_installed)


def _switched_on(workspace: Workspace, capabilities: list[Capability]) -> Iterator[Capability]:
    for capability in capabilities:
        if not capability.config:
            yield capability
        elif settings := workspace.config.raw.get(capability.config):
            secrets = [*capability.secrets, *variables_in(settings)]
            if addon := installed_addons().get(capability.config):
                secrets += secret_variables(addon, os.environ)
            yield replace(capability, secrets=tuple(dict.fromkeys(secrets)))


def _own_names_first(workspace: Workspace, capabilities: list[Capability]) -> Iterator[Capability]:
    """A name of the user's own stays theirs: a shipped tool is left out, and a shipped capability becomes wolf-NAME.

    The dot-folders in brain/cerebellum are Wolffish's, not the user's, and a server names its tools itself.
    """
    folders = {f"{workspace.cerebellum}/{name}" for name in shipped_capabilities()}
    shipped = {found.source for found in capabilities if os.path.dirname(found.source) in folders}
    own = [
        found
        for found in capabilities
        if found.source not in shipped and not str(found.source).startswith(f"{workspace.cerebellum}/.")
        if not found.is_installed
    ]
    own_names = {found.name for found in own}
    own_tools = {tool.name for found in own for tool in found.tools if tool.runner not in ("", "mcp")}
    for capability in capabilities:
        if capability.source in shipped:
            name = f"wolf-{capability.name}" if capability.name in own_names else capability.name
            tools = [replace(tool, capability=name) for tool in capability.tools if tool.name not in own_tools]
            capability = replace(capability, name=name, tools=tuple(tools))
        yield capability


def guest_may_call(workspace: Workspace, tool: str) -> bool:
    return any(name in workspace.config.guests.tools for name in stored_names(tool))


def is_switched_off(workspace: Workspace, tool: Tool) -> bool:
    """It waits for a setting, which is no fault."""
    return bool(tool.config) and not workspace.config.raw.get(tool.config)


def _with_config_checked(workspace: Workspace, tool: Tool) -> Tool:
    if is_switched_off(workspace, tool):
        return replace(tool, problem=f'"{tool.config}" is not set in {workspace.config_file}; see wolf-config(5)')
    return tool


def _with_runtime_checked(tool: Tool) -> Tool:
    """Node can come and go without any of the capability's files changing."""
    if tool.runner == "node" and not any(os.access(f"{folder}/node", os.X_OK) for folder in os.get_exec_path()):
        return replace(tool, problem="its plugin is JavaScript, and node is not on PATH; install Node.js")
    return tool


class _Parsed(Struct, omit_defaults=True):
    """What came of a source, and the stamp that its files had then."""

    stamp: str
    capability: Capability | None = None
    failure: str = ""


def _discover(workspace: Workspace) -> tuple[dict[str, _Parsed], bool]:
    """Each source in order of precedence, and whether any has changed since the last look."""
    cache_file = workspace.store / "cache/capabilities.json"
    try:
        cached = checked(quick_loads(cache_file.read_bytes())[CACHE_VERSION], dict[str, _Parsed], cache_file)
    except (OSError, ValueError, LookupError, TypeError, WolfError):  # Missing, damaged or another version's.
        cached = {}
    entries = {"config": _Parsed(repr(file_stamp(workspace.config_file)))}  # It names servers.
    for source, code, is_installed in _sources(workspace):
        stamp = repr([is_installed, *((path, file_stamp(path)) for path in (source, *code))])
        entry = cached.get(source)
        entries[source] = entry if entry and entry.stamp == stamp else _parse(workspace, source, code, stamp)
    changed = entries != cached
    if changed:
        with suppress(WolfError):  # A full or read-only disk only makes the next look slower.
            write_file(cache_file, to_json({CACHE_VERSION: plain(entries)}), durable=False)
    return entries, changed


def _sources(workspace: Workspace) -> Iterator[tuple[str, list[str], bool]]:
    """Each SKILL.md or file that is a capability by itself, the files of its plugin/, and whether it was installed."""
    for folder in FOLDERS:
        for entry in _listing(os.path.join(workspace.root, folder)):
            if os.path.isdir(entry):
                yield from _skills_under(entry.path, depth=2)
            elif folder == "tools" and _is_tool_file(entry):
                yield entry.path, [], False


def _skills_under(folder: str, depth: int) -> Iterator[tuple[str, list[str], bool]]:
    """A folder without a SKILL.md may be a collection, such as a cloned repository of skills."""
    entries = _listing(folder)
    skill = next((entry.path for entry in entries if entry.name.lower() == "skill.md"), None)
    has_plugin = any(entry.name == "plugin" for entry in entries)
    is_installed = any(entry.name == INSTALL_RECORD for entry in entries)
    if skill or has_plugin or is_installed:
        yield skill or os.path.join(folder, "SKILL.md"), plugin_files(folder) if has_plugin else [], is_installed
    elif depth and os.path.basename(folder) not in (".git", ".venv", "node_modules"):
        for entry in entries:
            if os.path.isdir(entry):
                yield from _skills_under(entry.path, depth - 1)


def plugin_files(folder: str) -> list[str]:
    plugin = _listing(os.path.join(folder, "plugin"))
    return [entry.path for entry in plugin if entry.is_file() and entry.name[0] != "."]


def _is_tool_file(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    if name[0] == "_" or is_leftover(name) or name.lower().endswith(_NOT_CODE) or not os.path.isfile(entry):
        return False
    if entry.name.endswith(".py") or os.access(entry.path, os.X_OK):
        return True
    with suppress(OSError), open(entry, "rb") as file:
        return file.read(2) == b"#!"  # Its owner forgot chmod, and should be told.
    return False


def _listing(folder: str) -> list[os.DirEntry[str]]:
    """Dot-folders come last: Wolffish keeps its own there, and ours of the same name should win."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: (entry.name[0] == ".", entry.name))
    except OSError:
        return []


def _parse(workspace: Workspace, source: str, code: list[str], stamp: str) -> _Parsed:
    from wolftools.tools.registry.loader import load_source

    try:
        return _Parsed(stamp, load_source(workspace, Path(source), [Path(file) for file in code]))
    except WolfError as error:
        return _Parsed(stamp, failure=str(error))
    except OSError as error:
        return _Parsed(stamp, failure=str(from_os_error(error)))
