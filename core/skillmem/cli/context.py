"""The context of a command: its store, and whether the owner, a script or an agent is running it."""

import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import click

from skillmem.agents import registry
from skillmem.capture.exposure import attribute
from skillmem.cli.output import warn
from skillmem.errors import BadInput, Broken, Refused
from skillmem.home import Home
from skillmem.install import jobs
from skillmem.memory import GLOBAL, Memory, Origin, Provenance
from skillmem.store import backups
from skillmem.store.activity import Activity
from skillmem.store.database import Clock
from skillmem.store.journal import JournalCheckpoint
from skillmem.sync import schedule
from skillmem.trust import owner
from skillmem.trust.owner import Owner, is_terminal
from skillmem.workspace import Workspace

#: `init` wires this agent when none is named, and `hook` and `demo` speak its dialect.
DEFAULT_AGENT = "claude-code"
#: The commands that make a store at a path that `--db` names.
_STORE_CREATING_COMMANDS = ("init", "import", "import-vault", "migrate", "restore")


class CliContext:
    """A command's environment, workspace and prompts. Commands get one with `@click.pass_obj`."""

    def __init__(
        self, env: Mapping[str, str], folder: Path | None = None, clock: Clock = time.time, *, syncs: bool = False
    ) -> None:
        self.syncs = syncs  #: start a background sync after a command that changed the store
        self.env = dict(env)
        self.clock = clock
        self.folder = folder
        if folder is None:
            with suppress(OSError):  # the working folder may have been deleted
                self.folder = Path(os.getcwd())

    @cached_property
    def home(self) -> Home:
        return Home.locate(self.env)

    @cached_property
    def agent(self) -> str | None:
        """The agent whose shell this is, or None."""
        return owner.agent_shell(self.env, registry.load().values())

    @property
    def for_agent(self) -> bool:
        return self.agent is not None

    @property
    def terminal(self) -> bool:
        return is_terminal(sys.stdin) and (is_terminal(sys.stdout) or is_terminal(sys.stderr))

    @cached_property
    def workspace(self) -> Workspace:
        self.require_named_store()
        workspace = Workspace.open(self.home, self.env, self.folder, for_agent=self.for_agent, clock=self.clock)
        context = click.get_current_context().find_root()
        context.with_resource(workspace)
        context.call_on_close(
            partial(self._follow_up, workspace, workspace.store.journal.head(), context.invoked_subcommand)
        )
        workspace.require_unpaused()
        workspace.follow_remote()
        if workspace.left_behind():
            from skillmem.review import mixed_projects

            with suppress(Broken):  # reading goes on while the store cannot be written
                mixed_projects.reclaim(workspace)
        return workspace

    def require_named_store(self) -> None:
        """Refuse a mistyped path. `SKILLMEM_DB` may still name the first store on a machine."""
        home, context = self.home, click.get_current_context()
        if not home.store_is_moved or home.store.exists() or context.info_name in _STORE_CREATING_COMMANDS:
            return
        if JournalCheckpoint(home).read()[0]:
            return  # it was there, and opening it says what to do
        if context.find_root().params.get("db") or (home.data / "store.db").exists():
            raise BadInput(
                f"There is no store at {home.store}. Check the path, or make one there with "
                "`skillmem --db PATH init`, `import` or `sync init`."
            )

    def _follow_up(self, workspace: Workspace, head_before: tuple[int, str], command: str | None) -> None:
        """After a command that changed the store: the day's backup, and a sync in the background."""
        if workspace.store.journal.head() == head_before:
            return
        if command != "import":  # it can be run again, and should return at once
            try:
                backups.daily(workspace.store, workspace.settings.store_backups)
            except (Broken, OSError) as error:
                warn(f"The change is saved, but the daily backup failed: {error}")
        if self.syncs and command not in ("sync", "init"):
            for job in schedule.due(workspace):
                jobs.start(job, self.env)

    @cached_property
    def owner(self) -> Owner:
        """The owner, if that is who is running this. Otherwise it raises Refused."""
        return owner.check(self.env, registry.load().values(), terminal=self.terminal, passphrase=self.passphrase)

    @property
    def is_owner(self) -> bool:
        return self.terminal and not self.for_agent

    def require_owner(self) -> Owner:
        return self.owner

    def refuse_agent(self) -> None:
        """Raise Refused in an agent's shell. Scripts are allowed."""
        if self.for_agent:
            raise Refused("An agent cannot run this command. Run it in a terminal of your own.")

    def memory(self, slug: str, project: str | None, everywhere: bool, *, live: bool = True) -> Memory:
        """The memory that *slug* and the scope options name. For the owner, an ambiguous slug is an error."""
        scopes = [GLOBAL] if everywhere else self.workspace.scopes(project)
        return self.workspace.find(slug, scopes, strict=self.is_owner, live=live)

    @property
    def provenance(self) -> Provenance:
        """The provenance of what this command writes."""
        if self.is_owner:
            return Provenance(Origin.OWNER, exposure=())
        workspace = self.workspace
        declared = Provenance(Origin.AGENT, self.agent or "", branch=workspace.place.branch if workspace.place else "")
        with Activity(workspace.store) as activity:
            return attribute(workspace, activity, declared)

    def show(self, text: str) -> None:
        """Show *text* to the person at the terminal, even if stdout goes to a file."""
        click.echo(text, err=not is_terminal(sys.stdout))

    def ask(self, question: str) -> str:
        """Ask, and return the letter typed, or that of yes, no or quit.

        Any other word gives "": "stop" must not mean `s`.
        """
        assert self.terminal
        click.echo(f"{question}: ", nl=False, err=not is_terminal(sys.stdout))
        line = sys.stdin.readline()
        answer = line.strip().lower() if line else "q"
        return answer[0] if len(answer) == 1 or answer in ("yes", "no", "quit") else ""

    def confirm(self, question: str) -> bool:
        return self.ask(f"{question} [y/N]") == "y"

    def confirm_or_abort(self, question: str) -> None:
        if not self.confirm(question):
            raise Refused("Nothing was changed.")

    def passphrase(self, prompt: str = "Passphrase") -> str:
        return str(click.prompt(prompt, hide_input=True, default="", show_default=False, err=True))
