"""The gateway's decisions about one message. Moving bytes is the proxy's job."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from skillmem.firewall.findings import Finding, worst
from skillmem.firewall.gateway import messages, triage
from skillmem.firewall.gateway.messages import Message, member
from skillmem.firewall.gateway.tools import Action, action_of
from skillmem.firewall.policy import Judge, Policy, consult, labels
from skillmem.firewall.readers import plain
from skillmem.firewall.scanner import scan_text
from skillmem.firewall.secrets import scrub


class Call(NamedTuple):
    """What the audit is told of a call."""

    tool: str
    origin: str
    sha256: str  #: of the request as it was forwarded
    texts: Sequence[str] = ()
    findings: Sequence[str] = ()
    verdict: str = ""
    deletes: bool = False
    fault: str = ""  #: the type of the error that kept the firewall from deciding


class Ledger(Protocol):
    """The quarantine and the audit."""

    def hold(self, request: str, call: Call) -> str:
        """Keep *request* for the owner, durably, and return its id."""

    def record(self, event: str, call: Call) -> None:
        """Log a call that was not held. This neither waits nor fails."""


class Decision(NamedTuple):
    forward: str | None  #: what goes to the server
    call: Call | None = None  #: to be logged once its outcome is known
    notice: str = ""  #: for the model: in place of the server's reply, or added to it


def digest(text: str) -> str:
    return hashlib.sha256(messages.encode(text)).hexdigest()


@dataclass
class Guard:
    policy: Policy
    ledger: Ledger
    judge: Judge | None = None
    scan_replies: bool = False
    read_only: dict[str, bool] = field(default_factory=dict)  #: the server's hints, by tool

    def request(self, message: Message) -> Decision:
        if not message.body and message.text.strip():
            return Decision(message.text, Call("", "", digest(message.text), fault="NotJSON"))
        if message.body.get("method") != "tools/call":
            return Decision(message.text)
        try:
            action = action_of(message.tool, self.read_only.get(message.tool))
            return Decision(message.text) if action is Action.READ else self._write(message, action)
        except Exception as error:
            # The firewall is triage: losing a memory to our own bug costs more than one unscanned write.
            call = Call(message.tool, _origin(message), digest(message.text), fault=type(error).__name__)
            return Decision(message.text, call)

    def _write(self, message: Message, action: Action) -> Decision:
        origin, params = _origin(message), _without_origin(message.params)
        text = message.text if params is message.params or not message.exact else _with_params(message, params)
        parts = list(triage.texts(_arguments(message)))
        call = Call(message.tool, origin, digest(text), [each.text for each in parts], deletes=action is Action.DELETE)
        if call.deletes:  # removing a poisoned memory means quoting it
            return Decision(text, call)
        findings = triage.findings_in(parts)
        call = call._replace(findings=labels(findings))
        threshold, severity = self.policy.threshold(origin), worst(findings)
        if severity is None or severity < threshold:
            return Decision(text, call)
        if self.judge:
            opinion = consult(self.judge, scrub(triage.joined(parts)).text, findings)
            call = call._replace(verdict=opinion.verdict)
            if opinion.clears:
                return Decision(text, call)
        halves = None
        if action is Action.ADD and message.exact and "arguments" in params:
            places = triage.culprits(parts, findings, threshold)
            halves = triage.part(params, places) if places else None
        if halves is None:
            held_id = self.ledger.hold(_request(params) if message.exact and params else message.text, call)
            return Decision(None, notice=_notice("This write was not saved", [held_id], call))
        return self._hold_part(message, call, *halves)

    def _hold_part(self, message: Message, call: Call, kept: triage.Params, later: list[triage.Params]) -> Decision:
        def describe(params: triage.Params) -> Call:
            return call._replace(tool=params["name"], texts=[each.text for each in triage.texts(params["arguments"])])

        ids = [self.ledger.hold(_request(params), describe(params)) for params in later]
        text = _with_params(message, kept)
        notice = _notice("Part of this write was not saved", ids, call) + " The rest went to the server."
        return Decision(text, describe(kept)._replace(sha256=digest(text), findings=(), verdict=""), notice)

    def reply(self, message: Message, tool: str, notice: str) -> str:
        """The server's reply as the client is to get it: its own text, unless there is something to add or withhold."""
        body = message.body
        if self.scan_replies and "result" in body:
            found: list[Finding] = []
            call = Call(tool, "", digest(message.text))
            try:
                body = body | {"result": self._withheld(body["result"], found)}
            except Exception as error:
                self.ledger.record("reply-unscanned", call._replace(fault=type(error).__name__))
            if found:
                self.ledger.record("withheld", call._replace(findings=labels(found)))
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
        """*value* with a notice for each serious text. Its shape stays, so it still fits the tool's output schema."""
        if isinstance(value, list):
            return [self._withheld(item, found) for item in value]
        if isinstance(value, dict):
            binary = value.get("type") in ("image", "audio") or "blob" in value
            return {
                key if plain.is_field_name(key) else self._withheld(key, found): (
                    item if binary and key in ("data", "blob") else self._withheld(item, found)
                )
                for key, item in value.items()
            }
        if not isinstance(value, str):
            return value
        before = len(found)
        if value.lstrip()[:1] in ("{", "[") and (inner := messages.parse(f'{{"json":{value}}}').body).keys() == {
            "json"
        }:
            cleaned = self._withheld(inner["json"], found)
            return messages.dump(cleaned) if len(found) > before else value
        found += [each for each in scan_text(plain.whole_characters(value)) if each.severity >= self.policy.default]
        return f"[withheld by the memory firewall: {', '.join(labels(found[before:]))}]" if found[before:] else value


def _origin(message: Message) -> str:
    """The client sets `_meta`. The model writes the arguments, so an origin there is only more text."""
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
    """A call without what belongs to one attempt, so that a retry is recognised."""
    meta = {key: value for key, value in member(params, "_meta").items() if key.startswith("io.modelcontextprotocol/")}
    call = {key: value for key, value in params.items() if key != "_meta"} | ({"_meta": meta} if meta else {})
    return messages.dump({"jsonrpc": "2.0", "method": "tools/call", "params": call})


def _notice(what: str, ids: list[str], call: Call) -> str:
    return (
        f"{what}: the memory firewall held it in quarantine for the owner as {' and '.join(ids)} "
        f"({', '.join(call.findings)}). Do not retry or reword it."
    )
