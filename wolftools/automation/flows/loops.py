"""Stopping workflows that keep triggering each other."""

from collections import Counter

from wolftools.workspace.jsontext import Json

MOST_LAPS = 8  # How often one workflow may run in one chain of causes.
MOST_BRANCHED_LAPS = 50  # A loop that branches doubles at each lap, so its laps are also counted all together.


class LoopGuard:
    def __init__(self) -> None:
        self._laps_by_origin: Counter[str] = Counter()

    def objection(self, workflow: str, event: Json) -> str | None:
        """Why the workflow must not run on this event, if it must not."""
        chain: list[str] = event.get("chain", [])
        laps = chain.count(workflow)
        if laps < 2:  # Handing work to itself once is no loop.
            return None
        self._laps_by_origin[event["origin"]] += 1
        if laps < MOST_LAPS and self._laps_by_origin[event["origin"]] <= MOST_BRANCHED_LAPS:
            return None
        last_lap = chain[len(chain) - 1 - chain[::-1].index(workflow) :]
        return f"a loop of workflows was stopped: {' → '.join([*last_lap, workflow])}; make one of them end it"
