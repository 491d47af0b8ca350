"""A confined command's one way out: an HTTP proxy that listens on the project's loopback, and connects from outside.

Each command has its own, with a password, so that what the owner approves for one is of no use to another.
"""

import os
import re
import socket
from base64 import b64encode
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import BoundedSemaphore, Thread
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from wolftools.base.errors import WolfError
from wolftools.tools.gate.urls import is_public_address
from wolftools.tools.sandbox.loopback import Loopback
from wolftools.tools.sandbox.marks import Mark, marks
from wolftools.tools.sandbox.plan import Network
from wolftools.workspace.hosts import LOOPBACK_NAMES, covers, host_and_port, is_loopback, spelt
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import allowed_hosts

MAX_CONNECTIONS = 128
MAX_HEAD_BYTES = 65536
MAX_REFUSALS = 3
CONNECT_SECONDS = 30

_FIRST_LINE = re.compile(r"([A-Z]+) ([!-~]+) (HTTP/1\.[01])")
_FOR_THE_PROXY = ("proxy-authorization", "proxy-connection", "connection")
_SEEN_BY_CURL = ("http_proxy", "all_proxy", "ALL_PROXY")


class _Refused(Exception):
    """The message is for the model."""


class Request:
    """The head of a request to a proxy. Anything else is a ValueError."""

    def __init__(self, head: bytes) -> None:
        first, *self._headers = head.decode("latin-1").split("\r\n")
        if not (parts := _FIRST_LINE.fullmatch(first)):
            raise ValueError(first)
        self._method, self._target, self._version = parts.groups()
        self.is_tunnel = self._method == "CONNECT"
        self.scheme = "https" if self.is_tunnel else "http"
        if not (self.is_tunnel or self._target.startswith("http://")):
            raise ValueError(first)
        self.host, port = host_and_port(self._target)
        self.port = port or (443 if self.is_tunnel else 80)

    @property
    def login(self) -> str:
        pairs = (header.partition(":") for header in self._headers)
        return next((value.strip() for name, _, value in pairs if name.lower() == "proxy-authorization"), "")

    def passed_on(self, *, to_proxy: bool = False, login: str = "") -> bytes:
        """The connection is not kept, since the next request on it could be for another host."""
        target = self._target if to_proxy else "/" + re.sub(r"^http://[^/?]*/?", "", self._target)
        headers = [header for header in self._headers if header.partition(":")[0].lower() not in _FOR_THE_PROXY]
        headers += [f"Proxy-Authorization: {login}"] if login else []
        headers += [] if self.is_tunnel else ["Connection: close"]
        return "\r\n".join([f"{self._method} {target} {self._version}", *headers, "", ""]).encode("latin-1")


class Proxy:
    def __init__(self, workspace: Workspace, network: Network, loopback: Loopback, *, background: bool) -> None:
        self._workspace, self._network, self._loopback, self._background = workspace, network, loopback, background
        self._password, self._free = os.urandom(16).hex(), BoundedSemaphore(MAX_CONNECTIONS)
        self._open: set[socket.socket] = set()
        self._marks: list[Mark] = []
        self._is_closed = False
        self.has_fetched = False  # From anywhere but the index of a package install.
        self.refusals: list[str] = []
        self._listener = loopback.new_socket()
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen(MAX_CONNECTIONS)
        Thread(target=self._accept, daemon=True).start()

    @property
    def variables(self) -> dict[str, str]:
        """A name for the loopback goes through the proxy only if the owner has allowed a port of the machine by it."""
        url = f"http://wolf:{self._password}@127.0.0.1:{self._listener.getsockname()[1]}"
        allowed = {host_and_port(host)[0] for host in self._hosts()}
        direct = ",".join(name for name in LOOPBACK_NAMES if name not in allowed)
        found = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": direct}
        found |= {name.upper(): value for name, value in found.items()}
        if self._network.fetches_own_only and not allowed.isdisjoint(LOOPBACK_NAMES):
            # A proxy cannot refuse a connection that it has taken, and no_proxy cannot except a port. Unlike other
            # programs, curl and wget ignore HTTP_PROXY, so with that alone they find a closed port closed.
            return {name: value for name, value in found.items() if name not in _SEEN_BY_CURL}
        return found

    def close(self) -> None:
        self._is_closed = True
        for connection in (self._listener, *self._open):
            _shut(connection)
        self._listener.close()
        for mark in self._marks:
            mark.release(leave_trace=True)

    def _hosts(self) -> list[str]:
        """Read each time, so that a host which the owner removes is closed to a command that still runs."""
        return [*allowed_hosts(self._workspace, Path(self._network.project)), *self._network.approved]

    def _is_barred(self) -> bool:
        network = self._network
        return not network.despite_taint and (network.tainted or bool(marks(network.name, "tainted")))

    def _accept(self) -> None:
        with suppress(OSError):  # It has been closed.
            while self._free.acquire():
                Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with ExitStack() as stack, suppress(OSError, ValueError, WolfError):
            stack.callback(self._free.release)
            self._keep(client, stack)
            head, rest = _read_head(client)
            request = Request(head)
            if request.login != _basic("wolf", self._password):
                _answer(client, '407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="wolf"')
                return
            try:
                own_server = self._own_server(request)
                server, opening = (own_server, None) if own_server else self._outside_server(request)
            except _Refused as refusal:
                if str(refusal) not in self.refusals and len(self.refusals) < MAX_REFUSALS:
                    self.refusals.append(str(refusal))
                _answer(client, "403 Forbidden", f"{refusal}\n")
                return
            self._keep(server, stack)
            if opening is None and request.is_tunnel:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            elif opening is None:
                opening = request.passed_on()
            server.sendall((opening or b"") + rest)
            sending = Thread(target=_relay, args=[client, server, None if own_server else self._is_barred], daemon=True)
            sending.start()
            _relay(server, client, None)
            sending.join()

    def _keep(self, connection: socket.socket, stack: ExitStack) -> None:
        stack.enter_context(connection)
        self._open.add(connection)
        stack.callback(self._open.discard, connection)
        if self._is_closed:
            raise ConnectionAbortedError

    def _own_server(self, request: Request) -> socket.socket | None:
        """The project's own loopback comes before the machine's."""
        if not is_loopback(request.host):
            return None
        inside = self._loopback.new_socket()
        if inside.connect_ex(("127.0.0.1", request.port)) == 0:
            return inside
        inside.close()
        if not covers(self._hosts(), request.host, request.port):
            raise ConnectionRefusedError  # Any answer would pass for the server's.
        return None

    def _outside_server(self, request: Request) -> tuple[socket.socket, bytes | None]:
        """If the connection is to the owner's own proxy, what to send that first."""
        host, port, hosts = request.host, request.port, self._hosts()
        name = spelt(host, port)
        if not covers(hosts, host, port):  # Its name is not looked up, since even that would carry data out.
            raise _Refused(f"the proxy refused {name}, which the owner has not allowed: wolf-project allow {name}")
        if self._is_barred():
            raise _Refused(f"the proxy refused {name}, since a turn in this project has read text from outside")
        upstream = None if is_loopback(host) or proxy_bypass(host) else getproxies().get(request.scheme)
        found = _addresses(host, port)
        usable = [address for address in found if is_public_address(address) or covers(hosts, address, port)]
        if found and (not usable or (upstream and usable != found)):
            private = spelt(next(address for address in found if address not in usable), port)
            remedy = f"the owner can allow that too: wolf-project allow {private}"
            raise _Refused(f"the proxy refused {name}, which leads to a private address; {remedy}")
        places, opening = [(address, port) for address in usable], None
        if upstream:
            url = urlsplit(upstream if "://" in upstream else f"http://{upstream}")
            login = _basic(unquote(url.username), unquote(url.password or "")) if url.username else ""
            places, opening = [(url.hostname or "", url.port or 80)], request.passed_on(to_proxy=True, login=login)
        for place in places:
            with suppress(OSError):
                server = socket.create_connection(place, CONNECT_SECONDS)
                server.settimeout(None)
                self._note_fetch(host, port)
                return server, opening
        raise _Refused(f"the proxy could not connect to {name}")

    def _note_fetch(self, host: str, port: int) -> None:
        if self.has_fetched or covers(self._network.indexes, host, port):
            return
        if self._background:
            self._marks.append(Mark(self._network.name, "fetched"))
        self.has_fetched = True


def _addresses(host: str, port: int) -> list[str]:
    """The connection goes to one of these very addresses, so a second look-up cannot lead it elsewhere."""
    try:
        return [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []


def _basic(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def _read_head(client: socket.socket) -> tuple[bytes, bytes]:
    """The head of a request, and what came after it."""
    received = b""
    while b"\r\n\r\n" not in received:
        piece = client.recv(MAX_HEAD_BYTES)
        if not piece or len(received) > MAX_HEAD_BYTES:
            raise ConnectionAbortedError
        received += piece
    head, _, rest = received.partition(b"\r\n\r\n")
    return head, rest


def _answer(client: socket.socket, status: str, text: str = "") -> None:
    client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: {len(text)}\r\nConnection: close\r\n\r\n{text}".encode())


def _relay(source: socket.socket, target: socket.socket, is_barred: Callable[[], bool] | None) -> None:
    """A connection that was opened before the taint must carry nothing out after it."""
    with suppress(OSError, WolfError):
        while data := source.recv(65536):
            if is_barred and is_barred():
                raise ConnectionAbortedError
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
        return
    _shut(source)
    _shut(target)


def _shut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
