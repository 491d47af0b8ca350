"""What recall knows of embeddings. The work is in semantic.py, which is imported only when that is on."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Embedder(NamedTuple):
    model: str  # Vectors are cached under this name.
    embed: Callable[[list[str]], Sequence[Sequence[float]]]


class Similarity(NamedTuple):
    """How like the message each passage is: about 0 for unrelated, 1 for the same."""

    ids: Any  # Arrays, in the order of the ids.
    values: Any

    def of(self, passage: int) -> float:
        place = self.ids.searchsorted(passage)
        return float(self.values[place]) if place < len(self.ids) and self.ids[place] == passage else 0.0

    def nearest(self, count: int, allowed: Callable[[list[int]], list[int]] | None) -> list[int]:
        best = self.ids[(-self.values).argsort()]
        return (allowed(best.tolist()) if allowed else list(best[:count].tolist()))[:count]
