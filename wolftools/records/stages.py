"""The records of the pipeline, each checked once on the way in. See wolf-records(5)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NotRequired, Self, TypedDict, TypeVar

from msgspec import UNSET, Struct, structs

from wolftools.base.jsontext import Json
from wolftools.base.state import checked, plain
from wolftools.records.messages import SEE_MANUAL, ToolDefinition
from wolftools.records.pipe import new_record
from wolftools.records.scope import DEFAULT_SESSION

R = TypeVar("R", bound="Request")


class Fragment(TypedDict):
    """A piece of memory. One that a user adds needs only its text."""

    text: str
    score: NotRequired[float]
    date: NotRequired[str | None]
    source: NotRequired[Any]
    line: NotRequired[Any]
    page: NotRequired[Any]
    cite: NotRequired[Any]  # Shown to the model beside the text.
    outside: NotRequired[Any]
    reason: NotRequired[Any]


class Skill(TypedDict):
    name: str
    score: NotRequired[float]


class Answered(TypedDict):
    """How an approval ended, on the session's entry that tells the model."""

    id: str
    tool: str
    answer: str | None  # "approved" or "denied"; None if nobody gave one.
    outcome: str  # success, failed, interrupted, not_run, denied or unanswered.
    failure: NotRequired[dict[str, str | None]]  # The status, code and reason of a next turn that got no answer.


class Address(Struct, kw_only=True):
    """Where a record belongs."""

    workspace: str = ""
    session: str = DEFAULT_SESSION
    scope: Any = None  # `check_scope` says what is wrong with one.
    guest: bool = False
    extra: Json = {}  # `meta`, and the fields that we do not know.

    @classmethod
    def read(cls, record: Json) -> Self:
        """A null is as good as a field left out."""
        known = {name: value for name, value in record.items() if name in _KNOWN and value is not None}
        typed = checked(known, cls, f"a {record.get('type', 'request')} record", SEE_MANUAL)
        typed.extra = {name: value for name, value in record.items() if name not in _KNOWN}
        if isinstance(typed, Selection):  # As they came, with any fields of the user's own.
            typed.memory, typed.skills = known.get("memory", []), known.get("skills", [])
        return typed


class Request(Address, kw_only=True):
    TYPE: ClassVar[str] = "request"

    message: str
    attachments: list[Any] = []
    outside: bool = False
    new: bool = False
    literal: bool = False
    piped: bool = False  # The message came on standard input, so the owner may not have written it.
    # These two stay in this process: a record that is piped in cannot choose a folder.
    cwd: Path | None = None  # Where tools run.
    visiting: bool = False  # The session does not keep `cwd` as its folder.
    approval: Answered | None = None  # If the message tells of one. Nor can a record set this.

    @property
    def directory(self) -> Path:
        return self.cwd or Path.cwd()

    def as_far_as(self, stage: type[R]) -> R:
        """A copy without the work of the stages after `stage`."""
        return stage(**{name: getattr(self, name) for name in stage.__struct_fields__})

    def passed_through(self) -> Json:
        """What the events and the reply repeat."""
        meta = {"meta": self.extra["meta"]} if "meta" in self.extra else {}
        return {"workspace": self.workspace, "session": self.session} | meta

    def record(self) -> Json:
        fields = structs.asdict(self)
        unset = ["outside", "new", "literal", "piped", "now", "bare", "snapshot", "taint_source"]
        unset += ["thresholds", "left_out", "reset", "forget_epoch"] if fields.get("bare") else []
        extra = fields.pop("extra")
        del fields["cwd"], fields["visiting"], fields["approval"]
        return new_record(self.TYPE) | {k: v for k, v in fields.items() if v or k not in unset} | dict(extra)


class Selection(Request, kw_only=True):
    TYPE: ClassVar[str] = "selection"

    memory: list[Fragment] = []
    skills: list[Skill] = []
    thresholds: Json = {}
    left_out: Json = {}
    now: str | None = None


class ContextRecord(Selection, kw_only=True):
    TYPE: ClassVar[str] = "context"

    message: str = ""
    bare: bool = False
    reset: str | None = None
    forget_epoch: str = ""
    leaf: str | None = None
    turn_id: str = ""
    system: str = ""
    messages: list[Any]  # Each a Message: msgspec cannot tell its blocks apart, so `check_message` does.
    tools: list[ToolDefinition] = []
    capabilities: list[Any] = []
    tainted: bool = False
    taint_source: str = ""
    tokens: Json = {}
    cut: list[Any] = []
    snapshot: Any = None

    @classmethod
    def read(cls, record: Json) -> Self:
        if isinstance(tools := record.get("tools"), list):
            # A description is optional, and the order of the keys is part of the prefix.
            tools = [{"name": None, "description": ""} | tool if isinstance(tool, dict) else tool for tool in tools]
        return super().read(record | {"tools": tools})


STAGES: dict[str, type[Request]] = {"request": Request, "selection": Selection, "context": ContextRecord}
_KNOWN = {"wolf", "type", *ContextRecord.__struct_fields__} - {"extra", "cwd", "visiting", "approval"}


@dataclass(frozen=True)
class Usage:
    input: int = 0  # Cached tokens included.
    output: int = 0
    cached: int = 0
    cost: float | None = 0.0  # None when the price is unknown.

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Usage(self.input + other.input, self.output + other.output, self.cached + other.cached, cost)


class CallMade(Struct):
    name: str
    arguments: Json
    outcome: str


class Reply(Struct, kw_only=True):
    """Filled in as the turn goes, so that it is true whenever the turn stops."""

    turn_id: str
    status: str = "ok"  # Or pending, stopped or limit, with a `reason` and a `code`.
    text: str = ""
    data: Any = None
    model: str | None = None
    snapshot: str | None = None
    tool_calls: list[CallMade] = []
    usage: Usage = Usage()
    pending: list[str] = []
    outside: bool = False
    reason: str | None = None
    code: str | None = None
    command: str | None = None  # The slash command that answered, if one did.
    workspace: str = ""
    session: str = DEFAULT_SESSION
    meta: Any = UNSET  # The request's, if it had one.

    @classmethod
    def read(cls, record: Json) -> Self:
        return checked(record, cls, "a reply record", SEE_MANUAL)

    def end(self, status: str, code: str, reason: str) -> None:
        self.status, self.code, self.reason = status, code, reason

    def record(self) -> Json:
        optional = ("reason", "code", "command")
        return new_record("reply") | {k: v for k, v in plain(self).items() if v is not None or k not in optional}


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened. `outside` is true if its text came from anyone but the owner."""

    name: str
    id: str
    time: str
    data: Json
    outside: bool
    turn_id: str | None = None

    @classmethod
    def from_record(cls, record: Json) -> "Event":
        outside = bool(record.get("outside"))
        return cls(record["event"], record["id"], record["time"], record["data"], outside, record.get("turn_id"))
