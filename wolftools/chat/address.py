"""Where `--attach` leads, and which token may be sent there."""

import os
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from wolftools.workspace.errors import InputError
from wolftools.workspace.jsontext import Json

TOKEN_VARIABLE = "WOLF_SERVE_TOKEN"


@dataclass(frozen=True)
class Address:
    url: str
    token: str
    is_own: bool  # A daemon of this workspace, and so on this machine.


def parse_address(given: str, own_daemons: list[Json]) -> Address:
    """`own_daemons` are `listening` records. The workspace's token goes to no other address."""
    try:
        parts = urlsplit(given if "://" in given else f"http://{given}")
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        valid = False
    if not valid or not given.isascii() or not given.isprintable() or " " in given:
        raise InputError("--attach needs the address that wolf-serve prints, as in http://127.0.0.1:9653")
    # "localhost" may resolve to ::1, where someone else could be listening.
    host = "127.0.0.1" + parts.netloc[len("localhost") :] if parts.hostname == "localhost" else parts.netloc
    url = f"{parts.scheme}://{host if parts.scheme == 'http' else parts.netloc}{parts.path.rstrip('/')}"
    own = next((daemon["token"] for daemon in own_daemons if daemon["url"] == url), None)
    token = parse_qs(parts.fragment).get("token", [""])[0] or os.environ.get(TOKEN_VARIABLE, "").strip() or own
    if not token or not (token.isascii() and token.isprintable()):
        raise InputError(
            f"no daemon of this workspace runs at {url}, and there is no usable token for it; start wolf-serve, "
            f"name its workspace with -w, or set {TOKEN_VARIABLE} to the token that wolf-serve --show prints",
            code="no_token",
        )
    return Address(url, token, own is not None)
