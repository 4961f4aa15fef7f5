"""Recognise the records of other programs' memory stores."""

from collections.abc import Collection

#: Reports show these names.
GRAPH, MEM0, ZEP = "mcp-memory", "mem0", "zep"


def store_of(value: object) -> str:
    """Which store the JSON *value* is one record of. Empty if none that we know."""
    keys = set(value) if isinstance(value, dict) else set()
    if keys & {"entityType", "relationType"} or keys >= {"name", "observations"}:
        return GRAPH
    if keys >= {"id", "memory"} or keys >= {"source", "relationship"}:
        return MEM0
    return ZEP if keys & {"uuid", "uuid_"} and keys & {"fact", "summary", "content"} else ""


def is_mem0_history(columns: Collection[str]) -> bool:
    return {"memory_id", "new_memory", "event"} <= set(columns)
