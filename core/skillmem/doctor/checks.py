"""Check everything but the agents, and say how to fix each fault."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import apsw

from skillmem import __version__, diagnostics, settings, suspended
from skillmem.agents import registry
from skillmem.capture.backfill import count_unread
from skillmem.doctor.recaps import reader_status
from skillmem.doctor.report import Check, Level
from skillmem.doctor.rule_files import check_rule_files
from skillmem.errors import UserError
from skillmem.home import Home
from skillmem.install import shim
from skillmem.recall import vector_updates
from skillmem.render import briefing
from skillmem.render.diff import when
from skillmem.review import mixed_projects, queue
from skillmem.review.verify import verify
from skillmem.settings import Settings
from skillmem.store import Store, backups
from skillmem.store.database import explain, network_mount
from skillmem.store.memories import Selection
from skillmem.sync import status
from skillmem.workspace import Workspace

#: Being offline is normal. A sync that fails for this long is not.
SYNC_FAILURE_SECONDS = 7 * 86_400
#: How long a logged error is still worth a warning.
RECENT_ERROR_SECONDS = 3 * 86_400


def examine(home: Home, env: Mapping[str, str], folder: Path | None, *, for_agent: bool = False) -> list[Check]:
    checks = list(_install(home, env))
    try:
        current = Settings.load(home, env)
        checks += _settings(home, current)
    except UserError as error:
        current = Settings()
        checks.append(Check("settings", Level.BROKEN, str(error)))
    if holders := suspended.describe_holders(home.store):
        checks.append(Check("processes", Level.WARNING, holders))
    try:
        with Store.open(home, timeout=2) as store:
            workspace = Workspace(store, current, folder, for_agent=for_agent, env=env)
            for part in _PARTS:
                checks += part(workspace)
    except (UserError, apsw.Error) as error:
        cause = explain(error, home.store) if isinstance(error, apsw.Error) else error
        checks.append(Check("store", Level.BROKEN, str(cause)))
    return [*checks, *_errors(home)]


def _install(home: Home, env: Mapping[str, str]) -> Iterator[Check]:
    if shim.throwaway(Path(sys.prefix)):
        yield Check("install", Level.WARNING, "This is a throwaway environment.", shim.LASTING_INSTALL)
    else:
        yield Check("install", Level.OK, f"skillmem {__version__}, SQLite {apsw.sqlite_lib_version()}, in {sys.prefix}")
    script = shim.path(home)
    if shim.current(home, env):
        yield Check("shim", Level.OK, str(script))
    elif not script.exists():
        yield Check(
            "shim", Level.WARNING, f"{script} is missing, so no agent's hook can start.", "Run `skillmem init`."
        )
    elif gone := shim.missing_target(home):
        yield Check("shim", Level.BROKEN, f"The hooks start {gone}, which is missing.", "Run `skillmem init`.")
    else:
        detail = "The shim was written for an earlier install, another install or another store."
        yield Check("shim", Level.WARNING, detail, "Run `skillmem init` from the one that you want.")


def _settings(home: Home, current: Settings) -> Iterator[Check]:
    if unknown := settings.unknown_keys(home):
        detail = f"{home.settings} has keys that mean nothing here: {json.dumps(unknown)}"
        yield Check("settings", Level.WARNING, detail, "`skillmem config` lists the known ones.")
    if current.store_readonly:
        yield Check("settings", Level.WARNING, "Memory is read-only.", "Unset SKILLMEM_READONLY or store.readonly.")


def _store(workspace: Workspace) -> Iterator[Check]:
    store, path = workspace.store, workspace.store.home.store
    if not workspace.settings.store_readonly:
        with store.transaction():  # it fails if the store is locked or cannot be written
            pass
    count = store.memories.count(Selection())
    yield Check("store", Level.OK, f"{count:,} {'memory' if count == 1 else 'memories'} in {path}")
    if mount := network_mount(path):
        detail = f"The store is on a shared file system ({mount}), so WAL is off and agents wait for each other."
        yield Check("store", Level.WARNING, detail, "Move it to a local disk with SKILLMEM_HOME, and use `sync`.")
    if sys.platform != "win32" and path.stat().st_mode & 0o077:
        yield Check("store", Level.WARNING, "Other users can read the store.", f"chmod 600 {path}")
    if workspace.paused:
        yield Check("pause", Level.WARNING, "Memory is paused here.", "Run `skillmem resume`.")


def _trust(workspace: Workspace) -> Iterator[Check]:
    verdict = verify(workspace)
    if verdict.problems:
        more = f" (and {len(verdict.problems) - 1} more)" * (len(verdict.problems) > 1)
        yield Check(
            "integrity", Level.BROKEN, verdict.problems[0] + more, "See `skillmem verify` and `skillmem repair`."
        )
        return
    lock = "with" if workspace.approvals.keys.locked else "without"
    yield Check("integrity", Level.OK, f"The journal is whole; {verdict.approved:,} approved, {lock} a passphrase")
    if waiting := len(queue.waiting(workspace, {})):
        yield Check("review", Level.OK, f"{waiting:,} waiting", "Run `skillmem review`.")


def _projects(workspace: Workspace) -> Iterator[Check]:
    for message in mixed_projects.warnings(workspace):
        yield Check("projects", Level.WARNING, message)


def _recall(workspace: Workspace) -> Iterator[Check]:
    found = vector_updates.status(workspace.store, workspace.store.home, workspace.settings.recall_semantic)
    if found.limitation:
        yield Check("recall", Level.WARNING, found.limitation)
    elif found.pending:
        detail = f"{found.mode}, {found.model}; {found.pending:,} still without vectors"
        yield Check("recall", Level.OK, detail, "They follow while an agent runs, or now with `skillmem reindex`.")
    else:
        yield Check("recall", Level.OK, f"{found.mode}, {found.model}")
    if found.suggestion:
        yield Check("languages", Level.WARNING, found.suggestion)


def _rules(workspace: Workspace) -> Iterator[Check]:
    size = min(agent.CONTEXT_BYTES for agent in registry.load().values())
    if late := briefing.left_out(workspace, size=size):
        names = ", ".join(memory.slug for memory in late[:5]) + ", …" * (len(late) > 5)
        detail = f"Approved rules that do not fit at a conversation's start, and arrive only when relevant: {len(late)}"
        fix = "Put one first with `skillmem pin SLUG`, shorten or remove others, or give rules --files."
        yield Check("rules", Level.WARNING, f"{detail} ({names}).", fix)


def _recaps(workspace: Workspace) -> Iterator[Check]:
    fine, detail, fix = reader_status(workspace.store.home, workspace.settings, workspace.env, workspace.store.now())
    yield Check("recaps", Level.OK if fine else Level.WARNING, detail, fix)


def _backfill(workspace: Workspace) -> Iterator[Check]:
    if workspace.settings.recap_enabled and not workspace.for_agent and (count := count_unread(workspace)):
        yield Check("backfill", Level.OK, f"Past conversations not read yet: {count:,}", "Run `skillmem backfill`.")


def sync_checks(workspace: Workspace) -> Iterator[Check]:
    """The last result with each remote. With no remote there are no rows."""
    found, keys = status.statuses(workspace), workspace.approvals.keys
    for each in found:
        name, last = each.remote.name, each.last
        if last is None:
            yield Check("sync", Level.WARNING, f"{name} has not been synced yet.", "Run `skillmem sync`.")
        elif last.error:
            lasting = last.succeeded_at is not None and last.at - last.succeeded_at > SYNC_FAILURE_SECONDS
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
    if status.needs_passphrase(workspace):
        detail = "Some approvals do not count on other machines yet."
        yield Check("sync", Level.WARNING, detail, "Run `skillmem sync` in a terminal, and give the passphrase.")
    if keys.public in keys.revocations():
        fix = "Delete signing-key.json in the keys folder, approve again, and accept the new key there."
        yield Check("sync", Level.WARNING, "Another machine has revoked this machine's key.", fix)


def _backups(workspace: Workspace) -> Iterator[Check]:
    home = workspace.store.home
    if found := backups.existing(home, workspace.store.now()):
        yield Check(
            "backups", Level.OK, f"{len(found)} in {home.backups}, the last of {when(found[0].stat().st_mtime)}"
        )
    elif not workspace.settings.store_backups:
        yield Check("backups", Level.WARNING, "Daily backups are off.", "skillmem config store.backups 7")


def _errors(home: Home) -> Iterator[Check]:
    """Report recent errors. The errors of an agent's hooks are in that agent's row instead."""
    for part in ("hook", "mcp", "resident", "recap", "cli"):
        record = diagnostics.read(home, part)
        if record.last_error_at and time.time() - record.last_error_at < RECENT_ERROR_SECONDS:
            detail = f"{when(record.last_error_at)}: {record.last_error}"
            yield Check(f"{part} errors", Level.WARNING, detail, f"See {os.fspath(diagnostics.log_path(home))}")


_PARTS: tuple[Callable[[Workspace], Iterator[Check]], ...] = (
    _store,
    _trust,
    _projects,
    _recall,
    _rules,
    check_rule_files,
    _recaps,
    _backfill,
    sync_checks,
    _backups,
)
