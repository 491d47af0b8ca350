"""HTTP to a provider, over connections that are kept for reuse and can be cut at any moment."""

import socket
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from wolftools.base.control import Control
from wolftools.base.http import TRUST_IT, httpx, new_client
from wolftools.base.jsontext import Json, to_json
from wolftools.models.calls import CallFailed, from_response
from wolftools.models.wire.streams import objects, watched

CONNECT_SECONDS = 10
KEEP_SECONDS = 30
ERROR_BYTES = 64 * 1024
IDLE_PER_SERVER = 8

_idle: dict[str, list["_Connection"]] = {}
_idle_lock = threading.Lock()


def send(
    url: str, headers: dict[str, str], body: str | None, control: Control, timeout: float
) -> Generator[bytes, None, None]:
    """POST `body`, or GET without one, and give the reply as it arrives. Every failure is a CallFailed."""
    parts = urlsplit(url)
    origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    with _idle_lock:
        waiting = _idle.setdefault(origin, [])
        kept = waiting.pop() if waiting else None
    connection = kept or _Connection(origin)
    try:
        yield from watched(partial(connection.exchange, url, headers, body), connection.cut, control, timeout)
    finally:
        with _idle_lock:
            if not connection.is_cut and len(waiting) < IDLE_PER_SERVER:
                waiting.append(connection)
            else:
                connection.cut()


def fetch(url: str, headers: dict[str, str], body: Json | None, control: Control, timeout: float) -> Json:
    """A request whose reply is one object."""
    found = list(objects(send(url, headers, None if body is None else to_json(body), control, timeout)))
    return found[0] if found else {}


class _Connection:
    """A client for one request at a time. Its socket is noted, so that another thread can end a blocked read."""

    def __init__(self, origin: str) -> None:
        self.is_cut = False
        self._origin = origin
        self._socket: socket.socket | None = None
        try:
            self._client = new_client(
                origin,
                timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
                limits=httpx.Limits(keepalive_expiry=KEEP_SECONDS),
                headers={"content-type": "application/json"},
            )
        except (httpx.InvalidURL, ImportError, ValueError, OSError) as error:
            raise CallFailed("refused", str(error), fix="check the *_PROXY and SSL_CERT_* variables") from None

    def exchange(self, url: str, headers: dict[str, str], body: str | None, put: Callable[[bytes], None]) -> None:
        method, content = ("GET", None) if body is None else ("POST", body.encode())
        try:
            with self._client.stream(
                method, url, headers=headers, content=content, extensions={"trace": self._note_socket}
            ) as response:
                if not response.is_success:
                    raise _refusal(response)
                put(b"")  # Tells the reader that the request was accepted.
                for chunk in response.iter_bytes():
                    put(chunk)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                problem = f"the certificate of {self._origin} is not trusted ({error})"
                raise CallFailed("refused", problem, fix=TRUST_IT) from None
            if isinstance(error, httpx.ProxyError):
                problem = f"the proxy would not connect to {self._origin} ({error})"
                raise CallFailed("unreachable", problem, fix="check the *_PROXY variables, and any login") from None
            raise CallFailed("unreachable", f"cannot reach {self._origin} ({error})") from None
        except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError):  # Its text could quote a key.
            raise CallFailed("refused", "the request is not valid HTTP", fix='check "base_url" and "headers"') from None
        except httpx.HTTPError as error:
            raise CallFailed("broken", f"the connection to {self._origin} broke ({error})") from None

    def cut(self) -> None:
        self.is_cut = True
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        self._client.close()

    def _note_socket(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")
            if self.is_cut:
                self.cut()


def _refusal(response: httpx.Response) -> CallFailed:
    said = b""
    for chunk in response.iter_bytes():
        said += chunk
        if len(said) >= ERROR_BYTES:
            break
    return from_response(response.status_code, response.headers, said[:ERROR_BYTES].decode(errors="replace"))
