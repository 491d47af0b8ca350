"""What the editor sends, in our terms: a prompt's blocks, and its MCP servers."""

import os
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from acp import schema

from wolftools.api import InputError
from wolftools.base.jsontext import Json
from wolftools.base.limits import ATTACHMENT_BYTES


def read_prompt(blocks: Iterable[object]) -> tuple[str, list[Json]]:
    """The message, which names each resource where the owner put it, and its attachments."""
    message, attachments = "", list[Json]()
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words = block.text
        elif isinstance(block, schema.ImageContentBlock):
            words = ""
            attachments.append({"name": "image", "data": block.data})
        elif isinstance(block, schema.EmbeddedResourceContentBlock):
            words = f"`{_name_of(block.resource.uri)}`"
            attachments.append(_embedded(block.resource))
        elif isinstance(block, schema.ResourceContentBlock):
            words = f"`{_name_of(block.uri)}`"
            path = _path_of(block.uri)
            if os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) <= ATTACHMENT_BYTES:
                attachments.append({"name": path, "path": path})
        else:
            raise InputError("a prompt may hold text, images, resources and links; leave out the rest")
        if message[-1:].strip() and words[:1].strip():
            message += " "
        message += words
    if not (message.strip() or attachments):
        raise InputError("the prompt is empty; write a message")
    return message.strip() or "(See the attachment.)", attachments


def _embedded(resource: schema.TextResourceContents | schema.BlobResourceContents) -> Json:
    content = {"text": resource.text} if isinstance(resource, schema.TextResourceContents) else {"data": resource.blob}
    # Anything but a file or an unsaved buffer may be a stranger's: a fetched page, or a server's resource.
    is_owners = resource.uri.lower().startswith(("file:", "untitled:", "/"))
    return {"name": _name_of(resource.uri), "outside": not is_owners, **content}


def _path_of(uri: str) -> str:
    """Empty unless it is a file of this machine."""
    if not uri.lower().startswith(("file:///", "file://localhost/")):
        return ""
    return unquote(urlsplit(uri).path)


def _name_of(uri: str) -> str:
    """A file's path, with the lines that were selected; or else the address."""
    _, mark, lines = uri.partition("#")
    return f"{path}{mark}{lines}" if (path := _path_of(uri)) else uri


def server_entries(servers: Iterable[object] | None) -> dict[str, Json]:
    """As `mcpServers` in the config has them."""
    entries: dict[str, Json] = {}
    for server in servers or ():
        if isinstance(server, schema.McpServerStdio):
            variables = {variable.name: variable.value for variable in server.env}
            entries[server.name] = {"command": [server.command], "args": server.args, "env": variables}
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {header.name: header.value for header in server.headers}
            entries[server.name] = {"type": server.type, "url": server.url, "headers": headers}
        else:
            raise InputError("an MCP server must be reached by stdio, http or sse; leave out any other")
    return entries
