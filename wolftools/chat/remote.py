"""The agent in a wolf-serve, and which token may be sent there."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from threading import Event, Thread
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from wolftools.base.control import POLL_SECONDS, Stopped
from wolftools.base.errors import InputError, LimitError, WolfError, warn
from wolftools.base.http import httpx, new_client
from wolftools.base.jsontext import Json, to_json
from wolftools.base.state import checked
from wolftools.models.wire.streams import objects
from wolftools.records.stages import Reply, Request
from wolftools.tools.caller import Question
from wolftools.turn.options import TurnOptions

TOKEN_VARIABLE = "WOLF_SERVE_TOKEN"
CONNECT_SECONDS = 5
SILENCE_SECONDS = 60  # A stream is kept alive four times as often.
SUMMARY_SECONDS = 200  # Longer than the daemon gives its model.
REJOIN_DELAYS = (0.2, 1, 2)

_ERRORS = {kind.status: kind for kind in (InputError, LimitError)}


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


class Connection:
    """HTTP to a wolf-serve, with its failures as errors that name the fix."""

    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self._client = new_client(
            url,
            base_url=url,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS),
        )

    def text(self, path: str) -> str:
        with self._exchange("GET", path) as response:
            return response.read().decode(errors="replace")

    def get(self, path: str, **query: Any) -> Any:
        with self._exchange("GET", path, params=query) as response:
            return self._parsed(response)

    def post(self, path: str, **fields: Any) -> Any:
        with self._exchange("POST", path, content=to_json(fields)) as response:
            return self._parsed(response)

    def post_slowly(self, path: str, seconds: float, **fields: Any) -> Any:
        """For an answer that waits for a model."""
        with self._exchange("POST", path, content=to_json(fields), timeout=seconds) as response:
            return self._parsed(response)

    def follow(self, path: str, fields: Json, listener: Callable[[Json], None]) -> Json:
        """Start a turn, pass its events on and return its reply. A stream that breaks is rejoined where it broke."""
        turn_id, received, delays = None, 0, list(REJOIN_DELAYS)
        while True:
            headers = {"Accept": "text/event-stream"} | ({"Last-Event-ID": str(received - 1)} if turn_id else {})
            where = ("GET", f"/api/turns/{turn_id}") if turn_id else ("POST", path)
            try:
                with self._exchange(*where, headers=headers, content=None if turn_id else to_json(fields)) as response:
                    for record in objects(response.iter_bytes()):
                        received += 1
                        if record["type"] == "turn":
                            turn_id = record["id"]
                        elif record["type"] == "event":
                            listener(record)
                            if record["event"] == "warning":  # It is printed here, as a local turn's would be.
                                warn(record["data"]["message"])
                        elif record["type"] == "error":
                            raise _error(record)
                        else:
                            return record
                raise self._unreachable("it hung up during the turn")
            except WolfError as error:
                if error.code != "unreachable" or not turn_id or not delays:
                    raise
                time.sleep(delays.pop(0))

    @contextmanager
    def _exchange(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._client.stream(method, path, **options) as response:
                if response.status_code == httpx.codes.UNAUTHORIZED:
                    raise WolfError(f"{self.url} refused the token; wolf-serve --show prints a link that holds it")
                if not response.is_success:
                    record = self._parsed(response)
                    is_ours = isinstance(record, dict) and record.get("type") == "error"
                    raise _error(record) if is_ours else self._stranger(response)
                yield response
        except httpx.HTTPError as error:
            raise self._unreachable(str(error) or "no answer") from None

    def _parsed(self, response: httpx.Response) -> Any:
        response.read()
        with suppress(ValueError):
            return response.json()
        raise self._stranger(response)

    def _stranger(self, response: httpx.Response) -> WolfError:
        return WolfError(f"{self.url} does not answer like wolf-serve (HTTP {response.status_code}); check the address")

    def _unreachable(self, reason: str) -> WolfError:
        advice = "start wolf-serve, or leave out --attach"
        return WolfError(f"cannot reach {self.url} ({reason}); {advice}", code="unreachable")


def _error(record: Json) -> WolfError:
    return _ERRORS.get(record["exit"], WolfError)(record["message"], code=record["code"])


class RemoteAgent:
    def __init__(self, address: Address) -> None:
        self._http = Connection(address.url, address.token)
        self._is_on_this_machine = address.is_own

    def describe(self) -> Json:
        about = self._http.get("/api/workspace")
        if not isinstance(about, dict) or not {"workspace", "model"} <= about.keys():
            raise WolfError(f"{self._http.url} does not answer like wolf-serve; check the address")
        return about | {"url": self._http.url}

    def answer(self, request: Request, options: TurnOptions) -> Reply:
        """The daemon asks nobody: it leaves the call pending. Each answer here starts the turn that carries on."""
        body = request.record() | {"model": options.model}
        if self._is_on_this_machine:
            body["cwd" if request.cwd else "default_cwd"] = str(request.directory)
        reply = self._follow("/api/turns", body, request.session, options)
        waiting, spent = list(reply.pending), reply.usage
        while waiting and options.ask and not options.stop_requested():
            if not (question := self._question(approval := waiting.pop(0))):
                continue
            try:
                body = {"choice": options.ask(question), "model": options.model}
            except (Stopped, EOFError):  # With no answer, it goes on waiting in the daemon.
                break
            if not options.stop_requested():
                reply = self._follow(f"/api/approvals/{approval}", body, request.session, options)
                waiting += reply.pending
                spent += reply.usage
        reply.usage = spent
        return reply

    def steer(self, session: str, message: str, *, outside: bool = False) -> bool:
        return bool(self._session(session, "steer", message=message, outside=outside)["steered"])

    def stop(self, session: str) -> bool:
        return bool(self._session(session, "stop")["stopped"])

    def sessions(self) -> list[Json]:
        return list(self._http.get("/api/sessions"))

    def entries(self, session: str, limit: int, *, every_branch: bool = False) -> list[Json]:
        return list(self._http.get(_path("sessions", session), limit=limit, all=int(every_branch)))

    def branch(self, session: str, target: str | None) -> str | None:
        return self._session(session, "branch", target=target).get("leaf")

    def undo(self, session: str) -> str | None:
        return self._session(session, "undo").get("undone")

    def compact(self, session: str, model: str | None, stop: Event | None = None) -> Json:
        path = f"{_path('sessions', session)}/compact"
        return dict(self._http.post_slowly(path, SUMMARY_SECONDS, model=model))

    def check_model(self, model: str) -> str:
        return model

    def context(self, turn_id: str) -> Json:
        return dict(self._http.get(_path("snapshots", turn_id)))

    def read(self, path: str) -> str:
        try:
            return self._http.text(f"/api/files/{quote(path)}")
        except WolfError as error:
            if error.code != "not_found":
                raise
            return ""

    def search(self, words: str, limit: int) -> list[Json]:
        return list(self._http.get("/api/search", q=words.encode(errors="replace").decode(), limit=limit))

    def usage(self, by: str, since: date) -> list[Json]:
        return list(self._http.get("/api/usage", by=by, since=str(since)))

    def jobs(self, limit: int) -> list[Json]:
        return list(self._http.get("/api/jobs", limit=str(limit)))

    def job_workspace(self, job_or_run: str | None) -> Json:
        return dict(self._http.get(_path("jobs", job_or_run or "last")))

    def checkpoints(self, session: str | None = None) -> list[Json]:
        return list(self._http.get("/api/checkpoints", session=session or ""))

    def diff(self, turn_id: str | None) -> list[Json]:
        return list(self._http.get(_path("checkpoints", turn_id or "last")))

    def restore(self, turn_id: str | None) -> list[Json]:
        return list(self._http.post(f"{_path('checkpoints', turn_id or 'last')}/undo"))

    def macros(self) -> list[Json]:
        return list(self._http.get("/api/macros"))

    def reload(self) -> list[str]:
        return list(self._http.post("/api/reload")["problems"])

    def _session(self, session: str, action: str, **fields: object) -> Json:
        return dict(self._http.post(f"{_path('sessions', session)}/{action}", **fields))

    def _question(self, approval: str) -> Question | None:
        """None if it was answered elsewhere meanwhile."""
        record = next((record for record in self._http.get("/api/approvals") if record["id"] == approval), None)
        return checked(record, Question, self._http.url, "upgrade it") if record else None

    def _follow(self, path: str, body: Json, session: str, options: TurnOptions) -> Reply:
        over = Event()

        def request_stop() -> bool:
            with suppress(WolfError):  # The turn's own stream reports a daemon that has gone.
                return self.stop(session)
            return False

        def watch() -> None:
            while not over.wait(POLL_SECONDS):
                if options.stop_requested() and request_stop():
                    return

        Thread(target=watch, daemon=True).start()
        try:
            return Reply.read(self._http.follow(path, body, options.listener or (lambda _: None)))
        except KeyboardInterrupt:
            request_stop()
            raise
        finally:
            over.set()


def _path(kind: str, name: str) -> str:
    # A name of dots alone would otherwise be resolved as a step in the path.
    return f"/api/{kind}/" + quote(name, safe="", errors="replace").replace(".", "%2E")
