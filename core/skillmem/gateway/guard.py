"""Decide what happens to each message. `proxy` moves the bytes."""

import hashlib
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from skillmem.firewall.findings import Finding, worst
from skillmem.firewall.policy import Judge, Policy, consult, labels
from skillmem.firewall.rules.disguises import NOT_CHECKED
from skillmem.firewall.scanner import scan_text
from skillmem.firewall.secrets import scrub
from skillmem.formats import json_text
from skillmem.gateway import messages, triage
from skillmem.gateway.messages import Message, member
from skillmem.gateway.tools import ToolEffect, action_of

#: A client that is stuck in a loop must not fill the disk through the quarantine.
HOLDS_A_MINUTE = 600


class GatewayCall(NamedTuple):
    """The facts about a call that are logged."""

    tool: str
    origin: str
    sha256: str  #: of the request as it was forwarded
    texts: Sequence[str] = ()
    findings: Sequence[str] = ()
    verdict: str = ""
    deletes: bool = False
    fault: str = ""  #: the type of the error that kept the firewall from deciding


class GatewayLog(Protocol):
    """Where held calls and the log are kept."""

    def hold(self, request: str, call: GatewayCall) -> str:
        """Keep *request* for the owner, durably, and return its id."""

    def record(self, event: str, call: GatewayCall) -> None:
        """Log a call that was not held. This neither waits nor fails."""


class GatewayDecision(NamedTuple):
    forward: str | None  #: what goes to the server
    call: GatewayCall | None = None  #: to be logged once its outcome is known
    notice: str = ""  #: for the model: in place of the server's reply, or added to it


class _RateLimited(Exception):
    pass


def digest(text: str) -> str:
    return hashlib.sha256(messages.encode(text)).hexdigest()


@dataclass
class Guard:
    """Decides what happens to each request and reply, and logs it."""

    policy: Policy
    log: GatewayLog
    judge: Judge | None = None
    scan_replies: bool = False
    read_only: dict[str, bool] = field(default_factory=dict)  #: the server's hints, by tool
    clock: Callable[[], float] = time.monotonic
    _held_at: deque[float] = field(default_factory=lambda: deque(maxlen=HOLDS_A_MINUTE))

    def request(self, message: Message) -> GatewayDecision:
        if not message.body and message.text.strip():
            return GatewayDecision(message.text, GatewayCall("", "", digest(message.text), fault="NotJSON"))
        if message.body.get("method") != "tools/call":
            return GatewayDecision(message.text)
        try:
            action = action_of(message.tool, self.read_only.get(message.tool))
            return GatewayDecision(message.text) if action is ToolEffect.READ else self._write(message, action)
        except Exception as error:
            # Fail open: losing a memory to our own bug costs more than one unscanned write.
            call = GatewayCall(message.tool, _origin(message), digest(message.text), fault=type(error).__name__)
            return GatewayDecision(message.text, call)

    def _write(self, message: Message, action: ToolEffect) -> GatewayDecision:
        origin, params = _origin(message), _without_origin(message.params)
        text = message.text if params is message.params or not message.exact else _with_params(message, params)
        parts = list(triage.texts(_arguments(message)))
        call = GatewayCall(
            message.tool, origin, digest(text), [each.text for each in parts], deletes=action is ToolEffect.DELETE
        )
        if call.deletes:  # removing a poisoned memory means quoting it
            return GatewayDecision(text, call)
        findings = triage.findings_in(parts)
        call = call._replace(findings=labels(findings))
        threshold, severity = self.policy.threshold(origin), worst(findings)
        flagged = severity is not None and severity >= threshold
        if not flagged and not (self.judge and any(each.rule == NOT_CHECKED.id for each in findings)):
            return GatewayDecision(text, call)
        if self.judge:
            opinion = consult(self.judge, scrub(triage.joined(parts)).text, findings)
            call = call._replace(verdict=opinion.verdict)
            if opinion.clears or not (flagged or opinion.verdict == "malicious"):
                return GatewayDecision(text, call)
        try:
            if flagged and action is ToolEffect.ADD and message.exact and isinstance(params.get("arguments"), dict):
                places = triage.culprits(parts, findings, threshold)
                if places and (halves := triage.part(params, places)):
                    return self._hold_part(message, call, *halves)
            held_id = self._hold(_request(params) if message.exact and params else message.text, call)
        except Exception as error:
            # The write is known to be suspect, so a full disk or a locked store must not let it through.
            self.log.record("blocked", call)
            why = str(error) if isinstance(error, _RateLimited) else f"the quarantine failed: {type(error).__name__}"
            return GatewayDecision(None, notice=_blocked(call, why))
        return GatewayDecision(None, notice=_notice("This write was not saved", [held_id], call))

    def _hold(self, request: str, call: GatewayCall) -> str:
        now = self.clock()
        if len(self._held_at) == HOLDS_A_MINUTE and now - self._held_at[0] < 60:
            raise _RateLimited(f"{HOLDS_A_MINUTE} writes were held in the last minute")
        self._held_at.append(now)
        return self.log.hold(request, call)

    def _hold_part(
        self, message: Message, call: GatewayCall, kept: triage.Params, later: list[triage.Params]
    ) -> GatewayDecision:
        def describe(params: triage.Params) -> GatewayCall:
            return call._replace(tool=params["name"], texts=[each.text for each in triage.texts(params["arguments"])])

        ids = [self._hold(_request(params), describe(params)) for params in later]
        text = _with_params(message, kept)
        notice = _notice("Part of this write was not saved", ids, call) + " The rest went to the server."
        return GatewayDecision(text, describe(kept)._replace(sha256=digest(text), findings=(), verdict=""), notice)

    def reply(self, message: Message, tool: str, notice: str) -> str:
        """Return the server's reply for the client, with *notice* added and flagged text withheld."""
        body = message.body
        if self.scan_replies and "result" in body:
            found: list[Finding] = []
            call = GatewayCall(tool, "", digest(message.text))
            try:
                body = body | {"result": self._withheld(body["result"], found)}
            except Exception as error:
                self.log.record("reply-unscanned", call._replace(fault=type(error).__name__))
            if found:
                self.log.record("withheld", call._replace(findings=labels(found)))
            else:
                body = message.body
        result, failure = member(body, "result"), member(body, "error")
        if notice and failure:
            body = body | {"error": failure | {"message": f"{failure.get('message')} {notice}"}}
        elif notice and result.get("resultType") != "input_required":
            content = result["content"] if isinstance(result.get("content"), list) else []
            body = body | {
                "result": result | {"content": [{"type": "text", "text": notice}, *content], "isError": True}
            }
        return message.text if body is message.body else messages.dump(body)

    def _withheld(self, value: Any, found: list[Finding]) -> Any:
        """Replace each seriously flagged text in *value* by a notice. Its shape stays, to fit the output schema."""
        if isinstance(value, list):
            return [self._withheld(item, found) for item in value]
        if isinstance(value, dict):
            binary = value.get("type") in ("image", "audio") or "blob" in value
            return {
                key if json_text.is_field_name(key) else self._withheld(key, found): (
                    item if binary and key in ("data", "blob") else self._withheld(item, found)
                )
                for key, item in value.items()
            }
        if not isinstance(value, str):
            return value
        before = len(found)
        # `parse` takes only objects, and bounds their depth.
        inner = messages.parse(f'{{"json":{value}}}').body if value.lstrip()[:1] in ("{", "[") else {}
        if inner.keys() == {"json"}:
            cleaned = self._withheld(inner["json"], found)
            return messages.dump(cleaned) if len(found) > before else value
        found += [each for each in scan_text(json_text.whole_characters(value)) if each.severity >= self.policy.default]
        return f"[withheld by the memory firewall: {', '.join(labels(found[before:]))}]" if found[before:] else value


def _origin(message: Message) -> str:
    """Read a call's origin from `_meta`, which the client sets. One in the arguments is the model's claim."""
    origin = member(member(message.params, "_meta"), "memwall").get("origin")
    return origin.lower() if isinstance(origin, str) and re.fullmatch(r"[\w.:-]{1,40}", origin) else ""


def _arguments(message: Message) -> object:
    if message.exact and "arguments" in message.params:
        return message.params["arguments"]
    # We cannot tell where a server will look in a malformed call, so all of it counts.
    return [value for key, value in message.body.items() if key not in ("jsonrpc", "id", "method")]


def _without_origin(params: triage.Params) -> triage.Params:
    meta = member(params, "_meta")
    if "memwall" not in meta:
        return params
    rest = {name: value for name, value in meta.items() if name != "memwall"}
    return {name: rest if name == "_meta" else value for name, value in params.items() if rest or name != "_meta"}


def _with_params(message: Message, params: triage.Params) -> str:
    return messages.dump(message.body | {"params": params})


def _request(params: triage.Params) -> str:
    """Strip what differs between attempts from a call, so that a retry is recognised."""
    meta = {key: value for key, value in member(params, "_meta").items() if key.startswith("io.modelcontextprotocol/")}
    call = {key: value for key, value in params.items() if key != "_meta"} | ({"_meta": meta} if meta else {})
    return messages.dump({"jsonrpc": "2.0", "method": "tools/call", "params": call})


def _blocked(call: GatewayCall, why: str) -> str:
    return (
        f"This write was not saved: the memory firewall flagged it ({', '.join(call.findings)}) and could not keep it "
        f"for the owner ({why}). Do not retry or reword it; tell the user."
    )


def _notice(what: str, ids: list[str], call: GatewayCall) -> str:
    return (
        f"{what}: the memory firewall held it in quarantine for the owner as {' and '.join(ids)} "
        f"({', '.join(call.findings)}). Do not retry or reword it."
    )
