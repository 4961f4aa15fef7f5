import click

from skillmem.cli import syncing
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, text
from skillmem.cli.output import counted, report, table
from skillmem.errors import BadInput, NotFound, Refused
from skillmem.render.json_views import Json
from skillmem.sync import notices, status
from skillmem.trust.accepted_keys import EVERYWHERE, as_name, is_key
from skillmem.trust.escaping import visible
from skillmem.trust.keys import fingerprint


@click.group()
def command() -> None:
    """See or change whose approvals count on this machine."""


@command.command("ls")
@json_option
@click.pass_obj
def ls(cli: CliContext, as_json: bool) -> None:
    """List this machine's key, the accepted and revoked ones, and others that signed approvals on a remote."""
    items = _list_keys(cli)
    rows = [
        (item["fingerprint"], item["name"] or "", item["status"], item["scope"] or "", item["key"]) for item in items
    ]
    shown = table(("fingerprint", "name", "status", "for", "key"), rows) if rows else "There are no keys yet."
    report(as_json, {"count": len(items), "items": items}, shown)


@command.command()
@click.argument("key")
@click.option(
    "--project", type=text, metavar="NAME", help="For this project alone, as for a teammate. `.` is this one."
)
@click.option("--name", type=text, help="Whose key it is; by default what it calls itself.")
@json_option
@click.pass_obj
def accept(cli: CliContext, key: str, project: str | None, name: str | None, as_json: bool) -> None:
    """Owner: let approvals signed by KEY count here. KEY is a whole key, or a fingerprint from `keys ls`."""
    owner, workspace = cli.owner, cli.workspace
    workspace.require_writable()
    keys, public = workspace.approvals.keys, _resolve_key(cli, key)
    if public == keys.public:
        raise Refused("That is this machine's own key. Its approvals count here already.")
    reach = _reach(cli, project)
    if keys.revoked(public, reach):
        raise Refused("That key was revoked, which is for good. Its holder needs a new one.")
    where = "EVERY project" if reach == EVERYWHERE else f"the project {visible(workspace.project_name(reach))}"
    cli.show(f"Fingerprint: {fingerprint(public)}")
    name = as_name(name or keys.names.get(public) or status.claimed_names(workspace).get(public, ""))
    if name:
        cli.show(f"Its rules will show the name {visible(name)}. Anyone can claim a name: trust the fingerprint.")
    cli.show("Compare it with `skillmem keys ls` on the other machine. Anyone who can push can put a key on a remote.")
    cli.confirm_or_abort(f"Let this key approve, change and withdraw rules in your name, in {where}?")
    keys.accept(public, reach, owner.signer(keys))
    if name:
        keys.names.set(public, name)
    _sync_and_report(cli, as_json, public, f"Accepted {fingerprint(public)}, for {where}.")


@command.command()
@click.argument("key")
@json_option
@click.pass_obj
def revoke(cli: CliContext, key: str, as_json: bool) -> None:
    """Owner: end KEY and its approvals for good, here and on each machine that accepts this one's key."""
    cli.require_owner()
    workspace = cli.workspace
    workspace.require_writable()
    keys, public = workspace.approvals.keys, _resolve_key(cli, key)
    if public == keys.public:
        raise Refused("That is this machine's own key. Revoke it from a machine that the others accept.")
    cli.show(f"Fingerprint: {fingerprint(public)}")
    cli.confirm_or_abort("Revoke this key for good? What it alone approved becomes unapproved.")
    ended = counted(notices.revoke(workspace, public, EVERYWHERE, keys.sync_key().key), "memory", "memories")
    _sync_and_report(cli, as_json, public, f"Revoked {fingerprint(public)}. No longer approved: {ended}.")


@command.command("name")
@click.argument("name", type=text)
@click.argument("key", required=False)
@json_option
@click.pass_obj
def set_name(cli: CliContext, name: str, key: str | None, as_json: bool) -> None:
    """Owner: name KEY, or this machine's key. Teams are told your own key's name, by default git's user.name."""
    cli.require_owner()
    cli.workspace.require_writable()
    keys = cli.workspace.approvals.keys
    if not name or as_name(name) != name:
        raise BadInput("A key's name is 1 to 40 letters, digits, single spaces or . @ ' -")
    public = _resolve_key(cli, key) if key else keys.sync_key().key
    keys.names.set(public, name)
    _sync_and_report(cli, as_json, public, f"{fingerprint(public)} is now called {visible(name)}.")


def _sync_and_report(cli: CliContext, as_json: bool, public: str, message: str) -> None:
    results = syncing.run(cli)
    synced = [syncing.as_json(cli, *each) for each in results.items()]
    document = {"ok": True, "key": public, "fingerprint": fingerprint(public), "remotes": synced}
    report(as_json, document, "\n".join([message, *syncing.lines(cli, results)]))


def _reach(cli: CliContext, project: str | None) -> str:
    workspace = cli.workspace
    if project is None:
        return EVERYWHERE
    if project == "." and workspace.place is None:
        raise BadInput("This folder is no project's. Run this in the project's folder, or give its name.")
    return (
        workspace.own_scope() if project == "." or workspace.is_here(project) else workspace.named_project(project).id
    )


def _list_keys(cli: CliContext) -> list[Json]:
    workspace = cli.workspace
    keys = workspace.approvals.keys
    rows: list[tuple[str, str, str | None]] = [(keys.public, "this machine", EVERYWHERE)] if keys.public else []
    rows += [(each.key, "accepted" if each.signature else "provisioned", each.reach) for each in keys.accepted()]
    rows += [(key, "revoked", reach) for key, reaches in keys.revocations().items() for reach in reaches]
    rows += [(key, "not accepted", None) for key in status.unknown_keys(workspace)]

    def named(reach: str | None) -> str | None:
        if reach in (None, EVERYWHERE):
            return reach and "every project"
        return "this project" if cli.for_agent else workspace.project_name(reach) or reach

    claimed = {} if cli.for_agent else status.claimed_names(workspace)  # untrusted text

    def name(key: str) -> str | None:
        return keys.names.get(key) or (f"calls itself {claimed[key]}" if key in claimed else None)

    return [
        {"key": key, "fingerprint": fingerprint(key), "name": name(key), "status": state, "scope": named(reach)}
        for key, state, reach in rows
        if not cli.for_agent or reach in (None, EVERYWHERE, *workspace.scopes())
    ]


def _resolve_key(cli: CliContext, given: str) -> str:
    """Return the key that *given* names. A partial fingerprint is refused: someone could make a key to match it."""
    wanted = given.strip().lower()
    if is_key(wanted):
        return wanted
    if len(wanted) != len(fingerprint("")):
        raise BadInput(
            "Give a whole key (64 hex digits) or a whole fingerprint (32), as `skillmem keys ls` shows them."
        )
    for item in _list_keys(cli):
        if item["fingerprint"] == wanted:
            return str(item["key"])
    raise NotFound("No key known here has that fingerprint. Run `skillmem sync` first, or give the whole key.")
