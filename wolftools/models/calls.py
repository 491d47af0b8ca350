"""What goes into a model call and what comes out, the same for every provider."""

from dataclasses import dataclass, field

from wolftools.workspace.errors import WolfError
from wolftools.workspace.jsontext import Json
from wolftools.workspace.messages import Message, ToolDefinition


@dataclass(frozen=True)
class Prompt:
    system: str
    messages: list[Message]
    tools: list[ToolDefinition] = field(default_factory=list)
    schema: Json | None = None  # Asks the provider for JSON of this shape. The caller still checks it.
    max_output: int | None = None


@dataclass(frozen=True)
class Usage:
    input: int = 0  # Cached tokens included.
    output: int = 0
    cached: int = 0
    cost: float | None = 0.0  # None when the price is unknown.

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Usage(self.input + other.input, self.output + other.output, self.cached + other.cached, cost)


@dataclass(frozen=True)
class Answer:
    message: Message
    model: str  # PROVIDER/NAME of the model that answered, which may be a fallback.
    usage: Usage
    cut_off: bool = False  # The model ran into its output limit.


@dataclass(frozen=True)
class Account:
    """Whom a call is charged to, beside its turn and session."""

    job: str | None = None
    run: str | None = None  # The outermost run: subjobs spend their parent's budget.
    budget_tokens: int | None = None
    budget_cost: float | None = None


class PromptTooLong(WolfError):
    """The provider refused the prompt for its size. Shrink it and try again."""

    code = "prompt_too_long"
