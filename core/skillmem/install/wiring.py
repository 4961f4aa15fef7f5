"""Add our entries to an agent's configuration, and remove them."""

import glob
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from skillmem.agents import registry
from skillmem.agents.config import edits
from skillmem.agents.config.document import ConfigDocument, Unparsable
from skillmem.agents.config.edits import UndoLog
from skillmem.agents.config.file import ConfigFile, Syntax, is_writable
from skillmem.agents.contract import Agent, Environment
from skillmem.agents.installation import Change, File, Installation, Kind, Site
from skillmem.errors import UserError
from skillmem.files import Lock, find_program, private_folder, replace_file
from skillmem.home import Home
from skillmem.install import shim

#: Backups kept for each file name, beside those that `uninstall` would go back to.
BACKUPS_PER_FILE = 10
_RECORD_BYTES = 64 << 20


@dataclass
class EditedFile:
    """What we changed in one of the client's files."""

    syntax: Syntax
    existed: bool
    ledger: UndoLog = field(default_factory=UndoLog)
    backup: str | None = None  #: the name of a copy from before our first edit
    written: str | None = None  #: the digest of what we left, as long as nobody else's edit is mixed into it
    folders: list[str] = field(default_factory=list)  #: those that we made for it


Record = dict[Path, EditedFile]


def path(home: Home, agent: str) -> Path:
    return home.data / "wired" / agent


def backups(home: Home) -> Path:
    return home.data / "config-backups"


def digest(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()


def read(home: Home, agent: str) -> Record:
    """Return what we edited for *agent*.

    Empty if the record is lost: our entries can still be found by the shim's path.
    """
    try:
        file = path(home, agent)
        if not file.is_file() or file.stat().st_size > _RECORD_BYTES:
            return {}
        return {Path(name): _parse_edited_file(entry) for name, entry in json.loads(file.read_bytes())["files"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _parse_edited_file(entry: dict[str, Any]) -> EditedFile:
    edited = EditedFile(**{**entry, "syntax": Syntax(entry["syntax"]), "ledger": UndoLog(**entry["ledger"])})
    edited.ledger.check()
    if not all(isinstance(name, str) for name in (edited.backup or "", *edited.folders)):
        raise TypeError("not a file's name")
    return edited


def made_folders(home: Home) -> set[str]:
    """The folders that we made for any agent. Two may share one, and the last to go removes it."""
    return {folder for edited in _all_edited(home) for folder in edited.folders}


def _all_edited(home: Home) -> list[EditedFile]:
    return [edited for file in path(home, "*").parent.glob("*") for edited in read(home, file.name).values()]


def write(home: Home, agent: str, record: Record) -> None:
    file = path(home, agent)
    if not record:
        file.unlink(missing_ok=True)
        return
    files = {str(name): asdict(edited) for name, edited in record.items()}
    private_folder(private_folder(home.data) / file.parent.name)
    replace_file(file, json.dumps({"version": 1, "files": files}, indent=1, default=str).encode())


def back_up(home: Home, draft: ConfigFile) -> str | None:
    """Keep a private copy of the file as it was read. It lives with our data, so the client's folder stays clean."""
    if draft.before is None:
        return None
    name = f"{draft.path.name}.{digest(os.fsencode(draft.path) + draft.before)[:12]}"
    replace_file(private_folder(private_folder(home.data) / backups(home).name) / name, draft.before)
    originals = {name, *(edited.backup for edited in _all_edited(home))}
    copies = backups(home).glob(f"{glob.escape(draft.path.name)}.{'?' * 12}")
    others = sorted((copy for copy in copies if copy.name not in originals), key=os.path.getmtime, reverse=True)
    for copy in others[BACKUPS_PER_FILE - 1 :]:
        copy.unlink()
    return name


def original(home: Home, edited: EditedFile) -> bytes | None:
    """The file as it was before our first edit, if we still have it."""
    try:
        return (backups(home) / edited.backup).read_bytes() if edited.backup else None
    except OSError:
        return None


_PLAN_ATTEMPTS = 5


@dataclass(frozen=True)
class Plan:
    """The edits for one agent. Either all the drafts are saved or none is."""

    drafts: list[ConfigFile]  #: only the files that change
    notes: list[str]  #: for the person
    record: Record
    #: For each read-only file that needs a change: what the person must do to its source.
    manual: dict[Path, str] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        return [draft.path for draft in self.drafts]

    @property
    def diff(self) -> str:
        return "".join(draft.diff() for draft in self.drafts)


def installation(agent: Agent, home: Home, env: Environment) -> Installation:
    """What *agent*'s integration wants on this machine."""
    return registry.installer(agent).installation(Site(home.user, env, shim.path(home)))


def detected(agent: Agent, home: Home, env: Environment) -> bool:
    """Whether the client seems to be on this machine."""
    wanted = installation(agent, home, env)
    return any(find_program(name, env) for name in wanted.programs) or any(map(os.path.isdir, wanted.folders))


def wired(agent: Agent, home: Home) -> bool:
    """Whether `init` wired *agent*. `missing` says whether all of that is still there."""
    return path(home, agent.NAME).exists()


def missing(agent: Agent, home: Home, env: Environment) -> list[Path]:
    """The files that lack an entry of ours, hold an earlier release's, or still hold one that we replace."""
    lacking, record = [], read(home, agent.NAME)
    for file, changes in _by_file(installation(agent, home, env)).items():
        document = ConfigFile(file.path, file.syntax).document
        written = record[file.path].ledger if file.path in record else UndoLog()
        if not all(edits.present(document, change) and not written.outdated(change) for change in changes):
            lacking.append(file.path)
    return lacking


def is_outdated(agent: Agent, home: Home, env: Environment, file_path: Path) -> bool:
    """Whether a file that `missing` names still has the hooks of an earlier release, which go on working."""
    edited = read(home, agent.NAME).get(file_path)
    changes = [change for change in installation(agent, home, env).changes if change.file.path == file_path]
    if edited is None or not changes:
        return False
    document = ConfigFile(file_path, edited.syntax).document

    def works(change: Change) -> bool:
        written = edited.ledger.entry(change.kind, change.keys)
        if change.kind is Kind.WHOLE and written:
            return document.text in (written[2], change.value)
        return edits.present(document, change) or (change.kind is Kind.HOOK and written is None)

    return all(map(works, changes))


def plan(agent: Agent, home: Home, env: Environment) -> Plan:
    """What `wire` would do. Raises `UserError` for a file that cannot be edited."""
    wanted, record = installation(agent, home, env), read(home, agent.NAME)
    drafts, notes, manual = [], [], {}
    for file, changes in _by_file(wanted).items():
        draft = ConfigFile(file.path, file.syntax)
        if not is_writable(file.path):
            record.pop(file.path, None)
            if steps := _manual_steps(draft, changes):
                manual[file.path] = steps
            continue
        if draft.before is None or file.path not in record:
            record[file.path] = _first_record(draft, changes, made_folders(home))
        edited = record[file.path]
        untouched, displaced = edited.written == digest(draft.before), len(edited.ledger.displaced)
        with _editing(draft):
            edits.drop_outdated(draft.document, changes, edited.ledger)
            for change in changes:
                edits.apply(draft.document, change, edited.ledger)
        if draft.changed:
            drafts.append(draft)
            edited.written = digest(draft.after) if untouched else None
        if any(entry[1] for entry in edited.ledger.displaced[displaced:]):
            notes.append(f"Replaces another skillmem's entries in {file.path}; `skillmem uninstall` puts them back.")
    return Plan(drafts, [*notes, *wanted.notes], record, manual)


def removal(agent: Agent, home: Home, env: Environment) -> Plan:
    """What `unwire` would do: in every file that `init` edited, and in those that *env* leads to."""
    wanted, record = installation(agent, home, env), read(home, agent.NAME)
    drafts = {path: ConfigFile(path, edited.syntax) for path, edited in record.items()}
    for file, changes in _by_file(wanted).items():
        if file.path not in record and (found := _find_unrecorded(file, changes)):
            drafts[file.path], record[file.path] = found

    def document(file: File) -> ConfigDocument:
        if file.path not in drafts:
            drafts[file.path] = ConfigFile(file.path, file.syntax)
        return drafts[file.path].document

    if record and wanted.before_removal:
        try:
            wanted.before_removal(document)
        except Unparsable as error:
            raise UserError(f"Cannot tidy {agent.TITLE}'s settings: {error}. They are unchanged.") from None
    notes = []
    for path, edited in record.items():
        if drafts[path].before is not None:
            _undo(drafts[path], edited, original(home, edited))
            if any(entry[1] for entry in edited.ledger.displaced):
                notes.append(f"Puts back the entries that `skillmem init` had replaced in {path}.")
    changed = [draft for draft in drafts.values() if draft.changed]
    manual = {
        draft.path: f"{draft.path} is read-only. Make this change where the file comes from:\n{draft.diff().rstrip()}"
        for draft in changed
        if not is_writable(draft.path)
    }
    return Plan([draft for draft in changed if draft.path not in manual], notes, record, manual)


def wire(agent: Agent, home: Home, env: Environment) -> Plan:
    """Put our entries into *agent*'s configuration, and return what was done. The shim is installed separately."""
    with _locked_plan(home, lambda: plan(agent, home, env)) as made:
        before = read(home, agent.NAME)
        for draft in made.drafts:
            edited, backup = made.record[draft.path], back_up(home, draft)
            edited.backup = edited.backup or (backup if edited.existed else None)
        if made.record != before:  # first, so that a crash half-way can be undone
            write(home, agent.NAME, made.record)
        try:
            _save(made.drafts)
        except UserError:
            write(home, agent.NAME, before)
            _remove_folders(made.record)
            raise
    return made


def unwire(agent: Agent, home: Home, env: Environment) -> Plan:
    """Undo our edits to *agent*'s files, and return what was done."""
    if not removal(agent, home, env).record and not wired(agent, home):
        return Plan([], [], {})
    with _locked_plan(home, lambda: removal(agent, home, env)) as made:
        for draft in made.drafts:
            back_up(home, draft)
        _save(made.drafts)
        _remove_folders(made.record)
        write(home, agent.NAME, {})
    return made


def _by_file(wanted: Installation) -> dict[File, list[Change]]:
    files: dict[File, list[Change]] = {}
    for change in wanted.changes:
        files.setdefault(change.file, []).append(change)
    return files


def _manual_steps(draft: ConfigFile, changes: list[Change]) -> str:
    """What the person must change in a file that we cannot write, or nothing."""
    entries, steps = draft.syntax.parse(""), []
    with _editing(draft):
        for change in changes:
            before = draft.document.text
            edits.apply(draft.document, change, UndoLog())
            if draft.document.text != before and change.kind is Kind.EVICT:
                steps.append(f"Remove the other skillmem's entries under `{'.'.join(change.keys)}`.")
            elif draft.document.text != before:
                edits.apply(entries, change, UndoLog())
    if entries.text:
        steps.append(f"Add these entries, in place of any older ones of ours:\n{entries.text.rstrip()}")
    return f"{draft.path} is read-only, so change it where it comes from. {' '.join(steps)}" if steps else ""


def _first_record(draft: ConfigFile, changes: list[Change], our_folders: set[str]) -> EditedFile:
    ledger = edits.adopt(draft.document, changes)
    folders = [str(folder) for folder in draft.target.parents if str(folder) in our_folders or not folder.exists()]
    # A file that already has our entries is not an original to restore.
    existed, written = draft.before is not None and not ledger.ours, None if ledger.ours else digest(draft.before)
    return EditedFile(draft.syntax, existed, ledger, written=written, folders=folders)


def _find_unrecorded(file: File, changes: list[Change]) -> tuple[ConfigFile, EditedFile] | None:
    """A file that holds entries of ours though no record says so."""
    try:
        draft = ConfigFile(file.path, file.syntax)
    except UserError:
        return None  # we never edited it, so its errors do not matter
    edited = _first_record(draft, changes, set())
    return (draft, edited) if edited.ledger.ours else None


def _undo(draft: ConfigFile, edited: EditedFile, original: bytes | None) -> None:
    if edited.written == digest(draft.before) and (original is not None or not edited.existed):
        draft.load(original)
        return
    with _editing(draft):
        edits.undo(draft.document, edited.ledger)
    if not edited.existed and draft.document.text.strip() in ("", "{}"):
        draft.load(None)


@contextmanager
def _editing(draft: ConfigFile) -> Iterator[None]:
    try:
        yield
    except Unparsable as error:
        raise draft.refusal(str(error)) from None


@contextmanager
def _locked_plan(home: Home, make: Callable[[], Plan]) -> Iterator[Plan]:
    """Lock, and plan again until no file has changed meanwhile. A running client rewrites its own at any time."""
    try:
        with Lock(home.state / "wiring.lock"):
            for _ in range(_PLAN_ATTEMPTS):
                made = make()
                if not (stale := [draft.path for draft in made.drafts if draft.stale()]):
                    yield made
                    return
    except OSError as error:
        raise UserError(f"Cannot write {error.filename or home.data}: {error.strerror}.") from error
    raise UserError(f"{stale[0]} keeps changing. Close the agent and try again.")


def _save(drafts: list[ConfigFile]) -> None:
    for done, draft in enumerate(drafts):
        try:
            if draft.stale():  # making the copies took a while
                raise UserError(f"{draft.path} changed just now, and is left as it is. Try again.")
            draft.save()
        except UserError:
            for saved in drafts[:done]:
                saved.revert()
            raise


def _remove_folders(record: Record) -> None:
    for folder in sorted({folder for edited in record.values() for folder in edited.folders}, reverse=True):
        with suppress(OSError):  # one that is in use stays
            Path(folder).rmdir()
