"""Which approvals were granted here and which withdrawn. It lies beside the keys, so no change to a store revives one.

An approval that it does not list as granted does not count, so losing this file revives nothing either.
"""

from collections.abc import Iterable

from skillmem.files import append_lines
from skillmem.home import Home


class Ledger:
    """Lines of `granted ID SUBJECT` and `withdrawn ID`, only ever appended."""

    def __init__(self, home: Home) -> None:
        self.path = home.keys / "ledger"
        self._seen: tuple[int, int, int] | None = None
        self._granted: dict[str, set[str]] = {}
        self._withdrawn: set[str] = set()

    def standing(self, subject: str) -> set[str]:
        """The ids granted for *subject* and not withdrawn."""
        self._refresh()
        return self._granted.get(subject, set()) - self._withdrawn

    def withdrawn(self) -> set[str]:
        self._refresh()
        return self._withdrawn

    def grant(self, approval_id: str, subject: str) -> None:
        self.append([f"granted {approval_id} {subject}"])

    def withdraw(self, approval_ids: Iterable[str]) -> None:
        self.append(f"withdrawn {approval_id}" for approval_id in approval_ids if approval_id.isalnum())

    def lines(self) -> list[str]:
        try:
            return list(filter(None, self.path.read_text("ascii", "replace").splitlines()))
        except FileNotFoundError:
            return []

    def append(self, lines: Iterable[str]) -> None:
        if text := "\n".join(lines):
            append_lines(self.path, text)

    def _refresh(self) -> None:
        try:
            status = self.path.stat()
            stamp: tuple[int, int, int] | None = status.st_ino, status.st_size, status.st_mtime_ns
        except FileNotFoundError:
            stamp = None
        if stamp == self._seen:
            return
        self._seen, self._granted, self._withdrawn = stamp, {}, set()
        for line in self.lines():
            match line.split():
                case ["granted", approval_id, subject]:
                    self._granted.setdefault(subject, set()).add(approval_id)
                case ["withdrawn", approval_id]:
                    self._withdrawn.add(approval_id)
