"""Read an agent's instruction file, such as CLAUDE.md or a Cursor rule, as separate rules."""

import os
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from skillmem.agents import instructions, registry
from skillmem.agents.contract import Environment
from skillmem.errors import BadInput
from skillmem.exchange import inputs, markdown
from skillmem.exchange.fields import Fields, checked_body
from skillmem.exchange.importing import skills
from skillmem.exchange.importing.records import IncomingMemory, Item, Skipped, Source, headline, without_secrets
from skillmem.exchange.importing.rule_splitting import split
from skillmem.exchange.labels import label_of
from skillmem.firewall.secrets import scrub
from skillmem.memory import GLOBAL, Content, Kind, Memory, slug_for, slugify
from skillmem.store.git_folder import locate
from skillmem.store.memories import Selection
from skillmem.workspace import Workspace

FORMAT = "rules"

_NAME = re.compile(
    r"(?:CLAUDE(?:\.local)?|AGENTS(?:\.override)?|GEMINI|copilot-instructions|global_rules)\.md"
    r"|\.(?:cursor|windsurf)rules"
)
_SUFFIXES = (".mdc", ".instructions.md")
#: The folders in which agents keep a project's settings and rules.
_AGENT_FOLDERS = (".claude", ".codex", ".cursor", ".devin", ".gemini", ".github", ".windsurf")
_EVERY_FILE = {"*", "**", "**/*", "**/**", "*.*", "**/*.*"}
#: One glob of a list that may have no quotes. A comma inside braces does not end it.
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^,\n])+")


def is_rule_file(path: Path) -> bool:
    if _NAME.fullmatch(path.name) or path.name.lower().endswith(_SUFFIXES):
        return True
    folders = Path(os.path.abspath(path)).parents
    return path.suffix == ".md" and any(each.name == "rules" and each.parent.name in _AGENT_FOLDERS for each in folders)


class RuleFiles:
    """Opens the instruction files of the person whose home folder is *user*."""

    def __init__(self, user: Path, env: Environment) -> None:
        self._user, self._env = user, env

    def loaded_in(self, folder: Path) -> list[Path]:
        """The files that any agent loads by itself in *folder*, each once though one may link to another."""
        agents = registry.load().values()
        found = (path for agent in agents for path in instructions.rule_files(agent, self._user, self._env, folder))
        return list({path.resolve(): path for path in sorted(found, key=os.path.islink, reverse=True)}.values())

    def unimported(self, workspace: Workspace) -> list[Path]:
        """The files that are loaded in the workspace's folder, hold a rule, and were never imported as rules."""
        paths = self.loaded_in(workspace.folder or self._user)
        new = (path for path in paths if workspace.store.meta(label_of(path)) is None)
        return [path for path in new if any(isinstance(item, IncomingMemory) for item in self.open(path).items)]

    def leaked(self, workspace: Workspace) -> list[Path]:
        """This project's files that were imported whole for every project. Importing one again retires that copy."""
        paths = (path for path in self.loaded_in(workspace.folder or self._user) if path not in self._personal)
        whole = Selection([GLOBAL], [Kind.DOCUMENT])
        return [path for path in paths if workspace.store.memories.count(whole._replace(source=label_of(path)))]

    def open_all(self, folder: Path) -> list[Source]:
        """The rules of every file that is loaded in *folder*. One from above, or an included one, is the project's."""
        place = locate(folder, self._user)
        root = place.root if place else self._user

        def names_its_folder(path: Path) -> bool:
            return path.resolve().is_relative_to(root) and _target_folder(path, self._user) is not None

        return [self.open(path, root=None if names_its_folder(path) else root) for path in self.loaded_in(folder)]

    def open(
        self, path: Path, read: Callable[[], bytes] | None = None, name: str = "", root: Path | None = None
    ) -> Source:
        """The rules in *path*. *name* is what the import report calls it, and *root* the folder that they are for."""
        path, name = Path(os.path.abspath(path)), name or path.name
        folder = self._user if path in self._personal else root or _target_folder(path, self._user)
        try:
            page = markdown.parse(read() if read else inputs.file_bytes(path, markdown.MAX_FILE_BYTES))
            items = list(_items(page, path, name, folder, self._user))
        except BadInput as error:
            items = [Skipped(name, str(error))]
        return Source(FORMAT, label_of(path), len(items), items, path.resolve(), True, _is_whole_file)

    @cached_property
    def _personal(self) -> set[Path]:
        """The person's own files, which hold in every project."""
        agents = registry.load().values()
        return {path for agent in agents for path in instructions.rule_files(agent, self._user, self._env, self._user)}


def _is_whole_file(memory: Memory) -> bool:
    """Whether *memory* is the file as one document, which its rules replace."""
    return memory.kind is Kind.DOCUMENT


def _items(page: markdown.MarkdownPage, path: Path, name: str, folder: Path | None, user: Path) -> Iterator[Item]:
    description, globs = " ".join(page.values.label("description").split()), _globs(page.values)
    on_request = _loads_on_request(page.values, path, globs)
    files = _from_project_root([] if _always_applies(page.values) else globs, folder, user)
    body = checked_body(page.body).strip()

    def incoming(place: str, content: Content, *notes: str) -> IncomingMemory:
        notes = (*page.notes, *notes)
        return IncomingMemory(place=place, content=content, folder=folder, notes=notes, offers_approval=True)

    if not body:
        yield Skipped(name, "It is empty.", fault=False)
    elif on_request:  # the agent loads it whole, when its description fits the task
        title = headline(description or markdown.heading(body) or path.stem, 200)
        text = f"{skills.TRIGGER}{description}\n\n{body}" if description else body
        yield incoming(name, Content(slug=slugify(path.stem), title=title, body=text, kind=Kind.SKILL, files=files))
    else:
        for part in split(page.body, page.first_line):
            place = f"{name}:{part.line}"
            if part.skipped:
                yield Skipped(place, part.skipped, fault=False)
                continue
            # Behind its headings, a line such as `password: word` would no longer read as a setting.
            alone = scrub(part.body)
            part.body = alone.text
            removed = [f"Secrets were removed: {', '.join(alone.removed)}."] if alone.removed else []
            text = without_secrets(part.text)
            title = textwrap.shorten(text, 120, placeholder="…").lstrip("…") or text[:119] + "…"
            slug = slug_for(text, files)
            kind = Kind.REFERENCE if part.is_reference else Kind.FEEDBACK
            yield incoming(place, Content(slug=slug, title=title, body=part.text, kind=kind, files=files), *removed)


def _target_folder(path: Path, user: Path) -> Path | None:
    """Return the folder that the file's rules apply to. None for a file that is not in its usual place."""
    settings = next((each for each in path.parents if each.name in _AGENT_FOLDERS), None)
    place = locate(path.parent, user)
    # A worktree may lie inside such a folder.
    if settings and not (place and place.git and place.root.is_relative_to(settings.resolve())):
        return settings.parent
    return path.parent if _NAME.fullmatch(path.name) else None


def _globs(values: Fields) -> list[str]:
    _, value = values.first(*markdown.GLOB_PROPERTIES)
    text = (
        "\n".join(map(str, value)) if isinstance(value, list) else re.sub(r"(?s)\A\[(.*)\]\Z", r"\1", str(value or ""))
    )
    found = (re.sub(r"\A-\s+", "", each.strip()).strip("\"'` ") for each in _GLOB.findall(text))
    return [each for each in found if each]


def _always_applies(values: Fields) -> bool:
    return values.flag("alwaysapply") or values.label("trigger") == "always_on"


def _loads_on_request(values: Fields, path: Path, globs: list[str]) -> bool:
    """Cursor and Windsurf load some rules only when the model or the person asks for them."""
    if trigger := values.label("trigger"):
        return trigger in ("manual", "model_decision")
    return path.suffix == ".mdc" and bool(values.values) and not globs and not _always_applies(values)


def _from_project_root(globs: list[str], folder: Path | None, user: Path) -> tuple[str, ...]:
    """Return *globs* relative to the top of the project. A file in a subfolder applies only to that subfolder."""
    globs = [] if _EVERY_FILE.intersection(globs) else globs
    place = locate(folder, user) if folder else None
    if folder is None or place is None or folder.resolve() == place.root:
        return tuple(globs)
    below = folder.resolve().relative_to(place.root).as_posix()
    return tuple(f"{below}/{glob.lstrip('/') if '/' in glob else '**/' + glob}" for glob in globs) or (f"{below}/**",)
