"""Which indexed memories a search may return."""

from collections.abc import Collection

from skillmem.memory import Kind, Scope


class Reach:
    """An SQL *condition* on the columns `scope` and `kind`, and the *values* for its marks. None means any."""

    def __init__(self, scopes: Collection[Scope] | None, kinds: Collection[Kind] | None = None) -> None:
        given = {"scope": scopes, "kind": kinds}
        sets = {column: sorted(map(str, values)) for column, values in given.items() if values is not None}
        self.condition = " AND ".join(f"{name} IN ({', '.join('?' * len(each))})" for name, each in sets.items()) or "1"
        self.values = tuple(value for each in sets.values() for value in each)
        self._sets = sets

    def holds(self, scope: Scope, kind: str) -> bool:
        return scope in self._sets.get("scope", [scope]) and kind in self._sets.get("kind", [kind])
