"""Keep the list of hosts that the owner has allowed."""

import json

from skillmem.errors import BadInput, NotFound
from skillmem.firewall import addresses
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace

_ALLOWED_HOSTS_KEY = "allowed_hosts"
ALLOWED_EVENT, DISALLOWED_EVENT = "host-allowed", "host-disallowed"


def allowed_hosts(workspace: Workspace) -> list[str]:
    """Return the hosts that the owner has allowed. A write is not held just for sending to one or fetching from one."""
    return list(json.loads(workspace.store.meta(_ALLOWED_HOSTS_KEY) or "[]"))


def parse_host(address: str) -> str:
    """Return what allowing *address* would allow: a host, an account on a shared host, or one mailbox."""
    host = addresses.owner_of(address.strip())
    if "." not in host or not host.isascii() or not host.isprintable() or " " in host or "*" in host:
        raise BadInput("Give one host, URL or e-mail address in ASCII, such as sentry.example.com. No wildcards.")
    if addresses.is_shared(host):
        raise BadInput(f"Anybody can publish on {host}. Name the account too, as in {host}/NAME.")
    return host


def allow_host(workspace: Workspace, address: str, owner: Owner) -> str:
    """Allow *address* in every project, and return its host. Writes that are held already stay held."""
    host = parse_host(address)
    workspace.require_writable()
    with workspace.store.transaction():
        _store_hosts(workspace, {*allowed_hosts(workspace), host}, ALLOWED_EVENT, host, owner)
    return host


def disallow_host(workspace: Workspace, address: str, owner: Owner) -> str:
    host = addresses.owner_of(address.strip())
    workspace.require_writable()
    with workspace.store.transaction():
        if host not in (hosts := set(allowed_hosts(workspace))):
            raise NotFound("That host is not allowed. `skillmem quarantine hosts` lists those that are.")
        _store_hosts(workspace, hosts - {host}, DISALLOWED_EVENT, host, owner)
    return host


def _store_hosts(workspace: Workspace, hosts: set[str], event: str, host: str, owner: Owner) -> None:
    workspace.store.set_meta(_ALLOWED_HOSTS_KEY, json.dumps(sorted(hosts)))
    workspace.store.journal.append(event, host, origin="owner", route=owner.route)
