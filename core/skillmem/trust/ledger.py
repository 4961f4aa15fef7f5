"""The record of granted and withdrawn approvals. It is outside the store, so no change to a store revives one.

An approval that it does not list as granted does not count, so losing this file revives nothing either.
"""

from collections.abc import Iterable

from skillmem.files import append_lines, read_limited
from skillmem.home import Home

#: Room for more than a million approvals.
_MAX_BYTES = 200_000_000

_Stamp = tuple[int, int, int] | None


class ApprovalLedger:
    """Lines of `granted ID SUBJECT` and `withdrawn ID`, only ever appended."""

    def __init__(self, home: Home) -> None:
        self.path = home.keys / "ledger"
        self._seen: _Stamp = None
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
            text = read_limited(self.path, _MAX_BYTES, "The ledger of approvals").decode("ascii", "replace")
        except FileNotFoundError:
            return []
        return list(filter(None, text.splitlines()))

    def append(self, lines: Iterable[str]) -> None:
        if not (text := "\n".join(lines)):
            return
        before = self._stamp()
        append_lines(self.path, text)
        after = self._stamp()
        # If ours is all that is new, the file need not be read again: a sync may grant thousands in a row.
        if before and after and before == self._seen and after[:2] == (before[0], before[1] + len(f"\n{text}\n")):
            self._parse(text.splitlines())
            self._seen = after

    def _stamp(self) -> _Stamp:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _refresh(self) -> None:
        if (stamp := self._stamp()) != self._seen:
            lines = self.lines()
            self._seen, self._granted, self._withdrawn = stamp, {}, set()
            self._parse(lines)

    def _parse(self, lines: list[str]) -> None:
        for line in lines:
            match line.split():
                case ["granted", approval_id, subject]:
                    self._granted.setdefault(subject, set()).add(approval_id)
                case ["withdrawn", approval_id]:
                    self._withdrawn.add(approval_id)
