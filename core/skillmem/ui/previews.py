"""Turn memories, proposals and held writes into JSON. Each carries the digest that a decision must name."""

import shlex

from skillmem.firewall.rules import RULES
from skillmem.gateway.server import Server
from skillmem.gateway.store_log import HeldCall
from skillmem.memory import GLOBAL, LIST_FIELDS, RECAP, Content, Memory, Provenance
from skillmem.render.copied_text import copied_sentences
from skillmem.render.json_views import Json
from skillmem.review import decisions
from skillmem.store.proposals import Proposal
from skillmem.store.quarantine import Held, payload_hash
from skillmem.trust.escaping import visible
from skillmem.trust.frame import DisplayedMemory, safe_slug
from skillmem.ui.context import RequestContext

#: Stands for the global scope where a project's id is expected.
EVERY_PROJECT = "global"


def row(request: RequestContext, memory: Memory, text: str | None = None) -> Json:
    """Return a row of a list. *text* is the part of the body to show, by default its start."""
    card = request.workspace.card(memory, text)
    return (
        _standing(request, card)
        | request.presenter.gist(memory, card.approved, card.text)
        | {
            **link(memory),
            "kind": memory.kind,
            "project": request.presenter.project(memory.scope),
            "origin": memory.provenance.origin,
            "agent": request.presenter.agent(memory.provenance.agent),
        }
    )


def link(memory: Memory) -> Json:
    return {"id": memory.id, "slug": safe_slug(memory.slug)}


def memory(request: RequestContext, shown: Memory) -> Json:
    card = request.workspace.card(shown)
    return {
        **_standing(request, card),
        **_editable(request, shown, approved=card.approved),
        "id": shown.id,
        "version": shown.version,
        "scope": EVERY_PROJECT if shown.scope == GLOBAL else shown.scope,
        "approver": request.presenter.words(request.workspace.approver(shown)) if card.approved else "",
        "created_at": shown.created_at,
        "provenance": _provenance(request, shown, shown.provenance),
    }


def proposal(request: RequestContext, proposed: Proposal, target: Memory) -> Json:
    new = proposed.content
    return {
        "id": proposed.id,
        "digest": (new or target).digest,
        "change": proposed.change,
        "reason": request.presenter.words(proposed.reason),
        "created_at": proposed.created_at,
        "provenance": _provenance(request, new, proposed.provenance),
        "content": new and _editable(request, new),
        "difference": new and request.presenter.difference(target, new),
        "can_keep_both": decisions.can_keep_both(proposed),
        "saved_already": decisions.replacement(request.workspace, proposed) is not None,
    }


def merged(request: RequestContext, kept: Memory, other: Memory) -> Json:
    """Return what the editor of a merge starts from."""
    return _form(decisions.merged(kept, other))


def held(request: RequestContext, entry: Held) -> Json:
    draft, call = decisions.held_draft(entry), HeldCall.of(entry)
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
        "provenance": draft and _provenance(request, draft.content, draft.provenance),
        "content": draft and request.presenter.content(draft.content),
        "displaced": [
            {
                **link(old),
                "digest": old.digest,
                "approved": request.workspace.approved(old),
                "difference": request.presenter.difference(old, draft.content),
            }
            for old in decisions.displaced(request.workspace, draft)
            if request.shows(old)
        ]
        if draft
        else [],
        "hosts": list(map(visible, decisions.hosts_to_allow(request.workspace, entry))) if request.site.owned else [],
        "call": None if draft else request.presenter.foreign(call.text if call else entry.payload),
        "server": request.presenter.words(_command_line(call.server)) if call and request.site.owned else "",
    }


def _command_line(server: Server) -> str:
    variables = (f"{name}={value}" for name, value in server.variables.items())
    return f"{shlex.join([*variables, *server.command])}  (in {server.folder})"


def _provenance(request: RequestContext, content: Content | None, source: Provenance) -> Json:
    """Return *source*, with the sentences of *content* that repeat what its writer had read."""
    repeated, words = copied_sentences(request.workspace, content, source) if content else [], request.presenter.words
    return request.presenter.provenance(source) | {
        "echoes": [{"sentence": words(echo.sentence), "address": words(echo.address)} for echo in repeated]
    }


def _standing(request: RequestContext, card: DisplayedMemory) -> Json:
    standing = request.workspace.standing(card.memory)
    return {
        "approved": card.approved,
        "state": card.memory.state,
        "recap": card.memory.provenance.source == RECAP,
        "pinned": card.memory.pinned,
        "notes": card.notes,
        "updated_at": card.memory.updated_at,
        "strength": standing.strength,
        "stage": standing.stage,
        "injectable": standing.injectable,
        "helped": standing.helped,
        "failed": standing.failed,
    }


def _editable(request: RequestContext, content: Content, *, approved: bool = False) -> Json:
    """Return *content* for showing. For the owner, `form` has what the editor starts from."""
    shown = request.presenter.content(content, approved=approved)
    return shown | {"form": _form(content)} if request.site.owned else shown


def _form(content: Content) -> Json:
    lists = {name: list(map(visible, getattr(content, name))) for name in LIST_FIELDS}
    return {"title": visible(content.title), "body": visible(content.body), "kind": content.kind, **lists}
