"""Find an agent's program and run it in the cage that its integration defines."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from skillmem.agents import registry
from skillmem.agents.contract import Agent
from skillmem.agents.readers import Answer, Cage, Finished, ReaderCall, ReaderUnavailable
from skillmem.files import find_program, private_folder
from skillmem.home import Home
from skillmem.llm import subprocesses
from skillmem.llm.announcements import has_reader, is_default

#: Input that starts with `/name` runs that command.
FIRST_LINE = "The text to read follows."
PROBE_SECONDS = 30
#: A scratch folder of this age was left by a run that was killed.
_ABANDONED_SECONDS = 4 * 3600
#: From an ASCII sign to its full-width form, which a model reads as the same sign and a client does not.
_FULL_WIDTH_OFFSET = 0xFEE0


def owners() -> dict[str, Agent]:
    """Return the integrations that have a reader, by the reader's name."""
    return {agent.READER: agent for agent in registry.load().values() if has_reader(agent)}


def default_reader() -> str:
    return next((name for name, agent in owners().items() if is_default(agent)), "")


def folder(home: Home) -> Path:
    """Return the folder that readers run in. A conversation under it is a reader's own."""
    return home.state / "reader"


@dataclass(frozen=True)
class CagedProgram:
    agent: Agent
    cage: Cage
    path: Path
    home: Home
    env: Mapping[str, str]
    version: str = ""

    @classmethod
    def find(cls, agent: Agent, home: Home, env: Mapping[str, str]) -> "CagedProgram":
        """Find the user's own program for *agent*, and never a repository's file of that name."""
        cage = cast(Cage, registry.optional(agent, "reader"))
        folders = os.pathsep.join([env.get("PATH", ""), *(str(home.user / each) for each in cage.FOLDERS)])
        for name in cage.PROGRAMS:
            if found := find_program(name, {"PATH": folders}):
                return cls(agent, cage, Path(found), home, env)
        raise ReaderUnavailable(f"There is no `{cage.PROGRAMS[0]}` on the PATH.")

    @property
    def confirmed_by_flags(self) -> bool:
        return hasattr(self.cage, "missing_flags")

    def with_version(self) -> "CagedProgram":
        """Ask the program for its version. A version manager's shim stays the same file when it is updated."""
        if self.confirmed_by_flags:
            return self
        with self.calling(PROBE_SECONDS) as call:
            finished = call.run(["--version"], "", {})
        if finished.status:
            raise ReaderUnavailable(f"`{self.path} --version` failed with status {finished.status}.")
        return replace(self, version=finished.stdout.strip()[:200])

    @contextmanager
    def calling(self, seconds: float) -> Iterator[ReaderCall]:
        """Yield a call with no text yet, and delete its folders afterwards. Each run in it may take *seconds*."""
        parent = private_folder(folder(self.home))
        _remove_abandoned(parent)
        with tempfile.TemporaryDirectory(dir=parent, prefix="run-", ignore_cleanup_errors=True) as root:
            empty, scratch = private_folder(Path(root, "work")), private_folder(Path(root, "files"))

            def run(words: Sequence[str], text: str, changes: Mapping[str, str | None]) -> Finished:
                if self.path.suffix in (".cmd", ".bat") and re.search(r"[&|<>^%!\r\n]", "".join(words)):
                    raise ReaderUnavailable(f"cmd would misread an argument of {self.path}. Check the model's name.")
                # An administrator's hooks run in any mode, and ours may be among them.
                merged = {**self.env, **changes, "SKILLMEM_NO_RECAP": "1", "PWD": str(empty)}
                env = {name: value for name, value in merged.items() if value is not None}
                return subprocesses.run([str(self.path), *words], text, empty, env, seconds)

            yield ReaderCall("", "", "", None, self.version, self.home.user, self.env, scratch, run)

    def ask(self, call: ReaderCall) -> Answer:
        signs = self.cage.MENTION_SIGNS
        answer = self.cage.ask(replace(call, text=defuse(call.text, signs)))
        if not answer.text.strip():
            raise ReaderUnavailable(f"`{self.path.stem}` gave no answer that can be read.")
        return answer._replace(text=answer.text.translate({ord(sign) + _FULL_WIDTH_OFFSET: sign for sign in signs}))


def defuse(text: str, signs: str) -> str:
    """Make *text* name no command and mention no file. Even with no tools, a client reads each `@path`."""
    return f"{FIRST_LINE}\n{text.translate({ord(sign): ord(sign) + _FULL_WIDTH_OFFSET for sign in signs})}"


def _remove_abandoned(parent: Path) -> None:
    for each in parent.glob("run-*"):
        with suppress(OSError):
            if time.time() - each.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(each)
