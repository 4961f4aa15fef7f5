"""Doctor's row on the agents' own instruction files."""

from collections.abc import Iterator

from skillmem.doctor.report import Check, Level
from skillmem.exchange.importing.rule_files import RuleFiles
from skillmem.workspace import Workspace


def check_rule_files(workspace: Workspace) -> Iterator[Check]:
    """File names are anyone's text and an agent may be reading, so the rows only count them."""
    files = RuleFiles(workspace.store.home.user, workspace.env)
    if leaked := files.leaked(workspace):
        detail = f"{len(leaked)} of this project's instruction files went to every project in an earlier import."
        yield Check("rule files", Level.WARNING, detail, "`skillmem import` makes them this project's rules.")
    elif new := files.unimported(workspace):
        detail = f"{len(new)} not imported, such as CLAUDE.md or AGENTS.md. `skillmem import` gives them to all agents."
        yield Check("rule files", Level.OK, detail)
