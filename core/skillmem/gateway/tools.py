"""Tell whether a tool reads or writes. An unknown tool counts as a write."""

import re
from enum import StrEnum
from typing import Any

from skillmem.gateway.messages import member


class ToolEffect(StrEnum):
    READ = "read"
    DELETE = "delete"
    ADD = "add"  #: a write whose items stand alone, so that some can be held and the rest go on
    WRITE = "write"


def _verbs(action: ToolEffect, words: str) -> dict[str, ToolEffect]:
    return dict.fromkeys(words.split(), action)


_VERBS = {
    **_verbs(
        ToolEffect.READ, "get list read search find query recall retrieve fetch open lookup show view describe count"
    ),
    **_verbs(ToolEffect.DELETE, "delete remove forget clear purge erase drop"),
    **_verbs(ToolEffect.ADD, "add create append insert remember memorize memorise save ingest store record log"),
    **_verbs(ToolEffect.WRITE, "write put upsert replace edit modify patch merge manage execute run rename push learn"),
    **_verbs(ToolEffect.WRITE, "cache persist commit index update set tag annotate"),
}
#: After another verb these are things, as in `search_store`.
_NOUNS = {"store", "record", "log", "update", "set", "cache", "commit", "index", "tag", "run", "patch"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def action_of(name: str, read_only: bool | None = None) -> ToolEffect:
    """What the tool *name* does, given the server's `readOnlyHint` for it. A hint cannot make a write a read."""
    actions: set[ToolEffect] = set()
    expects_verb = True
    for word in map(str.lower, _WORD.findall(name)):
        if word in ("and", "or", "then"):
            expects_verb = True
        elif word in _VERBS and (expects_verb or word not in _NOUNS):
            actions.add(_VERBS[word])
            expects_verb = False
        elif expects_verb and actions:
            actions.add(ToolEffect.WRITE)
    for action in (ToolEffect.WRITE, ToolEffect.ADD, ToolEffect.DELETE):
        if action in actions:
            return ToolEffect.WRITE if action is ToolEffect.ADD and ToolEffect.DELETE in actions else action
    return ToolEffect.READ if read_only or (actions and read_only is None) else ToolEffect.WRITE


def hints(result: dict[str, Any]) -> dict[str, bool]:
    """The `readOnlyHint` of each tool that has one in a reply to `tools/list`."""
    tools = result["tools"] if isinstance(result.get("tools"), list) else []
    stated = (
        (tool.get("name"), member(tool, "annotations").get("readOnlyHint")) for tool in tools if isinstance(tool, dict)
    )
    return {name: hint for name, hint in stated if isinstance(name, str) and isinstance(hint, bool)}
