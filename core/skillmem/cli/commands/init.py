import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from skillmem import settings
from skillmem.agents import registry
from skillmem.agents.contract import Agent
from skillmem.cli import agent_flags, syncing
from skillmem.cli.commands import migrate
from skillmem.cli.commands.backfill import offer_backfill
from skillmem.cli.context import DEFAULT_AGENT, CliContext
from skillmem.cli.importing import offer_rule_files, offer_switch
from skillmem.cli.options import json_option
from skillmem.cli.output import progress, report, warn
from skillmem.errors import Refused, UserError
from skillmem.install import shim, wiring
from skillmem.llm.announcements import announce
from skillmem.recall import index
from skillmem.recall.model_files import fetch
from skillmem.recall.vector_updates import status
from skillmem.settings import Settings
from skillmem.store import Store
from skillmem.store.database import Vanished
from skillmem.sync import setup
from skillmem.trust.escaping import visible

RECAPS_ON = (
    "Recaps are on. Where it can, each agent writes its own: with no tools, on your own plan, at most {} calls a day.\n"
    "  To turn them off: `skillmem config recap.enabled false`. To use no model: `skillmem config recap.reader none`."
)


def _ignored(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value:
        warn(f"{option.opts[0]} is ignored: every installed command names the shim.")


def _hooks(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value == "none":
        raise click.BadParameter("an agent is wired whole. Use --no-agents, and give it `skillmem mcp` as a server.")


@click.command(params=agent_flags.options("Wire {}."))
@click.option("--all-agents", is_flag=True, help="Wire every agent that is found.")
@click.option("--no-agents", is_flag=True, help="Make the store and fetch the model, and wire no agent.")
@click.option("--no-recap", is_flag=True, help="Turn off the summaries of conversations.")
@click.option("--from", "remote", metavar="REMOTE", help="Take the memories in this git remote, and sync with it.")
@click.option("--team", is_flag=True, help="With --from: insist that it is a team's remote, whatever it says.")
@click.option("--dry-run", is_flag=True, help="Show the changes to the agents' files, and make none.")
@click.option("--migrate-existing/--skip-migrate", "migrating", hidden=True)  # these three are skillmem 0.13's
@click.option("--mcp-binary", hidden=True, expose_value=False, callback=_ignored)
@click.option(
    "--hooks", type=click.Choice(["full", "minimal", "none"]), hidden=True, expose_value=False, callback=_hooks
)
@json_option
@click.pass_obj
def command(
    cli: CliContext,
    /,
    all_agents: bool,
    no_agents: bool,
    no_recap: bool,
    remote: str | None,
    team: bool,
    dry_run: bool,
    migrating: bool,
    as_json: bool,
    **flags: bool,
) -> None:
    """Make the store, fetch the model and wire the agents: Claude Code, if none is named."""
    home, env = cli.home, cli.env
    if team and not remote:
        raise click.UsageError("--team goes with --from.")
    if cli.for_agent and (no_recap or remote):
        raise Refused("An agent cannot give --no-recap or --from. Run that in a terminal of your own.")
    if shim.path(home).exists() and not shim.current(home, env):
        cli.refuse_agent()  # or an agent could point every hook at a store and keys of its own making
    document: dict[str, Any] = {"dry_run": dry_run, "store": home.store}
    lines, asks = [], cli.is_owner and not (as_json or dry_run)
    if shim.throwaway(Path(sys.prefix)):
        warn(f"Warning: the hooks stop when this throwaway environment is cleaned up. {shim.LASTING_INSTALL}")
    if not dry_run:
        if no_recap and Settings.load(home, {}).recap_enabled:
            settings.change(home, "recap.enabled", False)
        lines += _prepare(cli, document)
        shim.install(home, env)
        if remote:
            joined, result = setup.set_up_from(cli.workspace, remote, team=team)
            document["sync"] = syncing.as_json(cli, joined, result)
            lines += [*syncing.lines(cli, {joined: result}), *syncing.unaccepted(cli)]
    agents = [] if no_agents else _chosen(cli, agent_flags.named(flags), all_agents)
    if all_agents:
        found = [agent.TITLE for agent in agents if wiring.detected(agent, home, env)]
        lines.append(f"Found: {', '.join(found) or 'no agent'}.")
    document["agents"] = [_wire(cli, agent, dry_run, lines) for agent in agents]
    document["ok"] = not any(each.get("error") for each in (*document["agents"], document.get("sync", {})))
    current = Settings.load(home, env)
    document["recaps"] = not no_recap and current.recap_enabled
    if not dry_run:
        lines.append(RECAPS_ON.format(current.recap_daily_cap) if document["recaps"] else "Recaps are off.")
        if not (as_json or cli.for_agent) and (new := [each for each in agents if announce(home, current, each)]):
            lines.append(f"  From now on, that uses your plan for {', '.join(each.TITLE for each in new)}.")
        if document["ok"] and agents:
            start = "Make those changes, then start" if any(each["manual"] for each in document["agents"]) else "Start"
            lines.append(f"{start} a new conversation, and memory is on. `skillmem doctor` checks it all.")
            if not asks:
                lines.append("`skillmem backfill` learns from the conversations that are already on this disk.")
    report(as_json, document, "\n".join(lines))
    if not dry_run and not cli.for_agent and not (as_json and cli.terminal):
        offer_switch(cli)
        offer_rule_files(cli)
    if migrating and not dry_run:
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            click.get_current_context().invoke(migrate.command)
    if not document["ok"]:
        raise click.exceptions.Exit(1)
    if asks and agents:
        offer_backfill(cli.workspace)


def _prepare(cli: CliContext, document: dict[str, Any]) -> list[str]:
    """The store and the model. Without a model everything works on words, so that is no failure."""
    home, semantic = cli.home, Settings.load(cli.home, cli.env).recall_semantic
    with _opened(cli) as store:
        index.ensure(store)
        trouble = None
        if semantic:
            try:
                with progress("Fetching the model") as advance:
                    fetch(home, cli.env, advance)
            except UserError as error:
                trouble = str(error)
        found = status(store, home, semantic)
    limitation = found.limitation and (trouble or found.limitation)
    document |= {"mode": found.mode, "model": found.model, "limitation": limitation}
    recall = f"by words alone. {limitation}" if limitation else f"by words and by meaning ({found.model})."
    unfetched = [f"  The newer model was not fetched. {trouble}"] if trouble and not limitation else []
    return [f"Store: {home.store}", f"Recall: {recall}", *unfetched]


def _opened(cli: CliContext) -> Store:
    try:
        return Store.open(cli.home, create=True)
    except Vanished:
        cli.refuse_agent()
        warn(f"The store at {cli.home.store} was gone, so this one is empty. `skillmem restore` takes a backup.")
        cli.home.store_pointer.unlink()
        return Store.open(cli.home, create=True)


def _chosen(cli: CliContext, named: list[Agent], all_agents: bool) -> list[Agent]:
    agents = registry.load()
    if all_agents:
        return [each for each in agents.values() if each in named or wiring.detected(each, cli.home, cli.env)]
    return named or [agents[DEFAULT_AGENT]]


def _wire(cli: CliContext, agent: Agent, dry_run: bool, lines: list[str]) -> dict[str, Any]:
    found = wiring.detected(agent, cli.home, cli.env)
    try:
        plan = (wiring.plan if dry_run else wiring.wire)(agent, cli.home, cli.env)
    except UserError as error:
        warn(f"{agent.TITLE} was not wired: {visible(str(error))}")
        return {"agent": agent.NAME, "found": found, "files": [], "error": str(error)}
    if not plan.files:
        lines.append(f"{agent.TITLE}: {'a step is left for you' if plan.manual else 'wired already'}.")
    elif dry_run:
        lines.append(visible(plan.diff.rstrip()))
    else:
        later = "" if found else " It was not found here; this holds once it is installed."
        lines.append(f"{agent.TITLE}: wired in {', '.join(map(str, plan.files))}.{later}")
    lines += [f"  {note}" for note in plan.notes]
    lines += map(visible, plan.manual.values())
    return {
        "agent": agent.NAME,
        "found": found,
        "files": plan.files,
        "notes": plan.notes,
        "manual": list(plan.manual.values()),
        **({"diff": plan.diff} if dry_run else {}),
    }
