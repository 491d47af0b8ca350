"""The MCP servers named in the config, as capabilities. Their tools come from what each last said."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from zlib import crc32

from msgspec.structs import replace

from wolftools.base.errors import InputError
from wolftools.base.files import write_json
from wolftools.base.jsontext import Json, to_json
from wolftools.base.names import encode_name
from wolftools.base.state import State, load_cache, plain
from wolftools.base.text import clip
from wolftools.tools.mcp.entries import entry_of, is_on, offers
from wolftools.tools.registry.declarations import Capability, Tool, tool_name_from
from wolftools.workspace.paths import Workspace

INSTRUCTION_CHARACTERS = 8000


class _Listing(State):
    entry: int  # The fingerprint of the server that was asked.
    tools: list[Tool]
    instructions: str = ""


def server_capabilities(workspace: Workspace) -> list[Capability]:
    found = []
    for key in workspace.config.mcp_servers:
        try:
            if is_on(workspace.config.mcp_servers[key]):
                found.append(_capability(workspace, key))
        except InputError as error:
            found.append(Capability(tool_name_from(key), "", workspace.config_file, server=key, problems=(str(error),)))
    return found


def is_listed(workspace: Workspace, key: str) -> bool:
    with suppress(InputError):
        return _listing(workspace, key) is not None
    return False


def remember_tools(workspace: Workspace, key: str, said: Json) -> Capability:
    from wolftools.tools.mcp.listing import tools_from

    taken = {tool.name for other in server_capabilities(workspace) if other.server != key for tool in other.tools}
    tools = list(tools_from(tool_name_from(key), said["tools"], taken))
    instructions = clip(workspace.secrets.redact(said["instructions"].strip()), INSTRUCTION_CHARACTERS)
    stored = plain(_Listing(_fingerprint(workspace, key), tools, instructions))
    write_json(_cache_file(workspace, key), workspace.secrets.redact(stored), durable=False)
    return _capability(workspace, key)


def _capability(workspace: Workspace, key: str) -> Capability:
    entry, listing = entry_of(workspace, key), _listing(workspace, key) or _Listing(0, [])
    tools = [replace(tool, timeout=entry.timeout) for tool in listing.tools if offers(entry, tool.entry)]
    if tools and not find_spec("mcp"):
        tools = [replace(tool, problem="it needs the extra 'mcp'; wolf-tool refresh says how") for tool in tools]
    summary = ", ".join(tool.entry for tool in tools) or "load it to see its tools"
    return Capability(
        name=tool_name_from(key),
        description=entry.description or clip(f"MCP server: {summary}", 200),
        source=workspace.config_file,
        triggers=tuple(entry.triggers) or (key,),
        tools=tuple(tools),
        server=key,
        server_instructions=listing.instructions,
    )


def _listing(workspace: Workspace, key: str) -> _Listing | None:
    listing = load_cache(_cache_file(workspace, key), _Listing)
    return listing if listing and listing.entry == _fingerprint(workspace, key) else None


def _fingerprint(workspace: Workspace, key: str) -> int:
    """Changes when the entry names another server."""
    raw = entry_of(workspace, key).raw
    return crc32(
        to_json(
            [raw.get("command"), raw.get("args"), raw.get("url") or raw.get("serverUrl") or raw.get("httpUrl")]
        ).encode()
    )


def _cache_file(workspace: Workspace, key: str) -> Path:
    return workspace.store / "cache/mcp" / f"{encode_name(key)}.json"
