"""The resident: the one MCP server that holds the model and answers hooks. When it ends, another takes over."""

from skillmem.resident.client import hook_answer, ranker
from skillmem.resident.server import Resident

__all__ = ["Resident", "hook_answer", "ranker"]
