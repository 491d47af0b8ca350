"""The child process of wolf-tool login and logout, which talks to the owner on standard error and input."""

import asyncio
import json
import logging
import os
import sys
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError, authorize_in_browser

from wolftools.base.control import POLL_SECONDS
from wolftools.base.errors import InputError, WolfError
from wolftools.base.http import httpx, new_client
from wolftools.base.jsontext import Json
from wolftools.base.text import visible
from wolftools.tools.mcp.client_host import first_cause, try_joining
from wolftools.tools.mcp.entries import SERVER_VARIABLE
from wolftools.tools.mcp.oauth import LoginFile, explained, has_own_key, user_auth
from wolftools.workspace.server_keys import Login

JOINING_SECONDS = 60
LOGIN_SECONDS = 600


async def log_in(server: Json) -> None:
    if has_own_key(server):
        raise InputError(f'the MCP server {server["key"]} has a key in "headers"', fix="delete that to log in instead")
    file, auth = LoginFile(Path(server["login"])), user_auth(server)
    try:
        file.read()
    except InputError:  # It is damaged, and this login replaces it.
        os.unlink(server["login"])
    challenge = await _challenge(server)
    if server["oauth"]["clientId"] and not file.read().issuer:
        issuer = (await auth.discover()).authorization_server.issuer

        def pin(login: Login) -> bool:  # From now on, the client's secret goes to no other.
            login.issuer = issuer
            return True

        file.change(pin)
    await authorize_in_browser(auth, challenge, open_url=_send_the_owner, timeout=LOGIN_SECONDS)


async def log_out(server: Json) -> None:
    with suppress(OAuthError):  # A server that cannot revoke the tokens does not keep them here.
        await user_auth(server).delete_tokens()
    Path(server["login"]).unlink(missing_ok=True)


async def _challenge(server: Json) -> Challenge | None:
    """A refusal says where to log in, and for what. A server that lets us in may still offer a login."""
    try:
        await asyncio.wait_for(try_joining(server), JOINING_SECONDS)
    except Exception as error:
        cause = first_cause(error)
        if not isinstance(cause, OAuthError):
            raise
        return cause.challenge if isinstance(cause, AuthorizationRequiredError) else None
    return None


async def _send_the_owner(start_url: str) -> None:
    """`start_url` is the SDK's listener. It redirects to the login page, whose address works on any machine."""
    page = (await asyncio.to_thread(_get, start_url)).headers["Location"]
    _say(f"Log in at:\n\n{page}\n")
    _say("If the browser is on another machine, it ends at a page that does not load. Paste that page's address here.")
    if sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        Thread(target=webbrowser.open, args=[start_url], daemon=True).start()
    Thread(target=_pass_on_pasted, args=[start_url], daemon=True).start()


def _pass_on_pasted(start_url: str) -> None:
    """Only its path and query are used, and they go to the listener, which checks them as it would a browser's."""
    listener = urlsplit(start_url)
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as typed:  # A buffer's lock would hold up exit.
        for line in filter(bytes.strip, typed):
            with suppress(ValueError, httpx.HTTPError, httpx.InvalidURL):
                pasted = urlsplit(line.decode().strip().strip("'\""))
                if _get(listener._replace(path=pasted.path, query=pasted.query).geturl()).is_success:
                    return
            _say("That is not the address at which this login ended. Paste all of it, from the address bar.")


def _get(url: str) -> httpx.Response:
    with new_client(url, direct=True) as client:
        return client.get(url)


def _say(text: str) -> None:
    print(visible(text), file=sys.stderr, flush=True)


def _end_with(parent: int) -> None:
    """A login whose command was killed must not go on listening."""
    while os.getppid() == parent:
        time.sleep(POLL_SECONDS)
    os._exit(1)


def main() -> None:
    Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    logging.disable()  # The SDK logs tracebacks, and URLs that may hold keys.
    server = json.loads(os.environ.pop(SERVER_VARIABLE))
    with open(int(sys.argv[2]), "w", encoding="utf-8", errors="replace") as failure:
        os.set_inheritable(failure.fileno(), False)  # A browser that we start would hold it open.
        try:
            asyncio.run(log_in(server) if sys.argv[1] == "login" else log_out(server))
        except KeyboardInterrupt:
            sys.exit(130)
        except Exception as error:
            cause = first_cause(error)
            if isinstance(cause, OAuthError):
                failure.write(explained(cause, server))
            elif isinstance(cause, WolfError):
                failure.write(str(cause))
            else:
                said = str(cause) or type(cause).__name__
                failure.write(f'the MCP server {server["key"]} failed: {said}; check its "url", and that it runs')
            sys.exit(1)


if __name__ == "__main__":
    main()
