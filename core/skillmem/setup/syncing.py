"""Sync's rows in `doctor`."""

from collections.abc import Iterator

from skillmem.exchange.sync import status
from skillmem.library import Library
from skillmem.read.diffs import when
from skillmem.setup.checks import Check, Level

#: Being offline is normal. Failing for this many seconds is not.
LONG = 7 * 86_400


def checks(library: Library) -> Iterator[Check]:
    """The last result with each remote. With no remote there are no rows."""
    found, keys = status.statuses(library), library.approvals.keys
    for each in found:
        name, last = each.remote.name, each.last
        if last is None:
            yield Check("sync", Level.WARNING, f"{name} has not been synced yet.", "Run `skillmem sync`.")
        elif last.error:
            lasting = last.succeeded_at is not None and last.at - last.succeeded_at > LONG
            detail = f"{name} failed at {when(last.at)}. {last.error}"
            yield Check(
                "sync", Level.BROKEN if lasting else Level.WARNING, detail, "`skillmem sync` shows git's words."
            )
        elif each.problems:
            detail = f"{name} synced at {when(last.at)}, but files were passed over: {len(each.problems)}."
            yield Check("sync", Level.WARNING, detail, "`skillmem sync status` names them.")
        else:
            yield Check(
                "sync", Level.OK, f"{name} synced at {when(last.at)}: {last.received} received, {last.sent} sent."
            )
    if status.needs_passphrase(library):
        detail = "Some approvals do not count on other machines yet."
        yield Check("sync", Level.WARNING, detail, "Run `skillmem sync` in a terminal, and give the passphrase.")
    if keys.public in keys.revocations():
        cure = "Delete signing-key.json in the keys folder, approve again, and accept the new key there."
        yield Check("sync", Level.WARNING, "Another machine has revoked this machine's key.", cure)
