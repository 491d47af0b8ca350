"""An entry of `mcpServers`, in the spellings of other clients too, as a way to reach its server."""

import os
import re
from pathlib import Path

from wolftools.base.errors import InputError, WolfError
from wolftools.base.jsontext import Json, to_json
from wolftools.base.names import encode_name
from wolftools.tools.mcp import asker
from wolftools.workspace.config import McpServer
from wolftools.workspace.paths import Workspace
from wolftools.workspace.server_keys import REFERENCE, read_env_file, value_of

SERVER_VARIABLE = "WOLF_MCP_SERVER"

_TRANSPORTS = {"stdio": "stdio", "local": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse", "remote": ""}


def is_on(entry: McpServer) -> bool:
    return entry.enabled and not entry.disabled


def entry_of(workspace: Workspace, key: str) -> McpServer:
    """The entry of a server that is on, and that says how to reach it."""
    entry = workspace.config.mcp_servers.get(key)
    if not entry or not (_address(entry) or _command(entry)):
        raise InputError(f'{workspace.config_file}: "mcpServers.{key}" needs a "command" or a "url"; add one')
    if not is_on(entry):
        raise InputError(f'{workspace.config_file}: "mcpServers.{key}" is off; delete its "disabled" or "enabled"')
    _transport(entry)
    return entry


def offers(entry: McpServer, tool: str) -> bool:
    wanted = entry.includeTools
    return tool not in (*entry.disabledTools, *entry.excludeTools) and (tool in wanted or not wanted)


def variables_in(entry: McpServer) -> tuple[str, ...]:
    if entry.literal:
        return ()
    return tuple(re.findall(r"(?:\$\{?|env:)(?!env:)(\w+)", to_json(entry.raw.data)))


def connection(workspace: Workspace, key: str, caller_folder: Path) -> Json:
    """How to reach a server, with each $NAME filled in from the environment or secrets.env."""
    entry = entry_of(workspace, key)
    secrets, environment = workspace.secrets, asker.environment()

    def lookup(name: str) -> str | None:
        return environment.get(name, "").strip() or secrets.stored.get(name)

    def required(match: re.Match[str]) -> str:
        if not (name := match["braced"] or match["open"] or match["bare"]):
            remedy = f"write ${{NAME}} in its place, and add NAME to {workspace.secrets_file}"
            raise WolfError(f"the MCP server {key} would ask for {match[0]}; {remedy}")
        if (value := value_of(match, lookup, caller_folder)) is None:
            raise WolfError(f"the MCP server {key} needs {name}; add it to {workspace.secrets_file}")
        return value

    def filled(value: object) -> str:
        text = value if isinstance(value, str) else to_json(value)
        return text if entry.literal else REFERENCE.sub(required, text)

    def named(values: Json) -> dict[str, str]:
        return {name: filled(value) for name, value in values.items() if value is not None}

    if (transport := _transport(entry)) != "stdio":
        return {
            "transport": transport,
            "url": filled(_address(entry)),
            "headers": named(entry.headers),
            "cwd": str(workspace.root),
            "key": key,
            "login": str(login_file(workspace, key)),
            "oauth": {
                "clientId": filled(entry.oauth.clientId),
                "clientSecret": filled(entry.oauth.clientSecret),
                "callbackPort": entry.oauth.callbackPort,
                "scopes": " ".join(entry.oauth.scopes).split(),
            },
        }
    folder = workspace.root / os.path.expanduser(filled(entry.cwd)) if entry.cwd else caller_folder
    if entry.cwd and not os.path.isdir(folder):
        raise entry.raw.invalid("cwd", "a folder that exists", entry.cwd)
    env_file = str(folder / os.path.expanduser(filled(entry.envFile))) if entry.envFile else ""
    if env_file and not os.path.isfile(env_file):
        raise entry.raw.invalid("envFile", "a file that exists", entry.envFile)
    stored = read_env_file(secrets, Path(env_file)) if env_file else {}
    return {
        "transport": transport,
        "command": [filled(word) for word in _command(entry)],
        "env": stored | named(entry.environment | entry.env),
        "envFile": env_file,
        "cwd": str(folder),
    }


def login_file(workspace: Workspace, key: str) -> Path:
    return workspace.logins / f"{encode_name(key)}.json"


def is_remote(entry: McpServer) -> bool:
    return _transport(entry) != "stdio"


def _address(entry: McpServer) -> str:
    return entry.url or entry.serverUrl or entry.httpUrl


def _command(entry: McpServer) -> list[object]:
    """A port is often written as a number."""
    arguments = entry.raw.get("args")
    is_plain = isinstance(arguments, list) and all(isinstance(word, str | int | float) for word in arguments)
    return [*entry.command, *(arguments if is_plain else entry.args)] if any(entry.command) else []


def _transport(entry: McpServer) -> str:
    """stdio, http or sse; or nothing, for an address whose server has to show which."""
    written = entry.type or entry.transport or ("" if _address(entry) else "stdio")
    transport = _TRANSPORTS.get(re.sub("[-_]", "", written.lower())) if written else ""
    if transport is None or not (_command(entry) if transport == "stdio" else _address(entry)):
        field = "type" if entry.type else "transport"
        raise entry.raw.invalid(field, 'stdio beside a "command", or http or sse beside a "url"', written)
    return transport
