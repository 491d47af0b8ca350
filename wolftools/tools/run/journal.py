"""Logging a call: as events, and in the day's feedback file."""

from dataclasses import dataclass, field

from wolftools.base.files import append_text
from wolftools.base.jsontext import Json, to_json
from wolftools.base.names import random_id
from wolftools.base.text import clip, one_line
from wolftools.tools.caller import UNANSWERED, Result
from wolftools.tools.registry.declarations import Tool
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace

FEEDBACK_CHARACTERS = 200
EVENT_CHARACTERS = 500


@dataclass(frozen=True)
class Journal:
    workspace: Workspace
    events: Events
    call_id: str = field(default_factory=random_id)

    def started(self, tool: Tool, arguments: Json, rule: str, warnings: tuple[str, ...]) -> None:
        for warning in warnings:
            self.events.emit("safety.warned", id=self.call_id, tool=tool.name, reason=warning)
        self.events.emit("tool.started", id=self.call_id, tool=tool.name, arguments=self._brief(arguments), rule=rule)

    def crashed(self, tool: Tool, error: str) -> None:
        self.events.emit("capability.error", capability=tool.capability, tool=tool.name, error=self._brief(error))

    def completed(self, name: str, arguments: Json, result: Result, *, seconds: float = 0, asked: bool = False) -> None:
        outcome: str = "approved" if asked and result.outcome == "success" else result.outcome
        if result.output == UNANSWERED:
            outcome = "unanswered"
        self.note(name, arguments, "waiting" if result.pending else outcome, result)
        self.events.emit(
            "tool.completed",
            id=self.call_id,
            tool=clip(name, 80),
            outcome=result.outcome,
            output=self._brief(result.output),
            attempts=result.attempts,
            **({"pending": result.pending} if result.pending else {}),
            durationMs=round(seconds * 1000),
        )

    def note(self, name: str, arguments: Json, outcome: str, result: Result) -> None:
        now = self.workspace.now()
        lines = [
            f"- {now:%H:%M} | {_field(name).replace('|', '/')} | {outcome}",
            f"  - Args: {_code(to_json(self._brief(arguments)))}",
        ]
        if result.outcome != "success":
            lines.append(f"  - {'Error' if outcome == 'failed' else 'Reason'}: {_field(result.output)}")
        elif result.output.strip():
            lines.append(f"  - Output: {_code(result.output)}")
        path = self.workspace.feedback / f"{now:%Y-%m-%d}.md"
        append_text(path, "\n".join(lines) + "\n\n", header=f"# {now:%Y-%m-%d}\n\n")

    def _brief(self, value: object) -> object:
        """A value cut down for a log. Masking comes first, or half a key could get by."""
        if isinstance(value, dict):
            return {self._brief(key): self._brief(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self._brief(item) for item in value]
        return clip(self.workspace.secrets.redact(value), EVENT_CHARACTERS) if isinstance(value, str) else value


def _field(text: str) -> str:
    return one_line(text, FEEDBACK_CHARACTERS)


def _code(text: str) -> str:
    return "`" + _field(text).replace("`", "'") + "`"
