"""How every httpx client is set up. Import httpx from here, which keeps its start-up short."""

import ssl
import sys
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from wolftools import __version__
from wolftools.base.network import is_loopback

# httpx would import its own command line, and with it rich and pygments.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

import httpx as httpx  # noqa: E402

USER_AGENT = f"wolftools/{__version__}"
TRUST_IT = "if your company or server has its own authority, set SSL_CERT_FILE to a file that holds it"


def new_client(url: str, *, direct: bool = False, **options: Any) -> httpx.Client:
    """A client for the server at `url`. It uses the environment's proxy, unless `direct` or for this machine."""
    client = httpx.Client(
        verify=False if urlsplit(url).scheme == "http" else _tls(),
        proxy=None if direct else proxy_for(url),
        trust_env=False,
        **options,
    )
    client.headers["User-Agent"] = USER_AGENT
    return client


def read_body(response: httpx.Response, limit: int) -> bytes | None:
    """None as soon as it is larger than `limit`."""
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)


def proxy_for(url: str) -> str | None:
    """The one proxy that applies. httpx would set up all that are named, and fail on any that it cannot use."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or is_loopback(url):
        return None
    if any(map(proxy_bypass, (parts.netloc.rpartition("@")[2], parts.hostname or ""))):
        return None
    return proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}"


@cache
def _tls() -> ssl.SSLContext:
    """Loading certificates is slow, so it is done once, and only for https."""
    return httpx.create_ssl_context()  # It honours SSL_CERT_FILE and SSL_CERT_DIR.
