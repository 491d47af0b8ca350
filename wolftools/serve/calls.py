"""A request as a route sees it: read whole, within its limit, and with checked parts."""

from dataclasses import dataclass
from datetime import date

from starlette.requests import Request

from wolftools.serve.turns import Turns
from wolftools.workspace import limits
from wolftools.workspace.errors import InputError
from wolftools.workspace.files import decode
from wolftools.workspace.jsontext import Json, parse_object
from wolftools.workspace.paths import Workspace

BODY = "the request's body"
MOST_LISTED = 10_000


@dataclass(frozen=True)
class Call:
    workspace: Workspace
    turns: Turns
    request: Request
    body: bytes

    @property
    def name(self) -> str:
        """The part of the path that names what is asked for."""
        return str(self.request.path_params["name"])

    def fields(self) -> Json:
        """The body as a JSON object, whatever its Content-Type: `curl -d` calls it a form."""
        return parse_object(decode(self.body, BODY), BODY) if self.body.strip() else {}

    def query(self, key: str) -> str | None:
        return self.request.query_params.get(key)

    def limit(self, default: int = 50) -> int:
        given = self.query("limit") or str(default)
        if not (given.isdecimal() and len(given) < 10 and 0 < int(given) <= MOST_LISTED):
            raise InputError(f'"limit" must be a number from 1 to {MOST_LISTED}, not {given[:40]!r}')
        return int(given)

    def day(self, key: str) -> date | None:
        given = self.query(key)
        try:
            return date.fromisoformat(given) if given else None
        except ValueError:
            raise InputError(f'"{key}" must be a day, as in 2026-03-01') from None


async def read_body(request: Request) -> bytes:
    """A declared length is refused before it is sent; a chunked body, as soon as it passes the limit."""
    body = bytearray()
    _check_size(int(request.headers.get("content-length", 0)))
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    return bytes(body)


def _check_size(size: int) -> None:
    limits.check_size(BODY, size, limits.HTTP_REQUEST_BYTES, "send less at once")
