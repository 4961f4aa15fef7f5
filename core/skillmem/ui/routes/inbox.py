"""What waits for the owner, and the unapproved memories that do not."""

from enum import StrEnum

from skillmem.render.json_views import Json
from skillmem.review import queue
from skillmem.review.queue import Item, Reason
from skillmem.store.activity import Activity
from skillmem.ui import listing, previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext
from skillmem.ui.listing import Filters, Trust
from skillmem.ui.size_limits import portion

PAGE = 50


class InboxTab(StrEnum):
    WAITING = "waiting"
    UNAPPROVED = "unapproved"


def show(visit: RequestContext, arguments: Arguments) -> Json:
    tray, offset = arguments.choice("tray", InboxTab, InboxTab.WAITING), arguments.number("offset", 0)
    with Activity(visit.store) as activity:
        uses = activity.counts()
    waiting = _waiting(visit, uses)
    counts, items = {InboxTab.WAITING: len(waiting)}, waiting[offset : offset + PAGE]
    # Counting the unapproved means checking every signature, which would slow each step through the queue.
    if tray is InboxTab.UNAPPROVED or not waiting:
        unapproved = listing.listing(visit, Filters(trust=Trust.UNAPPROVED), offset, PAGE)
        counts[InboxTab.UNAPPROVED] = unapproved.total
        if tray is InboxTab.UNAPPROVED:
            items = [Item(Reason.ASKED, memory) for memory in unapproved.memories]
    return {"counts": counts, "page": PAGE, "items": portion(_item(visit, item, uses) for item in items)}


def count(visit: RequestContext, arguments: Arguments) -> Json:
    return {"waiting": len(_waiting(visit, {}))}


def _waiting(visit: RequestContext, uses: dict[int, int]) -> list[Item]:
    def in_reach(item: Item) -> bool:
        parts = (item.memory, item.other, item.held, item.proposal and item.proposal.content)
        return all(visit.reaches(part.scope) for part in parts if part)

    return list(filter(in_reach, queue.waiting(visit.workspace, uses)))


def _item(visit: RequestContext, item: Item, uses: dict[int, int]) -> Json:
    memory = item.memory
    return {
        "key": ":".join(str(part.id) if part else "" for part in (memory, item.proposal, item.other, item.held)),
        "reason": item.reason,
        "wording": item.reason.wording,
        "injected": uses.get(memory.id, 0) if memory else 0,
        "memory": memory and previews.memory(visit, memory),
        "other": item.other and previews.memory(visit, item.other),
        "proposal": memory and item.proposal and previews.proposal(visit, item.proposal, memory),
        "held": item.held and previews.held(visit, item.held),
    }
