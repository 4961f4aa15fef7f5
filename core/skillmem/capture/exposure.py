"""Record what a conversation takes in, and put that on what it writes."""

import re
from collections.abc import Iterable
from dataclasses import replace

from skillmem.agents.events import Tool
from skillmem.agents.tools import SERVER
from skillmem.capture.addresses import is_ours, taken_in
from skillmem.memory import Memory, Provenance, State
from skillmem.render.copied_text import LINK, sources
from skillmem.store.activity import Activity
from skillmem.store.exposure import Exposures, Reading
from skillmem.text import replace_surrogates
from skillmem.workspace import Workspace

#: Each recap is given to the next conversation, so without an end one page would mark a project for ever.
MAX_MEMORY_CHAIN = 3
#: Seconds for which a conversation that has not ended may be the writer of a text that names none.
ACTIVE_SECONDS = 4 * 3600
#: Seconds that a command in an agent's shell may take to reach its write.
SHELL_WRITE_SECONDS = 600


def note_tool(workspace: Workspace, exposures: Exposures, conversation: str, tool: Tool, at: int) -> None:
    """Record what the finished call *tool* brought into *conversation*."""
    for index, address in reversed(list(enumerate(taken_in(tool)))):
        exposures.record(Reading(conversation, address, at), "" if index else tool.output)
    if is_ours(tool) or SERVER in tool.command:
        shown = _memories_in(workspace, tool)
        for memory in shown:
            exposures.note_lookup(memory.id, conversation, at)
        note_memories(workspace, exposures, conversation, shown, at)


def note_memories(
    workspace: Workspace, exposures: Exposures, conversation: str, given: Iterable[Memory], at: int
) -> None:
    """Record the *given* memories as exposure, where they were themselves exposed and are not approved."""
    for memory in given:
        origin = memory.provenance
        exposed = origin.source.startswith("pack:") or any(sources(workspace, memory, origin, MAX_MEMORY_CHAIN - 1))
        if exposed and origin.conversation != conversation and not workspace.approved(memory):
            exposures.record(Reading(conversation, LINK + memory.slug, at))


def exposure_of(exposures: Exposures, conversation: str) -> tuple[str, ...] | None:
    """Return what *conversation* has read. None if we know of nothing, and could have missed something."""
    known = exposures.conversation(conversation)
    return _ordered(exposures.addresses([conversation])) or (() if known and known.watched else None)


def attribute(workspace: Workspace, activity: Activity, provenance: Provenance) -> Provenance:
    """Return *provenance* with what its conversation had read.

    A write that names no conversation is tied to the one whose shell is running a skillmem command here. Failing that
    it carries what every conversation in this working tree has read, and is never said to have read nothing.
    """
    exposures, conversation = Exposures(activity), provenance.conversation
    if not conversation:
        now, root = workspace.store.now(), root_of(workspace)
        here = exposures.active(root, now - ACTIVE_SECONDS)
        running = [
            each
            for each in here
            if each.in_shell_at >= now - SHELL_WRITE_SECONDS and provenance.agent in ("", each.agent)
        ]
        if len(running) != 1:
            read = exposures.addresses(each.conversation for each in here)
            return replace(provenance, exposure=_ordered(read) or None)
        conversation = running[0].conversation
    return replace(provenance, conversation=conversation, exposure=exposure_of(exposures, conversation))


def root_of(workspace: Workspace) -> str:
    return storable(workspace.place.root if workspace.place else "")


def storable(path: object) -> str:
    return replace_surrogates(str(path))


def _ordered(addresses: list[str]) -> tuple[str, ...]:
    """Sort direct sources before memories, because the frame names only the first."""
    return tuple(sorted(addresses, key=lambda address: address.startswith(LINK)))


def _memories_in(workspace: Workspace, tool: Tool) -> list[Memory]:
    """Return the memories whose text one of our tools or commands has shown."""
    if tool.name.endswith(("mem_write", "mem_learn", "mem_reinforce", "mem_pin")):
        return []
    named = re.findall(r'- \[([\w.-]+)\]|"slug\\?": ?\\?"([\w.-]+)', tool.output[:500_000])
    slugs = dict.fromkeys(listed or field for listed, field in named)
    found = (workspace.store.memories.find(scope, slug) for slug in list(slugs)[:200] for scope in workspace.scopes())
    return [memory for memory in found if memory and memory.state is not State.HELD]
