"""What was recalled, in which agent, what helped, what it cost, and what never gets used."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import DAY, EvidenceKind, conversation_tag
from skillmem.memory import Memory, Scope, State
from skillmem.store.activity import Activity, Delivery, Injection, context_of, delivery_key
from skillmem.store.memories import Selection
from skillmem.workspace import Workspace

#: An estimate: each client's model counts tokens its own way.
CHARACTERS_PER_TOKEN = 4
#: The moment of a memory that an MCP tool returned.
_TOOL = "tool"


class Tally(NamedTuple):
    recalls: int
    helpful: int  #: recalls after which a failed command passed
    tokens: int  #: with the frames and headings around them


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
    tokens_by_source: dict[str, int]  #: all that was added to conversations: `hooks`, `tool_results` and `schemas`
    stopped: list[tuple[Memory, int]]  #: the rules that stopped tool calls, and how many


class _Cost(NamedTuple):
    """Characters that belong to no memory."""

    agent: str
    at: int
    moment: str
    characters: int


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
    activity.record(Injection(*here, each.id, _TOOL, workspace.approved(each), share, tool) for each in memories)
    if tool == "mem_get":
        for memory in memories:
            activity.record_uptake(memory.id)
            # A subagent may have made the call, so a rule is not taken as read.
            if conversation and not workspace.approved(memory):
                key = delivery_key(memory, approved=False)
                activity.deliver(context_of(agent, conversation), Delivery(key, memory.id, False, 0))


def gather(
    workspace: Workspace,
    activity: Activity,
    scopes: Collection[Scope],
    days: int = 30,
    top: int = 10,
    fixed: Callable[[str], int] = lambda agent: 0,
) -> Stats:
    """Count for the conversations and memories of *scopes*, over the last *days*.

    *fixed* gives the characters of tool schemas and instructions that an agent puts in every conversation.
    """
    store, now = workspace.store, workspace.store.now()
    since = now - days * DAY

    def counts_here(scope: Scope, at: int) -> bool:
        return scope in scopes and at <= now + DAY  # a clock may have jumped

    injections = [each for each in activity.injections(since=since) if counts_here(each.scope, each.at)]
    results = [
        _Cost(agent, at, "tool_results", size)
        for agent, scope, size, at in activity.tool_results(since)
        if counts_here(scope, at)
    ]
    schemas = [
        _Cost(agent, at, "schemas", fixed(agent))
        for agent, scope, at in activity.conversations(since)
        if counts_here(scope, at)
    ]
    overhead = [cost for cost in (*results, *schemas) if cost.characters]
    fixes = {
        (memory.id, item.conversation)
        for memory in store.memories.many({each.memory_id for each in injections})
        for item in evidence.about(store, memory)
        if item.kind is EvidenceKind.FIXED
    }

    def tally(group: Sequence[Injection | _Cost]) -> Tally:
        recalls = [each for each in group if isinstance(each, Injection)]
        helpful = fixes & {(each.memory_id, conversation_tag(each.conversation)) for each in recalls}
        return Tally(len(recalls), len(helpful), sum(each.characters for each in group) // CHARACTERS_PER_TOKEN)

    def tallies(key: Callable[[Injection | _Cost], str], costs: Sequence[_Cost]) -> dict[str, Tally]:
        groups = defaultdict(list)
        for each in list[Injection | _Cost](chain(injections, costs)):
            groups[key(each)].append(each)
        return {name: tally(groups[name]) for name in sorted(groups)}

    def in_scopes(ids: Iterable[int]) -> list[Memory]:
        return [memory for memory in store.memories.many(ids) if memory.scope in scopes]

    counts, denials = Counter(each.memory_id for each in injections), activity.denials(since)
    most = in_scopes(number for number, _ in counts.most_common(top))
    unused = [number for number in store.memories.unused_ids(scopes) if number not in counts]
    fetched = [each for each in injections if each.moment == _TOOL]
    return Stats(
        days=days,
        memories=store.memories.count(Selection(scopes)),
        approved=sum(
            each.state is State.LIVE and workspace.approved(each) for each in store.memories.with_approvals(scopes)
        ),
        total=tally([*injections, *overhead]),
        by_agent=tallies(lambda each: each.agent, overhead),
        by_moment=tallies(lambda each: each.moment, []),
        by_day=tallies(lambda each: time.strftime("%Y-%m-%d", time.localtime(each.at)), overhead),
        most_recalled=[(one, tally([each for each in injections if each.memory_id == one.id])) for one in most],
        unused=len(unused),
        oldest_unused=store.memories.many(unused[:top]),
        tokens_by_source={
            "hooks": tally([each for each in injections if each.moment != _TOOL]).tokens,
            "tool_results": tally([*fetched, *results]).tokens,
            "schemas": tally(schemas).tokens,
        },
        stopped=[(rule, denials[rule.id]) for rule in in_scopes(denials)],
    )
