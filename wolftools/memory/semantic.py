"""Recall by meaning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Embedder:
    model: str  # Vectors are cached under this name.
    embed: Callable[[list[str]], Sequence[Sequence[float]]]
