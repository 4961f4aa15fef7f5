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
from skillmem.ui.size_limits import take_within_limits

PAGE_SIZE = 50


class InboxTab(StrEnum):
    WAITING = "waiting"
    WEEK = "week"
    UNAPPROVED = "unapproved"


def show(request: RequestContext, arguments: Arguments) -> Json:
    tab, offset = arguments.choice("tab", InboxTab, InboxTab.WAITING), arguments.number("offset", 0)
    with Activity(request.store) as activity:
        uses = activity.counts()
    lists = {InboxTab.WAITING: _in_reach(request, queue.waiting(request.workspace, uses))}
    # Counting the other tabs means checking every signature, which would slow each step through the queue.
    count_all = not lists[InboxTab.WAITING]
    if tab is InboxTab.WEEK or count_all:
        lists[InboxTab.WEEK] = _in_reach(request, queue.recent(request.workspace))
    counts = {name: len(found) for name, found in lists.items()}
    items = lists.get(tab, [])[offset : offset + PAGE_SIZE]
    if tab is InboxTab.UNAPPROVED or count_all:
        unapproved = listing.newest(request, Filters(trust=Trust.UNAPPROVED), offset, PAGE_SIZE)
        counts[InboxTab.UNAPPROVED] = unapproved.total
        if tab is InboxTab.UNAPPROVED:
            items = [Item(Reason.ASKED, memory) for memory in unapproved.memories]
    conflicts = queue.in_conflict(request.workspace)
    shown = take_within_limits(_item(request, item, uses, conflicts) for item in items)
    return {"counts": counts, "page": PAGE_SIZE, "items": shown}


def count(request: RequestContext, arguments: Arguments) -> Json:
    return {"waiting": len(_in_reach(request, queue.waiting(request.workspace, {})))}


def _in_reach(request: RequestContext, items: list[Item]) -> list[Item]:
    def in_reach(item: Item) -> bool:
        parts = (item.memory, item.other, item.held, item.proposal and item.proposal.content)
        return all(request.reaches(part.scope) for part in parts if part)

    return list(filter(in_reach, items))


def _item(request: RequestContext, item: Item, uses: dict[int, int], conflicts: set[int]) -> Json:
    memory, other = item.memory, item.other
    return {
        "key": ":".join(str(part.id) if part else "" for part in (memory, item.proposal, other, item.held)),
        "reason": item.reason,
        "wording": item.reason.wording,
        "injected": uses.get(memory.id, 0) if memory else 0,
        "in_conflict": memory is not None and memory.id in conflicts,
        "memory": memory and previews.memory(request, memory),
        "other": other and previews.memory(request, other),
        "merged": previews.merged(request, other, memory) if memory and other and request.site.owned else None,
        "proposal": memory and item.proposal and previews.proposal(request, item.proposal, memory),
        "held": item.held and previews.held(request, item.held),
    }
