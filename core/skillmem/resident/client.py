"""Requests to the resident from the command line and from other MCP servers."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from skillmem.agents.contract import Payload
from skillmem.home import Home
from skillmem.hooks import launcher
from skillmem.hooks.handler import HookResult
from skillmem.install import shim
from skillmem.recall.engine import Recaller
from skillmem.recall.search import Query, Ranker, Ranking, rank
from skillmem.resident.election import Election
from skillmem.workspace import Workspace

#: Longer than a hook's: waiting for a resident that is loading its model is quicker than loading another.
SEARCH_GREETING_TIMEOUT_SECONDS, SEARCH_REPLY_TIMEOUT_SECONDS = 2, 10
#: How often to check, during that wait, whether it has been suspended.
RECHECK_SECONDS = 0.05


def hook_answer(
    home: Home, env: Mapping[str, str], agent: str, payload: Payload, cwd: Path | None
) -> HookResult | None:
    """Get the answer that the launcher would get from the resident."""
    fields = [b"hook", agent.encode(), os.fsencode(cwd or home.user), json.dumps(payload).encode()]
    reply = ask(home, env, fields, launcher.GREETING_TIMEOUT_SECONDS, launcher.REPLY_TIMEOUT_SECONDS)
    return HookResult.decode(reply) if reply else None


def ranker(workspace: Workspace, env: Mapping[str, str]) -> Ranker:
    """Rank by the resident if one is running, so that this process loads no model."""
    home = workspace.store.home

    def ranked(query: Query) -> Ranking:
        if reply := _ask_to_search(home, env, query):
            ranking = Ranking(*json.loads(reply))
            return ranking._replace(scores=[(memory_id, score) for memory_id, score in ranking.scores])
        with closing(Recaller(workspace.store, home, workspace.settings.recall_semantic)) as recaller:
            return rank(recaller, query)

    return ranked


def _ask_to_search(home: Home, env: Mapping[str, str], query: Query) -> bytes:
    """Wait for a resident that is busy, and never for one that is suspended."""
    election, fields = Election(shim.socket_path(home)), [b"search", b"", b"", json.dumps(query).encode()]
    deadline = time.monotonic() + SEARCH_GREETING_TIMEOUT_SECONDS
    while (began := time.monotonic()) < deadline and not election.winner_is_suspended():
        reply = ask(home, env, fields, RECHECK_SECONDS, SEARCH_REPLY_TIMEOUT_SECONDS)
        if reply or time.monotonic() - began < RECHECK_SECONDS / 2:  # a quick refusal: there is none, or it declines
            return reply
    return b""


def ask(
    home: Home, env: Mapping[str, str], fields: list[bytes], greeting_timeout: float, reply_timeout: float
) -> bytes:
    environ = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
    return launcher.ask(str(shim.socket_path(home)), fields, environ, greeting_timeout, reply_timeout)
