"""The `approvals` table. A row proves nothing: `trust.approvals` checks it on every read."""

from __future__ import annotations

import apsw

from skillmem.memory import Scope

#: id, scope, digest, key, signed_at, signature
ApprovalRow = tuple[str, Scope, str, str, int, str]


class ApprovalTable:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def of(self, memory_id: int) -> list[ApprovalRow]:
        """Return a memory's rows, oldest first."""
        query = "SELECT id, scope, digest, key, signed_at, signature FROM approvals WHERE memory_id = ?"
        return list(self._db.execute(f"{query} ORDER BY signed_at", (memory_id,)))

    def add(self, memory_id: int, row: ApprovalRow) -> None:
        self._db.execute("INSERT OR REPLACE INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?)", (row[0], memory_id, *row[1:]))

    def delete_of(self, memory_id: int) -> None:
        self._db.execute("DELETE FROM approvals WHERE memory_id = ?", (memory_id,))

    def memory_id_of(self, approval_id: str) -> int | None:
        found: int | None = self._db.execute("SELECT memory_id FROM approvals WHERE id = ?", (approval_id,)).get
        return found

    def projects_signed_by(self, key: str | None) -> list[Scope]:
        query = "SELECT DISTINCT scope FROM approvals WHERE key = ? AND scope != ''"
        return [scope for (scope,) in self._db.execute(query, (key,))]
