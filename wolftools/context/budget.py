"""How many tokens a prompt may take, and each of its sections."""

from dataclasses import dataclass

from wolftools.models.catalog import context_window
from wolftools.workspace.messages import ToolDefinition, tool_tokens
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import estimate_tokens

DEFAULT_TOKENS = 32768
MOST_FOR_REPLY = 4096
# Each section's default: a share of the budget, up to a ceiling. History gets what they leave.
SECTIONS = {
    "identity": (0.08, 4000),
    "user": (0.06, 2000),
    "agents": (0.08, 4000),
    "core_memory": (0.08, 2500),
    "memory": (0.15, 2000),
    "skills": (0.15, 6000),
    "capabilities": (0.06, 2000),
    "tools": (0.25, 16000),
}


@dataclass(frozen=True)
class Budget:
    total: int
    usable: int  # Less than the total where the model's window must also hold the reply.
    sections: dict[str, int]

    @property
    def history_step(self) -> int:
        return max(self.usable // 4, 1)

    def history_room(self, system: str, tools: list[ToolDefinition]) -> int:
        """Room for memory and skills is set aside whether or not a turn uses it, so that the cut does not wander."""
        left = self.usable - estimate_tokens(system) - tool_tokens(tools)
        return max(left - self.sections["memory"] - self.sections["skills"], left // 2)


def load_budget(workspace: Workspace, model: str | None = None) -> Budget:
    config = workspace.config
    total = usable = config.integer("context.budget", DEFAULT_TOKENS, least=1)
    if window := context_window(workspace, model):
        total, usable = min(total, window), min(total, window - min(MOST_FOR_REPLY, window // 4))
    sections = {
        name: config.integer(f"context.sections.{name}", min(int(total * share), ceiling))
        for name, (share, ceiling) in SECTIONS.items()
    }
    return Budget(total, usable, sections)
