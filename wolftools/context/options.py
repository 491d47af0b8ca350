"""The flags of wolf-ras and wolf-context, for callers of the library."""

from dataclasses import dataclass
from pathlib import Path

from wolftools.workspace.paths import Workspace

MEMORY_THRESHOLD = 0.4
SKILL_THRESHOLD = 0.3


@dataclass(frozen=True)
class ContextOptions:
    budget: int | None = None  # Tokens of recalled memory.
    threshold: float | None = None
    now: str | None = None
    explain: bool = False
    bare: bool = False
    system: str | None = None
    model: str | None = None  # Whose window to fit, if not the configured model's.
    cwd: Path | None = None  # Where tools will run, if not here.


def thresholds(workspace: Workspace, options: ContextOptions) -> dict[str, float]:
    configured = workspace.config.number("ras.memory_threshold", MEMORY_THRESHOLD, most=1)
    return {
        "memory": configured if options.threshold is None else options.threshold,
        "skills": workspace.config.number("ras.skill_threshold", SKILL_THRESHOLD, most=1),
    }
