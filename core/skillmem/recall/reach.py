"""Which memories a search may return."""

import json
from collections.abc import Collection

from skillmem.memory import Kind, Scope


class Reach:
    """An SQL *condition* on the columns `scope`, `kind` and `id`, and the *values* for its marks. None means any."""

    def __init__(
        self, scopes: Collection[Scope] | None, kinds: Collection[Kind] | None = None, only: list[int] | None = None
    ) -> None:
        given = {"scope": scopes, "kind": kinds}
        self._sets = {column: sorted(map(str, values)) for column, values in given.items() if values is not None}
        self.only = only
        clauses = [f"{column} IN ({', '.join('?' * len(each))})" for column, each in self._sets.items()]
        self.values = tuple(value for each in self._sets.values() for value in each)
        if only is not None:
            clauses.append("+id IN (SELECT value FROM json_each(?))")
            self.values += (json.dumps(only),)
        self.condition = " AND ".join(clauses) or "1"

    def holds(self, scope: Scope, kind: str) -> bool:
        return scope in self._sets.get("scope", [scope]) and kind in self._sets.get("kind", [kind])
