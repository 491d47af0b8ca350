"""The child process that talks to one MCP server, so that the SDK's start-up and faults stay out of a turn.

A request that names no tool asks for the list of tools.
"""

import asyncio
import json
import logging
import os
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any, TextIO

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError

from wolftools.base.http import proxy_for
from wolftools.base.jsontext import Json, to_json
from wolftools.base.limits import RECORD_BYTES
from wolftools.base.userfile import private_streams
from wolftools.tools.mcp.entries import SERVER_VARIABLE
from wolftools.tools.mcp.oauth import auth_for, explained
from wolftools.tools.mcp.tolerant import Incoming

MAX_PAGES = 100

_BARE_HTTP_ERROR = "Server returned an error response"  # The SDK gives no status.
# The SDK gives a server a session of its own, out of reach when our group is ended. This follows us out.
_FOLLOWING = """
(
    trap '' TERM
    while kill -0 $PPID; do sleep 0.5; done
    kill -s TERM 0; sleep 2; kill -s KILL 0
) </dev/null >/dev/null 2>&1 &
exec "$@"
"""


async def serve(server: Json, requests: TextIO, replies: TextIO) -> None:
    """A server that has gone since the last call, or has forgotten our session, is joined afresh."""

    async def answer(reply: Json) -> str:
        """Returns the next request."""
        replies.write(to_json(reply) + "\n")
        return await asyncio.to_thread(requests.readline)

    line, is_resent = await asyncio.to_thread(requests.readline), False
    while line:
        try:
            async with AsyncExitStack() as stack:
                client, incoming = await _connect(server, stack)
                while line:
                    request = json.loads(line)
                    try:
                        reply = await (_call(client, request, incoming) if request["tool"] else _list(client))
                    except SessionNotFoundError:  # It refused the request unread.
                        if is_resent:
                            raise
                        is_resent = True
                        break
                    line, is_resent = await answer(reply), False
                    if incoming.has_ended:
                        break
        except Exception as error:
            cause = first_cause(error)
            if not (line and isinstance(cause, OAuthError)):
                raise
            line, is_resent = await answer({"success": False, "error": explained(cause, server)}), False


async def try_joining(server: Json) -> None:
    async with AsyncExitStack() as stack:
        client, _ = await _connect(server, stack)
        await _list(client)


async def _connect(server: Json, stack: AsyncExitStack) -> tuple[Client, Incoming]:
    if server["transport"]:
        return await _join(_TRANSPORTS[server["transport"]](server), stack)
    try:
        return await _join(_streamed(server), stack)
    except Exception as refusal:  # The specification's way to find that a server speaks only the older form.
        if not isinstance(first_cause(refusal), MCPError):
            raise
        try:
            return await _join(_events(server), stack)
        except Exception as error:
            if isinstance(first_cause(error), OAuthError):
                raise
            raise refusal from None


async def _join(transport: AbstractAsyncContextManager[Any], stack: AsyncExitStack) -> tuple[Client, Incoming]:
    incoming = Incoming()
    return await stack.enter_async_context(Client(incoming.around(transport), validate_tool_results=False)), incoming


def _http(server: Json) -> httpx2.AsyncClient:
    route = httpx2.AsyncHTTPTransport(proxy=proxy_for(server["url"]))  # With a transport, no other proxy is read.
    return httpx2.AsyncClient(headers=server["headers"], auth=auth_for(server), timeout=None, transport=route)


@asynccontextmanager
async def _streamed(server: Json) -> AsyncIterator[Any]:
    async with (
        _http(server) as http,
        streamable_http_client(server["url"], http_client=http, max_sse_event_size=RECORD_BYTES) as streams,
    ):
        yield streams


def _events(server: Json) -> AbstractAsyncContextManager[Any]:
    def client(*_: Any, **__: Any) -> httpx2.AsyncClient:
        return _http(server)

    return sse_client(server["url"], httpx_client_factory=client, max_sse_event_size=RECORD_BYTES)


def _started(server: Json) -> AbstractAsyncContextManager[Any]:
    program, *arguments = server["command"]
    environment = os.environ | server["env"]
    found = shutil.which(os.path.expanduser(program), path=environment.get("PATH"))
    if not found:
        raise FileNotFoundError(f"{program} was not found; install it, or give its full path in the config")
    words = ["-c", _FOLLOWING, "sh", found, *arguments]
    return stdio_client(
        StdioServerParameters(command="/bin/sh", args=words, env=environment, encoding_error_handler="replace")
    )


_TRANSPORTS: dict[str, Callable[[Json], AbstractAsyncContextManager[Any]]] = {
    "stdio": _started,
    "http": _streamed,
    "sse": _events,
}


async def _list(client: Client) -> Json:
    tools: list[Json] = []
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor, cache_mode="refresh")
        tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
        if (cursor := page.next_cursor) is None:
            break
    return {"success": True, "output": to_json({"tools": tools, "instructions": client.instructions or ""})}


async def _call(client: Client, request: Json, incoming: Incoming) -> Json:
    try:
        result = await client.call_tool(request["tool"], request["arguments"])
    except MCPError as error:
        if error.code == types.CONNECTION_CLOSED or isinstance(error, SessionNotFoundError):
            raise
        # Some answer 400 for a session that they have lost, and would do so for ever.
        incoming.has_ended |= str(error) == _BARE_HTTP_ERROR or (
            error.code == types.INVALID_REQUEST and "session" in str(error).lower()
        )
        return {"success": False, "error": str(error)}
    texts = [_text(block) for block in result.content if not isinstance(block, types.ImageContent)]
    images = [{"mediaType": b.mime_type, "data": b.data} for b in result.content if isinstance(b, types.ImageContent)]
    if texts and result.structured_content and not _is_repeated(result.structured_content, texts):
        texts.append(to_json(result.structured_content))
    output = "\n".join(texts) or result.structured_content or "(no text)"
    return {"success": not result.is_error, "output": output, "images": images}


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """Most servers give it as text too. The SDKs wrap what is not an object in "result", and split a list."""
    values = list(map(_as_json, texts))
    forms = [*values, *texts, values, texts]
    return any(structured in (form, {"result": form}) for form in forms)


def _as_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource):
        return getattr(block.resource, "text", None) or f"[binary resource {block.resource.uri}]"
    return f"[link to {block.uri}]" if isinstance(block, types.ResourceLink) else f"[{block.type}, not shown]"


def first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def main() -> None:
    logging.disable()  # The SDK logs tracebacks, and URLs that may hold keys.
    signal.signal(signal.SIGTERM, lambda *_: None)  # Our input ends too, and that closes the session properly.
    try:
        asyncio.run(serve(json.loads(os.environ.pop(SERVER_VARIABLE)), *private_streams()))
    except Exception as error:
        cause = first_cause(error)
        sys.exit(f"the MCP server failed: {str(cause) or type(cause).__name__}")


if __name__ == "__main__":
    main()
