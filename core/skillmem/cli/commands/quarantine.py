import shlex
from typing import Any

import click

from skillmem.cli.context import CliContext
from skillmem.cli.firewall import state_dir_option
from skillmem.cli.options import json_option
from skillmem.cli.output import report, table
from skillmem.errors import BadInput
from skillmem.firewall.scanner import scan_text
from skillmem.firewall.secrets import scrub
from skillmem.gateway import store_log
from skillmem.gateway.store_log import HeldCall
from skillmem.render.diff import when, whole
from skillmem.review import decisions, preview
from skillmem.store.quarantine import Held, HeldStatus, Route
from skillmem.trust.escaping import visible
from skillmem.trust.frame import frame
from skillmem.write import host_allowlist, screening

_OUTCOMES = {
    "accepted": "Released {id}: the server accepted it.",
    "refused": "The server did not store {id}, so it is still held.",
    "unanswered": "{id} was sent and the server never answered. It may be stored, so it will not be sent again.",
}
_MAX_HOSTS_SHOWN = 3
held_id_argument = click.argument("held_id", metavar="ID")


@click.group()
@state_dir_option
def command() -> None:
    """Look at the writes that the firewall holds, and release or drop them."""


@command.command("list")
@click.option("--all", "settled_too", is_flag=True, help="Also those that were released or dropped.")
@state_dir_option
@json_option
@click.pass_obj
def list_(cli: CliContext, settled_too: bool, as_json: bool) -> None:
    """List what is held, oldest first."""
    workspace = cli.workspace
    entries = workspace.store.quarantine.entries(None if settled_too else HeldStatus.HELD)
    entries = [held for held in entries if not cli.for_agent or held.scope in workspace.scopes()]
    listing = "Nothing is held."
    if entries and not as_json:
        listing = table(("ID", "WHEN", "STATUS", "FOR", "ORIGIN", "FINDINGS", "TEXT"), map(_row, entries))
        listing = frame(listing) if cli.for_agent else listing
    report(as_json, {"count": len(entries), "items": list(map(_facts, entries))}, listing)


@command.command()
@held_id_argument
@state_dir_option
@json_option
@click.pass_obj
def show(cli: CliContext, held_id: str, as_json: bool) -> None:
    """Show one entry, with its exact text."""
    held = store_log.in_reach(cli.workspace, held_id)
    # A gateway's entry is kept as it was sent, secrets and all.
    text = frame(scrub(_text(held)).text) if cli.for_agent else _text(held)
    report(
        as_json,
        _facts(held) | {"text": text},
        f"{_heading(held)}\n{text}" if cli.for_agent else _describe(cli, held),
    )


@command.command()
@held_id_argument
@click.argument("server", nargs=-1, metavar="[-- CMD...]")
@state_dir_option
@json_option
@click.pass_obj
def release(cli: CliContext, held_id: str, server: tuple[str, ...], as_json: bool) -> None:
    """Owner: carry out a held write, once. This does not approve it.

    A gateway's write goes through that gateway, or its server is started for it. CMD names another command.
    """
    owner, workspace = cli.owner, cli.workspace
    held = workspace.store.quarantine.take(store_log.in_reach(workspace, held_id).id)
    if held.route is Route.STORE and server:
        raise BadInput(f"{held.id} is for our own store, so it takes no command.")
    cli.show(_describe(cli, held))
    if held.route is Route.STORE:
        cli.confirm_or_abort("Save it, unapproved?")
        written = decisions.release(workspace, held.id, owner)
        document = {"ok": True, "id": held.id, "outcome": written.outcome, "message": written.message}
        report(as_json, document, written.message)
        return
    target = store_log.destination(held, server, cli.folder or cli.home.user, cli.env)
    line = shlex.join([*(f"{name}={value}" for name, value in target.variables.items()), *target.command])
    cli.show("Its server, which is started unless its gateway is running:")
    cli.show(preview.quoted(f"{line}  (in {target.folder})"))
    cli.confirm_or_abort("Send it?")
    outcome, reply = store_log.release_call(workspace, held.id, target, cli.env, owner)
    message = _OUTCOMES[outcome].format(id=held.id)
    document = {"ok": outcome == "accepted", "id": held.id, "outcome": outcome, "message": message, "reply": reply}
    report(as_json, document, f"{message} Its reply:\n{preview.quoted(reply[:2000])}" if reply else message)
    raise click.exceptions.Exit(0 if outcome == "accepted" else 1)


@command.command()
@held_id_argument
@state_dir_option
@json_option
@click.pass_obj
def drop(cli: CliContext, held_id: str, as_json: bool) -> None:
    """Owner: discard a held write. The log keeps its hash."""
    owner, held = cli.owner, store_log.in_reach(cli.workspace, held_id)
    if held.status is HeldStatus.HELD:
        cli.show(_describe(cli, held))
        cli.confirm_or_abort("Drop it?")
    decisions.drop(cli.workspace, held.id, owner)
    report(as_json, {"ok": True, "id": held.id}, f"Dropped {held.id}.")


@command.command()
@click.argument("address", metavar="HOST")
@click.option("--remove", is_flag=True, help="Stop allowing it.")
@json_option
@click.pass_obj
def allow(cli: CliContext, address: str, remove: bool, as_json: bool) -> None:
    """Owner: hold no more writes just for sending to HOST or fetching from it.

    HOST is a host, a URL or an e-mail address. Writes that are held already stay held.
    """
    owner = cli.owner
    if remove:
        host = host_allowlist.disallow_host(cli.workspace, address, owner)
    else:
        cli.confirm_or_abort(f"Allow {host_allowlist.parse_host(address)} in every project?")
        host = host_allowlist.allow_host(cli.workspace, address, owner)
    message = f"{host} is {'no longer ' if remove else ''}allowed."
    report(as_json, {"ok": True, "host": host, "allowed": not remove}, message)


@command.command()
@json_option
@click.pass_obj
def hosts(cli: CliContext, as_json: bool) -> None:
    """List the hosts that the owner has allowed."""
    allowed = host_allowlist.allowed_hosts(cli.workspace)
    report(as_json, {"count": len(allowed), "items": allowed}, visible("\n".join(allowed)) or "No host is allowed.")


def _facts(held: Held) -> dict[str, Any]:
    return {
        name: getattr(held, name) for name in ("id", "created_at", "status", "route", "origin", "findings", "sha256")
    }


def _heading(held: Held) -> str:
    origin = f", origin {held.origin}" if held.origin else ""
    return visible(
        f"{held.id} ({held.status}, for the {held.route}{origin}, {when(held.created_at)}): {', '.join(held.findings)}"
    )


def _text(held: Held) -> str:
    if draft := decisions.held_draft(held):
        return f"{draft.content.slug}\n{whole(draft.content)}"
    return call.text if (call := HeldCall.of(held)) else held.payload


def _row(held: Held) -> tuple[str, ...]:
    findings = " ".join(each for each in held.findings if not each.endswith((":INFO", ":LOW"))) or " ".join(
        held.findings
    )
    return held.id, when(held.created_at), held.status, held.route, held.origin or "-", findings, _excerpt(held)


def _excerpt(held: Held) -> str:
    """Return the start of the sentence that *held* was held for."""
    text = scrub(_text(held)).text
    worst = max(scan_text(text), key=lambda finding: finding.severity, default=None)
    start = worst.start if worst else 0
    words = " ".join(text[start : start + 500].split("\n")[0].split())
    return words if len(words) <= 70 else f"{words[:69]}…"


def _describe(cli: CliContext, held: Held) -> str:
    if draft := decisions.held_draft(held):
        lines = [_heading(held), preview.held(cli.workspace, draft.content, draft.provenance)]
        new_hosts = set(screening.hosts_to_allow(draft.content)) - set(host_allowlist.allowed_hosts(cli.workspace))
        for host in sorted(new_hosts)[:_MAX_HOSTS_SHOWN]:
            lines.append(visible(f"If you trust this host: skillmem quarantine allow {shlex.quote(host)}"))
        return "\n".join(lines)
    return f"{_heading(held)}\n{preview.quoted(_text(held)) if held.payload else 'Its text is no longer kept.'}"
