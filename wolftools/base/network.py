"""Telling an address of this machine, without loading httpx."""

from ipaddress import ip_address
from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:  # The system also takes short forms, such as 127.1.
        return host == "localhost" or (host.startswith("127.") and host.replace(".", "").isdigit())
