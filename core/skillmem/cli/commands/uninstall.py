from typing import Any

import click

from skillmem.agents import registry
from skillmem.cli import agent_flags
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import report, warn
from skillmem.errors import UserError
from skillmem.install import purge as purging
from skillmem.install import shim, wiring
from skillmem.trust.escaping import visible


@click.command(params=agent_flags.options("Take skillmem out of {}."))
@click.option("--all-agents", is_flag=True, help="Take it out of every agent, as when none is named.")
@click.option("--purge", is_flag=True, help="Owner: also delete the memories, keys, backups and settings.")
@click.option("--purge-db/--keep-db", default=False, hidden=True)
@click.option("--no-claude-code", is_flag=True, hidden=True)
@click.option("--no-codex", is_flag=True, hidden=True)
@click.option("--editors/--no-editors", default=True, hidden=True)
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
@json_option
@click.pass_obj
def command(
    cli: CliContext, /, all_agents: bool, purge: bool, purge_db: bool, dry_run: bool, as_json: bool, **flags: bool
) -> None:
    """Take out exactly what `init` put into the agents' files."""
    cli.refuse_agent()
    home, agents, purge = cli.home, registry.load(), purge or purge_db
    named = [] if all_agents else agent_flags.named(flags)
    chosen = [agent for agent in named or agents.values() if not _is_excluded(agent.NAME, flags)]
    partial = len(chosen) < len(agents)
    if purge and partial:
        raise click.UsageError(
            "--purge deletes the memory that all agents share, so it cannot leave some of them wired."
        )
    to_delete = purging.ours(home) if purge else []
    if purge and not dry_run:
        cli.require_owner()
        cli.show("\n".join(["This deletes, for good:", *(f"  {path}" for path in to_delete)]))
        cli.confirm_or_abort("Delete all memories, keys and backups?")

    results: list[dict[str, Any]] = []
    lines = []
    for agent in chosen:
        try:
            plan = (wiring.removal if dry_run else wiring.unwire)(agent, home, cli.env)
        except UserError as error:
            results.append({"agent": agent.NAME, "files": [], "error": str(error)})
            warn(f"{agent.TITLE}: {visible(str(error))}")
            continue
        manual, diff = list(plan.manual.values()), {"diff": plan.diff} if dry_run else {}
        results.append({"agent": agent.NAME, "files": plan.files, "manual": manual, **diff})
        if plan.files:
            done = plan.diff.rstrip() if dry_run else f"{agent.TITLE}: removed from {', '.join(map(str, plan.files))}"
            lines += [visible(done), *plan.notes]
        lines += map(visible, manual)

    # After a failure the records stay, so that the next run can finish the job.
    ok = not any("error" in result for result in results)
    if ok and not lines:
        lines.append("No agent's files needed a change.")
    if dry_run:
        lines += [f"Would delete {path}" for path in to_delete]
    elif ok:
        if not partial or not any(wiring.wired(agent, home) for agent in agents.values()):
            shim.remove(home)
        if purge:
            lines += ["Deleted our data.", *(f"Left {path}, which is not ours." for path in purging.purge(home))]
        elif home.store.exists():
            lines.append(f"Your memories are still in {home.store}; `skillmem uninstall --purge` deletes them.")
    document = {"ok": ok, "dry_run": dry_run, "agents": results, "purged": purge and ok and not dry_run}
    report(as_json, document, "\n".join(lines))
    if not ok:
        raise click.exceptions.Exit(1)


def _is_excluded(agent: str, flags: dict[str, bool]) -> bool:
    """Return whether a flag of skillmem 0.13 excludes *agent*.

    Its "editors" are the agents without a flag of their own.
    """
    return flags.get("no_" + agent.replace("-", "_"), not flags["editors"])
