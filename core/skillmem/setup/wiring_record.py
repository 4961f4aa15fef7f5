"""What `init` changed for one agent, kept in `wired/NAME` so that `uninstall` can take back exactly that."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from skillmem.agents.config.draft import Draft, Syntax
from skillmem.agents.config.edits import Ledger
from skillmem.files import private_folder, replace_file
from skillmem.home import Home


@dataclass
class Edited:
    """One file of the client's."""

    syntax: Syntax
    existed: bool
    ledger: Ledger = field(default_factory=Ledger)
    backup: str | None = None  #: the name of a copy from before our first edit
    written: str | None = None  #: the digest of what we left, as long as nobody else's edit is mixed into it
    folders: list[str] = field(default_factory=list)  #: those that we made for it


Record = dict[Path, Edited]


def path(home: Home, agent: str) -> Path:
    return home.data / "wired" / agent


def backups(home: Home) -> Path:
    return home.data / "config-backups"


def digest(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()


def read(home: Home, agent: str) -> Record:
    """The record, or an empty one if it is lost or damaged: our entries still show by the shim that they name."""
    try:
        files = json.loads(path(home, agent).read_bytes())["files"]
        return {
            Path(name): Edited(**{**entry, "syntax": Syntax(entry["syntax"]), "ledger": Ledger(**entry["ledger"])})
            for name, entry in files.items()
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def made_folders(home: Home) -> set[str]:
    """The folders that we made for any agent. Two may share one, and the last to go removes it."""
    records = (read(home, file.name) for file in path(home, "*").parent.glob("*"))
    return {folder for record in records for edited in record.values() for folder in edited.folders}


def write(home: Home, agent: str, record: Record) -> None:
    file = path(home, agent)
    if not record:
        file.unlink(missing_ok=True)
        return
    files = {str(name): asdict(edited) for name, edited in record.items()}
    private_folder(private_folder(home.data) / file.parent.name)
    replace_file(file, json.dumps({"version": 1, "files": files}, indent=1, default=str).encode())


def back_up(home: Home, draft: Draft) -> str | None:
    """Keep a private copy of the file as it was read. It lives with our data, so the client's folder stays clean."""
    if draft.before is None:
        return None
    name = f"{draft.path.name}.{digest(os.fsencode(draft.path) + draft.before)[:12]}"
    replace_file(private_folder(private_folder(home.data) / backups(home).name) / name, draft.before)
    return name


def original(home: Home, edited: Edited) -> bytes | None:
    """The file as it was before our first edit, if we still have it."""
    try:
        return (backups(home) / edited.backup).read_bytes() if edited.backup else None
    except OSError:
        return None
