"""Detect the format of a file or folder, and open it for import."""

import os
from functools import partial
from pathlib import Path

from skillmem.agents.contract import Environment
from skillmem.errors import BadInput
from skillmem.exchange import inputs, markdown
from skillmem.exchange.importing import claude_memory, jsonl, mem0_and_graph, skillmem_013
from skillmem.exchange.importing.json_file import LINE_SUFFIXES, JsonFile
from skillmem.exchange.importing.records import Skipped, Source
from skillmem.exchange.importing.rule_files import RuleFiles, is_rule_file
from skillmem.exchange.importing.vault import Vault, is_note
from skillmem.exchange.labels import label_of
from skillmem.exchange.trees import Tree
from skillmem.formats.sqlite import MAGIC
from skillmem.home import Home
from skillmem.memory import Kind
from skillmem.scan import readers
from skillmem.store import backups

_STORES = (*LINE_SUFFIXES, ".json", ".db")
_KNOWN = (
    "Markdown, instruction files, Agent Skills, JSON Lines, "
    "or a store of skillmem 0.13, Claude Code, mem0 or the MCP memory server"
)
_OURS = "It is a store of this skillmem. Use `skillmem restore`, or `skillmem --db FILE export` and import that."


def open_sources(
    path: Path, home: Home, env: Environment, kind: Kind = Kind.DOCUMENT, *, memories: bool = True
) -> list[Source]:
    """Open the sources at *path*. *kind* and *memories* are as for `Vault`."""
    if not os.path.exists(path):
        raise BadInput("There is no such file or folder.")
    return [
        source._replace(path=source.path or path.resolve())
        for source in _sources(path, home, kind, memories, RuleFiles(home.user, env))
    ]


def _sources(path: Path, home: Home, kind: Kind, memories: bool, rules: RuleFiles) -> list[Source]:
    if not path.is_dir():
        if is_rule_file(path):
            return [rules.open(path)]
        try:
            return [_open_file(path, home, kind)]
        except BadInput as error:
            raise BadInput(f"That file cannot be imported. {error}") from None
    if found := claude_memory.folders(path):
        return [claude_memory.open_folder(folder) for folder in found]
    if (path / skillmem_013.STORE).is_file():
        source = _open_or_skip(path / skillmem_013.STORE, home, kind)
        # Where the store cannot be read, the files in its docs folder are still parts of it, and not notes.
        if source.format == skillmem_013.FORMAT or (not source.format and any(path.glob("docs/*__*+*.md"))):
            return [source]
    try:
        tree = Tree(path)
    except BadInput as error:
        raise BadInput(f"That folder cannot be imported. {error}") from None
    stores = [name for name in tree.files if "/" not in name and name.lower().endswith(_STORES)]
    vault = Vault(tree, kind, memories=memories)
    if jsonl.FILE in stores and all(name.lower() == "readme.md" for name in tree.files if is_note(name)):
        return [_open_file(path / jsonl.FILE, home, kind)]
    if vault.rule_files or not vault.empty or not tree.files:
        read = partial(tree.read, most=markdown.MAX_FILE_BYTES)
        separate = [rules.open(path / name, partial(read, name), name) for name in vault.rule_files]
        return (
            separate
            if separate and len(separate) == len(tree.files) + len(tree.left)
            else [vault.source(label_of(path)), *separate]
        )
    if not stores:
        raise BadInput(f"That folder holds nothing that can be imported: {_KNOWN}.")
    return [_open_or_skip(path / name, home, kind) for name in stores]


def _open_or_skip(path: Path, home: Home, kind: Kind) -> Source:
    try:
        return _open_file(path, home, kind)
    except BadInput as error:
        return Source("", "", 1, [Skipped(path.name, str(error))])


def _open_file(path: Path, home: Home, kind: Kind) -> Source:
    if readers.is_one_of(path, [home.store]):  # closing a second handle on it would drop our locks
        raise BadInput(_OURS)
    if is_note(path.name):
        return Vault(Tree(path.parent, only=path.name), kind).source(label_of(path))
    header = inputs.file_head(path)
    if header.startswith(b"PK") and backups.is_backup(path):
        raise BadInput("It is a backup of this skillmem. Use `skillmem restore`.")
    if header.startswith(MAGIC):
        if header[68:72] == readers.OUR_STORE:
            raise BadInput(_OURS)
        source = skillmem_013.open_store(path) or mem0_and_graph.open_history(path)
    elif path.suffix.lower() == ".db":
        raise BadInput("It is not a SQLite database, or is a damaged one.")
    else:
        source = _open_json(path)
    if source is None:
        raise BadInput(f"It is none of the formats that are read: {_KNOWN}.")
    return source


def _open_json(path: Path) -> Source | None:
    """Open a JSON file. The first record that is of a known format decides."""
    documents = JsonFile(path)
    ours = Source("jsonl", label_of(path), documents.total, jsonl.read(documents))
    first = None
    for document in documents:
        first = first or document
        if not isinstance(document, Skipped) and jsonl.is_record(document.value):
            return ours
        if not isinstance(document, Skipped) and mem0_and_graph.is_record(document):
            return mem0_and_graph.open_export(path, documents)
    if first is None:
        return ours._replace(total=1, items=[Skipped(path.name, "It is empty.", fault=False)])
    if path.suffix.lower() == ".json" and isinstance(first, Skipped):
        raise BadInput(f"{first.reason} The value starts at line {first.place.rpartition(':')[2]}.")
    return ours if path.suffix.lower() in LINE_SUFFIXES else None
