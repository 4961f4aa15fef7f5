"""The settings in `config.toml`, and the variables that override them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

from skillmem.errors import BadInput, Refused
from skillmem.files import private_folder, read_limited, replace_file
from skillmem.home import Home
from skillmem.text import decode

_Value = TypeVar("_Value")

MAX_FILE_BYTES, MAX_KEY_PARTS, MAX_NUMBER = 1_000_000, 200, 10**9
_PROJECT_ID = "[0-9a-f]{16}"


def _setting(default: _Value, meaning: str, *choices: str) -> _Value:
    return field(default=default, metadata={"meaning": meaning, "choices": choices})


@dataclass(frozen=True)
class Settings:
    """The field `recall_notices` is the key `notices` in the table `[recall]`."""

    recall_notices: bool = _setting(True, "Show one line that names what was recalled")
    recall_semantic: bool = _setting(True, "Use vectors when the extra and the model are there")
    recall_memories: int = _setting(2, "The most memories whose text is injected for one prompt or tool call")
    recall_budget: int = _setting(3000, "Characters injected for one prompt or tool call")
    recall_conversation_budget: int = _setting(
        5000, "Characters recalled in one conversation, apart from its opening and approved rules"
    )
    recall_briefing_budget: int = _setting(10_000, "Characters injected at the start of a conversation")
    recap_enabled: bool = _setting(True, "Summarise conversations")
    recap_reader: str = _setting(
        "auto",
        "Who summarises. `auto`: the agent's own caged model where it has one, else no model",
        *("auto", "claude", "endpoint", "none"),
    )
    recap_model: str = _setting("haiku", "The model of the reader `claude` or `endpoint`")
    recap_models: tuple[str, ...] = _setting((), "Models for other agents' readers, each as `AGENT=MODEL`")
    recap_context: int = _setting(4096, "Tokens in the context of the model at recap.endpoint")
    recap_endpoint: str = _setting("", "Base address of an OpenAI-compatible server, for the reader `endpoint`")
    recap_key_variable: str = _setting("", "The variable that holds that server's key, if it needs one")
    recap_unattended: bool = _setting(False, "Also summarise runs with no person at them")
    recap_interval: int = _setting(600, "Seconds between two recaps of one conversation")
    recap_daily_cap: int = _setting(20, "The most model calls in a day")
    recap_timeout: int = _setting(90, "Seconds that a reader may take")
    firewall_judge: bool = _setting(False, "Ask the reader for a second opinion on a flagged write")
    review_reminders: bool = _setting(True, "Say now and then that something waits for review")
    store_readonly: bool = _setting(False, "Allow recall only")
    store_backups: int = _setting(7, "How many daily backups to keep; 0 makes none")
    sync_automatic: bool = _setting(True, "Sync in the background after `sync init`")
    projects_isolated: tuple[str, ...] = _setting((), "Folders, globs or ids of the projects that nothing leaves")
    projects_paused: tuple[str, ...] = _setting((), "Ids of paused projects, or `*`; see `pause` and `resume`")

    @classmethod
    def load(cls, home: Home, env: Mapping[str, str]) -> Settings:
        """Read the settings. A misspelt key is an error; any other unknown key may be a newer release's."""
        found, where = stored(home), f" in {home.settings}"
        for key in sorted(found.keys() - KEYS.keys()):
            if meant := _intended_key(key):
                table, name = meant.split(".")
                raise BadInput(f"There is no setting {key!r}{where}. Did you mean `{name}` under `[{table}]`?")
        values = {name: _checked(key, found[key], where) for key, name in KEYS.items() if key in found}
        settings = cls(**values)
        if env.get("MEM_SEMANTIC") == "0":
            settings = replace(settings, recall_semantic=False)
        if env.get("SKILLMEM_NO_RECAP", "0") not in ("", "0"):
            settings = replace(settings, recap_enabled=False)
        if env.get("SKILLMEM_READONLY", "0") not in ("", "0"):
            settings = replace(settings, store_readonly=True)
        return settings

    def require_writable(self) -> None:
        if self.store_readonly:
            raise Refused("Memory is read-only here (SKILLMEM_READONLY, or the setting store.readonly).")

    def fence(self, folder: Path, user: Path) -> Path | None:
        """The topmost folder, of *folder* and those above it, that a path rule covers."""
        rules = [str(user) + rule[1:] if rule.startswith("~") else rule for rule in self.projects_isolated]
        rules = [rule for rule in rules if not re.fullmatch(_PROJECT_ID, rule)]
        rules = [rule if rule.startswith("*") else os.path.realpath(rule) for rule in rules]
        # A bracket may open a set of characters, or be part of a folder's name.
        globs = {_comparable(glob) for rule in rules for glob in (rule, rule.replace("[", "[[]"))}
        lineage = (*reversed(folder.parents), folder)
        return next((path for path in lineage for glob in globs if fnmatch(_comparable(str(path)), glob)), None)

    def isolates(self, folder: Path, user: Path) -> bool:
        return self.fence(folder, user) is not None

    def isolates_project(self, scope: str, folders: Iterable[Path], user: Path) -> bool:
        return scope in self.projects_isolated or any(self.isolates(folder, user) for folder in folders)


_FIELDS = {each.name.replace("_", ".", 1): each for each in fields(Settings)}
KEYS = {key: each.name for key, each in _FIELDS.items()}


def meaning(key: str) -> str:
    choices = _FIELDS[key].metadata["choices"]
    return str(_FIELDS[key].metadata["meaning"]) + (f" ({', '.join(choices)})" if choices else "")


def is_isolation_rule(rule: str) -> bool:
    """Return whether *rule* is valid. A relative path is not: it would mean another folder to each process."""
    return rule.startswith(("~", "*")) or os.path.isabs(rule) or bool(re.fullmatch(_PROJECT_ID, rule))


def _intended_key(key: str) -> str | None:
    """Return the setting that the unknown *key* is a misspelling of, or that it puts in the wrong table."""
    from difflib import get_close_matches

    key = key[:100].lower()
    privacy = {"isolated": "projects.isolated", "isolation": "projects.isolated", "paused": "projects.paused"}
    if close := get_close_matches(key, KEYS, 1, 0.85):
        return close[0]
    close = get_close_matches(key.rpartition(".")[2], privacy, 1, 0.8)
    return privacy[close[0]] if close else None


def unknown_keys(home: Home) -> list[str]:
    return sorted(stored(home).keys() - KEYS.keys())


def parse(key: str, words: tuple[str, ...]) -> object:
    """The value that *words* on a command line give *key*."""
    default = _FIELDS[key].default
    if not all(word.isprintable() for word in words):
        raise BadInput("A setting's value must be printable text.")
    if isinstance(default, tuple):
        return list(words)
    text = " ".join(words)
    if isinstance(default, bool):
        return {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}.get(text.lower(), text)
    return int(text) if isinstance(default, int) and text.isdecimal() and len(text) < 19 else text


def change(home: Home, key: str, value: object) -> None:
    """Set *key*, or with None go back to its default. The file keeps its comments."""
    import tomlkit

    stored(home)  # a file that cannot be read is not written over
    path = Path(os.path.realpath(home.settings))
    document = tomlkit.parse(_read(path) if path.exists() else "")
    table, name = key.split(".")
    if value is None:
        document.get(table, {}).pop(name, None)
    else:
        _checked(key, value, "")
        document.setdefault(table, tomlkit.table())[name] = value
    private_folder(path.parent)
    replace_file(path, tomlkit.dumps(document).encode())


def _comparable(path: str) -> str:
    """Normalise a path as a Mac's disk does, which ignores case and how accents are composed.

    `fnmatch` covers Windows.
    """
    if sys.platform != "darwin":
        return path
    from unicodedata import normalize

    return normalize("NFC", path).casefold()


def _read(path: Path) -> str:
    data = read_limited(path, MAX_FILE_BYTES, "The settings file")
    # Every hook reads this file, and TOML is UTF-8, so the decoding library is loaded only for a file that is not.
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode("utf-8-sig")):
            return text
    return decode(data)


def stored(home: Home) -> dict[str, object]:
    """Return the file's settings by key, unchecked."""
    path = home.settings
    if not os.path.exists(path):
        return {}
    import tomllib

    try:
        text = _read(path)
        if any(part.count(".") > MAX_KEY_PARTS for part in re.split("[=,\n]", text)):  # tomllib is quadratic in them
            raise ValueError(f"a key has more than {MAX_KEY_PARTS} parts")
        tables = tomllib.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"The settings in {path} cannot be read: {error}. Correct the file, or delete it.") from error
    found: dict[str, object] = {}
    for table, values in tables.items():
        found |= {f"{table}.{k}": v for k, v in values.items()} if isinstance(values, dict) else {table: values}
    return found


def _checked(key: str, value: Any, where: str) -> Any:
    default, choices = _FIELDS[key].default, _FIELDS[key].metadata["choices"]
    if isinstance(default, tuple):
        wanted, fits = "a list of texts", isinstance(value, list) and all(isinstance(item, str) for item in value)
        if key == "projects.isolated":
            wanted = "a list of project ids, and of folders or globs that start with /, ~ or *"
            fits = fits and all(map(is_isolation_rule, value))
    elif isinstance(default, bool):
        wanted, fits = "true or false", isinstance(value, bool)
    elif isinstance(default, int):
        wanted, fits = "a whole number, 0 or more", type(value) is int and value >= 0
        value = min(value, MAX_NUMBER) if fits else value  # as good as no limit, and it fits in SQLite
    else:
        wanted = f"one of {', '.join(choices)}" if choices else "a text"
        fits = isinstance(value, str) and (not choices or value in choices)
    if not fits:
        raise BadInput(f"The setting {key}{where} must be {wanted}.")
    return tuple(value) if isinstance(value, list) else value
