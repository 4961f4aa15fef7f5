"""Memories, proposals and held writes, as the page shows them. Each carries the digest that a decision must name."""

import shlex

from skillmem.firewall.rules import RULES
from skillmem.gateway.server import Server
from skillmem.gateway.store_log import HeldCall
from skillmem.memory import Content, Memory, Provenance
from skillmem.render.copied_text import echoes
from skillmem.render.json_views import Json
from skillmem.review.decisions import held_draft
from skillmem.store.proposals import Proposal
from skillmem.store.quarantine import Held, payload_hash
from skillmem.trust.escaping import visible
from skillmem.trust.frame import DisplayedMemory, safe_slug
from skillmem.ui.context import RequestContext


def row(visit: RequestContext, memory: Memory, text: str | None = None) -> Json:
    """A line of a list. *text* is the part of the body to show, by default its start."""
    card = visit.workspace.card(memory, text)
    return (
        _standing(visit, card)
        | visit.presenter.gist(memory, card.approved, card.text)
        | {
            **link(memory),
            "kind": memory.kind,
            "project": visit.presenter.project(memory.scope),
            "origin": memory.provenance.origin,
            "agent": visit.presenter.agent(memory.provenance.agent),
        }
    )


def link(memory: Memory) -> Json:
    return {"id": memory.id, "slug": safe_slug(memory.slug)}


def memory(visit: RequestContext, shown: Memory) -> Json:
    card = visit.workspace.card(shown)
    return {
        **_standing(visit, card),
        **_editable(visit, shown, approved=card.approved),
        "id": shown.id,
        "version": shown.version,
        "created_at": shown.created_at,
        "provenance": _provenance(visit, shown, shown.provenance),
    }


def proposal(visit: RequestContext, proposed: Proposal, target: Memory) -> Json:
    new = proposed.content
    return {
        "id": proposed.id,
        "digest": (new or target).digest,
        "change": proposed.change,
        "reason": visit.presenter.words(proposed.reason),
        "created_at": proposed.created_at,
        "provenance": _provenance(visit, new, proposed.provenance),
        "content": new and _editable(visit, new),
        "difference": new and visit.presenter.difference(target, new),
    }


def held(visit: RequestContext, entry: Held) -> Json:
    draft, call = held_draft(entry), HeldCall.of(entry)
    summaries = {rule.id: rule.summary for rule in RULES}
    labels = (label.partition(":") for label in entry.findings)
    return {
        "id": entry.id,
        "digest": payload_hash(entry.payload),
        "route": entry.route,
        "created_at": entry.created_at,
        "held_for": [
            {"rule": rule, "severity": severity, "message": summaries.get(rule, "")} for rule, _, severity in labels
        ],
        "provenance": draft and _provenance(visit, draft.content, draft.provenance),
        "content": draft and visit.presenter.content(draft.content),
        "call": None if draft else visit.presenter.foreign(call.text if call else entry.payload),
        "server": visit.presenter.words(_command_line(call.server)) if call and visit.site.owned else "",
    }


def _command_line(server: Server) -> str:
    variables = (f"{name}={value}" for name, value in server.variables.items())
    return f"{shlex.join([*variables, *server.command])}  (in {server.folder})"


def _provenance(visit: RequestContext, content: Content | None, source: Provenance) -> Json:
    """With the sentences of *content* that repeat what its writer had read."""
    repeated, words = echoes(visit.workspace, content, source) if content else [], visit.presenter.words
    return visit.presenter.provenance(source) | {
        "echoes": [{"sentence": words(echo.sentence), "address": words(echo.address)} for echo in repeated]
    }


def _standing(visit: RequestContext, card: DisplayedMemory) -> Json:
    standing = visit.workspace.standing(card.memory)
    return {
        "approved": card.approved,
        "state": card.memory.state,
        "pinned": card.memory.pinned,
        "notes": card.notes,
        "updated_at": card.memory.updated_at,
        "strength": standing.strength,
        "stage": standing.stage,
        "injectable": standing.injectable,
        "helped": standing.helped,
        "failed": standing.failed,
    }


def _editable(visit: RequestContext, content: Content, *, approved: bool = False) -> Json:
    """With `form`, what the owner's editor starts from."""
    shown = visit.presenter.content(content, approved=approved)
    if not visit.site.owned:
        return shown
    lists = {name: list(map(visible, getattr(content, name))) for name in ("tags", "topics", "files")}
    return shown | {"form": {"title": visible(content.title), "body": visible(content.body), **lists}}
