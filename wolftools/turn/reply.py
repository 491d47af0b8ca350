"""How a turn ended, and the record that says so."""

from dataclasses import asdict, dataclass, field
from typing import Any

from wolftools.memory.tasks import Step
from wolftools.models.calls import Usage
from wolftools.workspace.jsontext import Json
from wolftools.workspace.records import new_record, passed_through

EXIT_STATUS = {"ok": 0, "stopped": 1, "pending": 3, "limit": 3}


@dataclass
class Outcome:
    """Filled in as the turn goes, so that it is true whenever the turn stops."""

    status: str = "ok"
    text: str = ""
    data: Any = None
    reason: str | None = None
    code: str | None = None
    model: str | None = None
    snapshot: str | None = None
    usage: Usage = field(default_factory=Usage)
    steps: list[Step] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)

    def end(self, status: str, code: str, reason: str) -> None:
        self.status, self.code, self.reason = status, code, reason


def reply_record(context: Json, outcome: Outcome, *, tainted: bool) -> Json:
    return new_record(
        "reply",
        **passed_through(context),
        turn_id=context["turn_id"],
        status=outcome.status,
        text=outcome.text,
        data=outcome.data,
        model=outcome.model,
        snapshot=outcome.snapshot,
        tool_calls=[{"name": s.name, "arguments": s.arguments, "outcome": s.outcome} for s in outcome.steps],
        usage=asdict(outcome.usage),
        pending=outcome.pending,
        outside=tainted,
    ) | ({"reason": outcome.reason, "code": outcome.code} if outcome.reason else {})
