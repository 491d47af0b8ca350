"""The flags of wolf-ras and wolf-context, for callers of the library."""

from dataclasses import dataclass
from pathlib import Path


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
