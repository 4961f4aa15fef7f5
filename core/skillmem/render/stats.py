"""What was recalled, in which agent, what helped, what it cost, and what never gets used."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from skillmem.lifecycle.evidence import DAY, conversation_tag
from skillmem.memory import RECAP, Memory, Scope
from skillmem.store.activity import Activity, Delivery, Injection, context_of, delivery_key
from skillmem.store.memories import Selection
from skillmem.workspace import Workspace

#: An estimate: each client's model counts tokens its own way.
CHARACTERS_PER_TOKEN = 4


class Tally(NamedTuple):
    recalls: int
    helpful: int  #: recalls after which a failed command passed
    tokens: int


class Stats(NamedTuple):
    days: int
    memories: int
    approved: int
    total: Tally
    by_agent: dict[str, Tally]
    by_moment: dict[str, Tally]
    by_day: dict[str, Tally]  #: by local date, oldest first; only days with a recall
    most_recalled: list[tuple[Memory, Tally]]
    unused: int  #: neither injected in the period, nor ever used or found helpful
    oldest_unused: list[Memory]


def record_tool_result(
    workspace: Workspace,
    activity: Activity,
    agent: str,
    conversation: str,
    tool: str,
    memories: Sequence[Memory],
    characters: int,
) -> None:
    """Record a result of *characters* that holds the text of *memories*. `mem_get` takes up a pointer."""
    scope = workspace.project.id if workspace.project else ""
    if not memories:
        activity.record_tool_result(agent, scope, characters)
        return
    here, share = (workspace.store.now(), agent, conversation, scope), -(-characters // len(memories))
    activity.record(Injection(*here, each.id, "tool", workspace.approved(each), share, tool) for each in memories)
    if tool == "mem_get":
        for memory in memories:
            activity.record_uptake(memory.id)
            # A subagent may have made the call, so a rule is not taken as read.
            if conversation and not workspace.approved(memory):
                key = delivery_key(memory, approved=False)
                activity.deliver(context_of(agent, conversation), Delivery(key, memory.id, False, 0))


def gather(workspace: Workspace, activity: Activity, scopes: Collection[Scope], days: int = 30, top: int = 10) -> Stats:
    """For the conversations and memories of *scopes*, over the last *days*."""
    store = workspace.store
    now = store.now()
    recent = activity.injections(since=now - days * DAY)
    injections = [each for each in recent if each.scope in scopes and each.at <= now + DAY]  # a clock may have jumped
    fixes = set(store.db.execute("SELECT memory_id, conversation FROM evidence WHERE kind = 'fixed'"))

    def tally(group: list[Injection]) -> Tally:
        helpful = fixes & {(each.memory_id, conversation_tag(each.conversation)) for each in group}
        return Tally(len(group), len(helpful), sum(each.characters for each in group) // CHARACTERS_PER_TOKEN)

    def tallies(key: Callable[[Injection], str]) -> dict[str, Tally]:
        groups = defaultdict(list)
        for injection in injections:
            groups[key(injection)].append(injection)
        return {name: tally(groups[name]) for name in sorted(groups)}

    counts = Counter(each.memory_id for each in injections)
    most = [
        each for each in store.memories.many(number for number, _ in counts.most_common(top)) if each.scope in scopes
    ]
    condition, bindings = Selection(scopes).where()
    idle = f"""SELECT id FROM memories WHERE {condition} AND id NOT IN (SELECT memory_id FROM evidence)
               AND id NOT IN (SELECT id FROM memories WHERE source = ?) ORDER BY updated_at"""
    unused = [number for (number,) in store.db.execute(idle, [*bindings, RECAP]) if number not in counts]
    claimed = list(store.memories.where(f"id IN (SELECT memory_id FROM approvals) AND {condition}", bindings))
    return Stats(
        days=days,
        memories=store.memories.count(Selection(scopes)),
        approved=sum(map(workspace.approved, claimed)),
        total=tally(injections),
        by_agent=tallies(lambda each: each.agent),
        by_moment=tallies(lambda each: each.moment),
        by_day=tallies(lambda each: time.strftime("%Y-%m-%d", time.localtime(each.at))),
        most_recalled=[(one, tally([each for each in injections if each.memory_id == one.id])) for one in most],
        unused=len(unused),
        oldest_unused=store.memories.many(unused[:top]),
    )
