"""Codex runs a hook only once the user has approved it. We look at that approval, and never give it."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skillmem.agents import programs
from skillmem.agents.config.document import ConfigDocument
from skillmem.agents.config.toml_document import TomlDocument
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.folders import program
from skillmem.agents.installation import OUR_HOOK, Approval, Site
from skillmem.agents.payloads import items, table, text

HOW_TO_TRUST = 'Start `codex` and trust our hooks under "Hooks need review". Until then Codex recalls nothing unasked.'
BOM_WARNING = "Codex ignores {} because it starts with a byte-order mark. Save it as UTF-8 without one."
_STATE = ("hooks", "state")
_TIMEOUT_SECONDS = 20


def status(site: Site, file: Path, hooks: ConfigDocument, config: ConfigDocument) -> Approval:
    """Return whether our hooks are approved. Only Codex knows for certain; if it does not answer, read its settings."""
    if config.get(("features", "hooks")) is False:
        return Approval(False, "Remove `hooks = false` from [features] in Codex's config.toml.")
    if has_bom(file):
        return Approval(False, BOM_WARNING.format(file))
    codex = program("codex", site.env)
    ours = [hook for hook in (listed(codex, site.user, site.env) if codex else []) if _is_ours(hook)]
    trusted = all(hook.get("trustStatus") == "trusted" and hook.get("enabled", True) for hook in ours)
    given = trusted if ours else recorded(file, hooks, config)
    return Approval(given, "" if given else HOW_TO_TRUST, pending=not given)


def recorded(file: Path, hooks: ConfigDocument, config: ConfigDocument) -> bool:
    """Whether each hook of ours has an approval in Codex's settings, current or not."""
    for name in _names(file):
        states = [table(config.get(_STATE), key) for key, moved_to in _keys(name, hooks) if moved_to is None]
        if states and all(state.get("trusted_hash") and state.get("enabled", True) for state in states):
            return True
    return False


def matchers(hooks: ConfigDocument) -> dict[str, str]:
    """The matcher of our hook for each event, as it is in the file."""
    return {
        event: text(group, "matcher")
        for event in table(hooks.data, "hooks")
        for group in items(hooks.data["hooks"], event)
        if any(map(_is_ours, items(group, "hooks")))
    }


def has_bom(file: Path) -> bool:
    """Whether *file* starts with a byte-order mark."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return opened.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
    return False


def listed(codex: str, folder: Path, env: Environment) -> list[Payload]:
    """The hooks that Codex finds in *folder*, each with its key, hash and trust. Empty if it does not answer."""
    messages: list[Payload] = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "skillmem", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    try:
        answer = programs.ask([codex, "app-server"], messages, folder, env, _TIMEOUT_SECONDS, rpc=True)
    except OSError:
        return []
    return [table(hook) for place in items(answer.result, "data") for hook in items(place, "hooks")]


def withdraw(file: Path, hooks: ConfigDocument, config: ConfigDocument) -> None:
    """Drop the approvals of our hooks. They are kept by position, so those of the user's later hooks move up."""
    assert isinstance(config, TomlDocument)
    had = bool(config.get(_STATE))
    for key, moved_to in (pair for name in _names(file) for pair in _keys(name, hooks)):
        if moved_to == key or not config.has((*_STATE, key)):
            continue
        if moved_to is None:
            config.delete((*_STATE, key))
        else:
            config.delete((*_STATE, moved_to))
            config.rename((*_STATE, key), moved_to)
    for keys in (_STATE, _STATE[:1]):
        if had and config.get(keys) == {}:
            config.delete(keys)


def _is_ours(handler: object) -> bool:
    return bool(re.search(OUR_HOOK, text(handler, "command")))


def _names(file: Path) -> list[str]:
    """Return the paths by which Codex may know *file*: as given, and through its folder's real path."""
    return list(dict.fromkeys([str(file), os.path.join(os.path.realpath(file.parent), file.name)]))


def _keys(name: str, hooks: ConfigDocument) -> Iterator[tuple[str, str | None]]:
    """Each handler's key in `hooks.state`, and its key once ours are gone: None for ours."""
    for event in table(hooks.data, "hooks"):
        prefix, kept_groups = f"{name}:{re.sub(r'(?<!^)(?=[A-Z])', '_', event).lower()}", 0
        for group, entry in enumerate(items(hooks.data["hooks"], event)):
            kept, handlers = 0, items(entry, "hooks")
            for index, handler in enumerate(handlers):
                yield f"{prefix}:{group}:{index}", None if _is_ours(handler) else f"{prefix}:{kept_groups}:{kept}"
                kept += not _is_ours(handler)
            kept_groups += bool(kept or not handlers)
