"""A group gets a new id when it becomes a supergroup. Sessions, scopes and the allow-list keep the first."""

from wolftools.automation.integrations.store import Store


class Moves:
    def __init__(self, store: Store) -> None:
        self._store = store

    def note(self, old: int, new: int) -> None:
        self._store.set(f"moved to {new}", old)
        self._store.set(f"moved from {old}", new)

    def first_id(self, chat: int) -> int:
        return int(self._store.get(f"moved to {chat}", chat))

    def current_id(self, chat: int) -> int:
        return int(self._store.get(f"moved from {chat}", chat))
