import os
import signal

import click

from skillmem.cli.context import CliContext
from skillmem.cli.firewall import judge_for, model_option, state_dir_option
from skillmem.cli.output import warn
from skillmem.errors import Refused
from skillmem.firewall.policy import LEVELS, choose
from skillmem.gateway import store_log
from skillmem.gateway.server import Server
from skillmem.settings import Settings


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("server", nargs=-1, required=True, metavar="-- CMD...")
@click.option("--policy", metavar="NAME|FILE", help="strict, balanced, permissive, or a JSON file of thresholds.")
@click.option(
    "--block-at",
    type=click.Choice(LEVELS[1:], case_sensitive=False),
    default="high",
    show_default=True,
    help="Without --policy: hold writes of no declared origin from this severity.",
)
@click.option("--scan-replies", is_flag=True, help="Also withhold poisoned text from the server's replies.")
@click.option("--judge", is_flag=True, help="Let a flagged write through if a model with no tools finds it benign.")
@model_option
@state_dir_option
@click.pass_obj
def command(
    cli: CliContext,
    server: tuple[str, ...],
    policy: str | None,
    block_at: str,
    scan_replies: bool,
    judge: bool,
    model: str | None,
) -> None:
    """Put the firewall in front of the MCP memory server that CMD starts, on stdio."""
    cli.require_named_store()
    folder, settings = cli.folder or cli.home.user, Settings.load(cli.home, cli.env)
    judge = judge or (settings.firewall_judge and not settings.isolates(folder, cli.home.user))
    with store_log.gateway(
        cli.home,
        Server.of(server, folder, cli.env),
        cli.env,
        # Streams of our own: Python cannot shut down while a thread waits on `sys.stdin`.
        (os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")),
        policy=choose(policy, block_at),
        judge=judge_for(cli, model, capped=True) if judge else None,
        scan_replies=scan_replies,
        complain=lambda text: warn(f"skillmem gateway: {text}"),
    ) as proxy:
        # Clients end a server with a signal, and the log must be written first.
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            signal.signal(getattr(signal, name, signal.SIGINT), lambda *_: proxy.interrupt())
        status = proxy.run()
    if proxy.complaint:
        raise Refused(proxy.complaint)
    raise click.exceptions.Exit(status)
