"""The table of routes, the guard that every request passes first, and how a route's result becomes a response."""

import re
from collections.abc import Awaitable, Callable, Container
from hmac import compare_digest
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wolftools.base.errors import InputError, LimitError, WolfError
from wolftools.records.pipe import new_record
from wolftools.serve.exchange import ApiRequest, error_response, json_response, read_body
from wolftools.serve.routes import activity, conversations, files, inbox, sessions, settings, turns, webhooks
from wolftools.serve.running import Turns, public_error
from wolftools.workspace.paths import Workspace

Handler = Callable[
    [ApiRequest], Any
]  # Gives a Response, a record or a list of records. A plain function gets a thread.
Endpoint = Callable[[Request], Awaitable[Response]]

ROUTES: dict[str, dict[str, Handler]] = {
    "/api/turns": {"GET": turns.under_way, "POST": turns.start},
    "/api/turns/{name}": {"GET": turns.rejoin},
    "/api/approvals": {"GET": turns.approvals},
    "/api/approvals/{name}": {"POST": turns.settle},
    "/api/macros": {"GET": lambda call: call.agent.macros()},
    "/api/commands": {"GET": turns.commands},
    "/api/reload": {"POST": activity.reload},
    "/api/sessions": {"GET": lambda call: call.agent.sessions(), "POST": sessions.fresh},
    "/api/sessions/{name:path}/stop": {"POST": sessions.stop},
    "/api/sessions/{name:path}/steer": {"POST": sessions.steer},
    "/api/sessions/{name:path}/branch": {"POST": sessions.branch},
    "/api/sessions/{name:path}/undo": {"POST": sessions.undo},
    "/api/sessions/{name:path}/compact": {"POST": sessions.compact},
    "/api/sessions/{name:path}/rename": {"POST": sessions.rename},
    "/api/sessions/{name:path}/restore": {"POST": lambda call: call.agent.restore_session(call.name)},
    "/api/sessions/{name:path}": {"GET": sessions.history, "DELETE": sessions.remove},
    "/api/conversations/{name:path}": {"GET": conversations.state},
    "/api/subjobs/{name:path}": {"GET": conversations.subjobs},
    "/api/pulse": {"GET": inbox.pulse},
    "/api/inbox": {"GET": inbox.waiting},
    "/api/inbox/read": {"GET": inbox.already_read, "POST": inbox.mark_read},
    "/api/settings": {"GET": settings.read, "POST": settings.change},
    "/api/checkpoints": {"GET": lambda call: call.agent.checkpoints(call.query("session") or None)},
    "/api/checkpoints/{name}": {"GET": lambda call: call.agent.diff(call.name)},
    "/api/checkpoints/{name}/undo": {"POST": conversations.undo_changes},
    "/api/snapshots": {"GET": activity.snapshots},
    "/api/snapshots/{name}": {"GET": lambda call: call.agent.context(call.name)},
    "/api/snapshots/{name}/diff": {"GET": activity.snapshot_diff},
    "/api/files": {"GET": files.search},
    "/api/files/{name:path}": {"GET": files.read, "PUT": files.write, "PATCH": files.write, "DELETE": files.remove},
    "/api/rename": {"POST": files.rename},
    "/api/removed": {"GET": files.removed},
    "/api/removed/{name}/restore": {"POST": files.restore},
    "/api/markdown": {"POST": files.markdown},
    "/api/search": {"GET": activity.search},
    "/api/changes": {"GET": activity.changes},
    "/api/changes/{name}": {"GET": activity.change},
    "/api/changes/{name}/undo": {"GET": activity.preview_undo, "POST": activity.undo},
    "/api/forget": {"POST": activity.forget_fact},
    "/api/todos": {"GET": activity.todos},
    "/api/todos/{name}/done": {"POST": activity.finish_todo},
    "/api/workspace": {"GET": lambda call: call.agent.describe()},
    "/api/schedule": {"GET": activity.schedule},
    "/api/service": {"GET": activity.service},
    "/api/jobs": {"GET": activity.jobs},
    "/api/jobs/{name}": {"GET": activity.job},
    "/api/jobs/{name}/stop": {"POST": activity.stop_job},
    "/api/runs": {"GET": activity.workflow_runs},
    "/api/usage": {"GET": activity.usage},
    "/api/webhooks/{name}": {"POST": webhooks.receive},
}

PAGE = Path(__file__).with_name("page")
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")

CONTENT_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types markdown",
)
RESPONSE_HEADERS = {
    "Content-Security-Policy": "; ".join(CONTENT_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def create_app(workspace: Workspace, token: str, running: Turns) -> ASGIApp:
    public = {"/health": json_response(new_record("health", status="ok"))}
    for path in PAGE.rglob("*"):
        if media_type := MEDIA_TYPES.get(path.suffix):
            address = f"/{path.relative_to(PAGE)}".removesuffix("index.html")
            public[address] = Response(path.read_bytes(), media_type=media_type)
    app = Starlette(
        routes=[
            *(Route(path, _endpoint(workspace, running, by), methods=list(by)) for path, by in ROUTES.items()),
            *(Route(path, response, methods=["GET"]) for path, response in public.items()),
        ],
        exception_handlers=dict.fromkeys((WolfError, OSError, HTTPException, ClientDisconnect, Exception), _failed),
    )
    app.router.redirect_slashes = False
    return Guard(app, token=token, public_paths=public, proxy_hosts=workspace.config.serve.hosts)


def _endpoint(workspace: Workspace, running: Turns, handlers: dict[str, Handler]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        handler = handlers["GET" if request.method == "HEAD" else request.method]
        call = ApiRequest(workspace, running, request, await read_body(request))
        answer = await (handler(call) if iscoroutinefunction(handler) else run_in_threadpool(handler, call))
        if isinstance(answer, list) and request.method in ("GET", "HEAD") and call.query("limit"):
            answer = answer[: call.limit()]
        return answer if isinstance(answer, Response) else json_response(workspace.secrets.redact(answer))

    return endpoint


async def _failed(request: Request, failure: Exception) -> Response:
    if isinstance(failure, HTTPException):
        code = "wrong_method" if failure.status_code == 405 else "not_found"
        problem = f"no route for {request.method} {request.scope['path'][:200]}; docs/web.md lists them"
        return error_response(InputError(problem, code=code), failure.headers)
    if isinstance(failure, ClientDisconnect):
        return error_response(InputError("the request was cut short; send it again"))
    return error_response(public_error(failure))


class Guard:
    """`proxy_hosts` are the names under which a reverse proxy offers the daemon, as `host` or `host:port`."""

    def __init__(self, app: ASGIApp, *, token: str, public_paths: Container[str], proxy_hosts: list[str]) -> None:
        self._app, self._token, self._public_paths = app, token.encode(), public_paths
        self._proxy_hosts = [host.lower() for host in proxy_hosts]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        headers, app = Headers(scope=scope), self._app
        is_public = scope["method"] in ("GET", "HEAD") and scope["path"] in self._public_paths
        if error := self._check_source(headers):
            app = error_response(error)
        elif not is_public and not self._has_token(headers):
            advice = "send the header 'Authorization: Bearer TOKEN'; wolf-serve --show prints the token"
            app = error_response(LimitError(advice, code="unauthorized"), {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send_with_headers)

    def _check_source(self, headers: Headers) -> WolfError | None:
        """A strange Host is another site's name pointed at this machine; a strange Origin is another site's page."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # Any port will do: an SSH tunnel changes it.
        if re.sub(r":\d+$", "", host) not in LOOPBACK_NAMES and host not in self._proxy_hosts:
            advice = 'if it is your own proxy, add it to "serve.hosts" in the config and restart'
            return LimitError(f"the host {host[:80]!r} is not served; {advice}", code="forbidden")
        own = (f"{scheme}://{name}" for scheme in ("http", "https") for name in (host, *self._proxy_hosts))
        if origin is not None and origin.lower() not in own:
            return LimitError(f"a page from {origin[:80]!r} may not call this server", code="forbidden")
        return None

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and compare_digest(given.strip().encode(), self._token)
