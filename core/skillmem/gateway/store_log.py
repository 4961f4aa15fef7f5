"""Keep the gateway's held calls and log in our store, and release a held call."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from skillmem.errors import Refused, UserError
from skillmem.firewall.policy import Judge, Policy
from skillmem.gateway import messages, release
from skillmem.gateway.guard import GatewayCall, Guard
from skillmem.gateway.messages import Message
from skillmem.gateway.proxy import Proxy
from skillmem.gateway.server import Running, Server
from skillmem.home import Home
from skillmem.memory import Scope
from skillmem.review.audit import text_hash
from skillmem.settings import Settings
from skillmem.store import Store
from skillmem.store.journal import JournalEvent
from skillmem.store.quarantine import Held, HeldStatus, Route
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace

#: Journalled before a held write is sent, so that no crash or second terminal can send it again.
RELEASING = JournalEvent.RELEASING
#: Seconds for which log entries gather, so that a burst of writes shares one flush to disk.
_BATCH_SECONDS = 0.05
#: Log entries that are kept in memory while the store cannot be written.
MAX_WAITING_ENTRIES = 10_000


class HeldCall(NamedTuple):
    """A gateway's entry in the quarantine."""

    request: str
    server: Server

    def encode(self) -> str:
        return json.dumps({"request": self.request, "server": self.server._asdict()})

    @classmethod
    def of(cls, held: Held) -> HeldCall | None:
        """Decode a gateway's entry. None for the store's own entries, and for one that cannot be read."""
        try:
            parts = json.loads(held.payload)
            return cls(str(parts["request"]), Server(**parts["server"])) if held.route is Route.GATEWAY else None
        except (ValueError, KeyError, TypeError, RecursionError):
            return None

    @property
    def text(self) -> str:
        """The call, laid out for reading."""
        message = messages.parse(self.request)
        if not (message.exact and message.params):
            return self.request
        arguments = {key: value for key, value in message.params.items() if key not in ("name", "_meta")}
        shown = arguments["arguments"] if arguments.keys() == {"arguments"} else arguments
        return f"{message.tool} {json.dumps(shown, indent=2, ensure_ascii=False)}"


class StoreLog:
    """A `GatewayLog` in the store. Its threads share one connection, in turn."""

    def __init__(self, home: Home, scope: Scope, server: Server, complain: Callable[[str], None]) -> None:
        self._home, self._scope, self._server, self._complain = home, scope, server, complain
        self._store = Store.open(home, create=True)
        self._lock = threading.Lock()
        self._waiting: list[tuple[str, GatewayCall]] = []
        self._work, self._closing = threading.Event(), threading.Event()
        self._writer = threading.Thread(target=self._keep_log, daemon=True)
        self._writer.start()

    def hold(self, request: str, call: GatewayCall) -> str:
        payload = HeldCall(request, self._server).encode()
        with self._transaction() as store:
            held = store.quarantine.hold(
                Route.GATEWAY, self._scope, call.origin, payload, call.findings, **self._details(call)
            )
        return held.id

    def record(self, event: str, call: GatewayCall) -> None:
        if call.fault:
            self._complain(f"A message went through unscanned ({call.fault}).")
        if len(self._waiting) < MAX_WAITING_ENTRIES:
            self._waiting.append((event, call))
        else:
            self._complain(f"A write was not logged: {MAX_WAITING_ENTRIES:,} entries already wait for the store.")
        self._work.set()

    def releasing(self, held_id: str) -> str | None:
        """The held request, if the owner is releasing it right now. It is handed over once."""
        with self._transaction() as store:
            if _last_event(store, held_id) != RELEASING:
                return None
            held = store.quarantine.take(held_id)
            call = HeldCall.of(held)
            if call is None or call.server != self._server:
                return None
            store.journal.append(JournalEvent.DELIVERED, held.id, held.sha256, held.origin, route=held.route)
        return call.request

    def flush(self) -> None:
        try:
            if self._waiting:
                with self._transaction():
                    pass
        except Exception as error:  # the entries are kept for the next try; no write waits on its log
            self._complain(f"Writes are not being logged: {error}")

    def close(self) -> None:
        self._closing.set()
        self._work.set()
        self._writer.join()
        self.flush()
        with self._lock:
            self._store.close()

    def _keep_log(self) -> None:
        while self._work.wait() and not self._closing.wait(_BATCH_SECONDS):
            self._work.clear()
            self.flush()
            if self._closing.is_set():  # its wake-up may be the one that was just cleared
                return

    @contextmanager
    def _transaction(self) -> Iterator[Store]:
        """Open a transaction, and write the queued entries first so that the journal stays in order."""
        with self._lock:
            if self._store.outdated():  # restored or repaired while we ran
                stale, self._store = self._store, Store.open(self._home, create=True)
                stale.close()
            entries = list(self._waiting)
            with self._store.transaction():
                for event, call in entries:
                    details = {"route": Route.GATEWAY, "findings": call.findings, **self._details(call)}
                    self._store.journal.append(event, "", call.sha256, call.origin, **details)
                yield self._store
            del self._waiting[: len(entries)]

    def _details(self, call: GatewayCall) -> dict[str, object]:
        return {
            "project": self._scope,
            "tool": call.tool if re.fullmatch(r"[\w.:/-]{0,128}", call.tool) else "invalid-name",
            "texts": sorted(set(map(text_hash, call.texts))),
            "judge": call.verdict,
            "deletes": call.deletes,
            "firewall_fault": call.fault,
        }


@contextmanager
def gateway(
    home: Home,
    server: Server,
    env: Mapping[str, str],
    client: tuple[IO[bytes], IO[bytes]],
    *,
    policy: Policy,
    judge: Judge | None,
    scan_replies: bool,
    complain: Callable[[str], None],
) -> Iterator[Proxy]:
    """Start *server*, and give a proxy to run between it and *client*. The log is complete on leaving."""
    # Pausing our memory, or making it read-only, must not take down another server's firewall.
    with Workspace(Store.open(home, create=True), Settings(), Path(server.folder), for_agent=True) as workspace:
        scope = workspace.own_scope()
    log = StoreLog(home, scope, server, complain)
    try:
        proxy = Proxy(Guard(policy, log, judge, scan_replies), Running(server, env), *client)

        def deliver(held_id: str) -> str | None:
            request = log.releasing(held_id)
            return request and proxy.release(request, release.WRITE_TIMEOUT_SECONDS)

        with release.listening(_mailboxes(home), server, deliver):
            yield proxy
    finally:
        log.close()


def in_reach(workspace: Workspace, held_id: str) -> Held:
    """The entry, unless it belongs to a project that this caller may not see."""
    held = workspace.store.quarantine.get(held_id if held_id.isascii() else "")
    if workspace.for_agent and held.scope not in workspace.scopes():
        return workspace.store.quarantine.get("")  # the same answer as for an id that does not exist
    return held


class ReleaseResult(NamedTuple):
    outcome: str  #: accepted; refused, which leaves it held; or unanswered
    reply: str  #: the server's words, which are not trusted


def destination(held: Held, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Server:
    """The server that *held* was meant for, unless *command* names another way to start it."""
    call = HeldCall.of(held)
    if call is None:
        raise Refused(f"{held.id} is not a write that the gateway held.")
    return Server.of(command, folder, env) if command and list(command) != call.server.command else call.server


def release_call(
    workspace: Workspace, held_id: str, server: Server, env: Mapping[str, str], owner: Owner
) -> ReleaseResult:
    """Send a held call to *server*, once and unchanged, and record the result."""
    workspace.require_writable()
    store = workspace.store
    with store.transaction():
        held = store.quarantine.take(held_id)
        call = HeldCall.of(held)
        if call is None:
            raise Refused(f"{held.id} is not a write that the gateway held.")
        if _last_event(store, held.id) in (RELEASING, JournalEvent.DELIVERED):
            raise Refused(f"A release of {held.id} is under way or was cut short. Look in its server, then drop it.")
        store.journal.append(RELEASING, held.id, held.sha256, held.origin, route=held.route)

    def still_held() -> None:
        store.journal.append(JournalEvent.RELEASE_FAILED, held.id, held.sha256, held.origin, route=held.route)

    try:
        mailbox = release.connect(_mailboxes(store.home), server) if server == call.server else None
        reply = release.through_gateway(mailbox, held.id) if mailbox else release.directly(server, env, call.request)
    except UserError:  # nothing was sent
        with store.transaction():
            still_held()
        raise
    result = _release_result(reply)
    with store.transaction():
        if mailbox and _last_event(store, held.id) == RELEASING:
            result = ReleaseResult("refused", "The gateway ended before it took the write.")
        if result.outcome == "refused":
            still_held()
        else:  # without an answer it may have been stored, so it is never sent again
            store.quarantine.settle(held, HeldStatus.RELEASED, outcome=result.outcome)
    return result


def _release_result(reply: Message | None) -> ReleaseResult:
    if reply is None:
        return ReleaseResult("unanswered", "")
    content = messages.member(reply.body, "result").get("content")
    blocks = content if isinstance(content, list) else []
    words = "\n".join(str(block.get("text", "")) for block in blocks if isinstance(block, dict))
    # The MCP memory server lists what it added, and an entity that exists is passed over without an error.
    accepted = messages.succeeded(reply) and words.strip() != "[]"
    return ReleaseResult(
        "accepted" if accepted else "refused", words or str(messages.member(reply.body, "error") or "")
    )


def _last_event(store: Store, held_id: str) -> str:
    """Return the last journal event of a held call, ignoring retries, which are held under the same id."""
    events = [entry.event for entry in store.journal.entries(subject=held_id) if entry.event != HeldStatus.HELD]
    return events[-1] if events else ""


def _mailboxes(home: Home) -> Path:
    return home.state / "gateways"
