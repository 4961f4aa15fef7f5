import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import report, warn


@click.command()
@click.option("--port", type=click.IntRange(0, 65_535), default=0, help="By default any free one.")
@click.option("--no-open", is_flag=True, help="Print the address, and start no browser.")
@json_option
@click.pass_obj
def command(cli: CliContext, port: int, no_open: bool, as_json: bool) -> None:
    """Serve the web page on this machine, and print its one-time address. It is read-only for all but the owner."""
    # `--help` imports every command, and should not wait for a web server.
    from skillmem.ui.context import WebSite
    from skillmem.ui.server import WebServer

    cli.require_named_store()
    owner = cli.owner if cli.is_owner else None
    site = WebSite(cli.home, cli.env, cli.folder, owner=owner, for_agent=cli.for_agent, clock=cli.clock)
    with WebServer(site, port) as server, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # not under nohup
            signal.signal(signal.SIGHUP, lambda *_: server.stop())  # a closed terminal leaves no scratch files
        address = server.access.address()
        report(as_json, {"address": address, "port": server.access.port, "owner": site.owned}, address)
        if owner:
            warn("The address works once. Enter prints another; Ctrl-C stops the page.")
            _on_enter(lambda: warn(server.access.address()))
        else:
            warn("The address works once. The page is read-only: to decide, run `skillmem ui` in your own terminal.")
        if not no_open and _has_browser(cli):
            server.open_browser()
        server.run()


def _has_browser(cli: CliContext) -> bool:
    """Without a display, a text browser would take over the terminal."""
    return sys.platform in ("darwin", "win32") or any(map(cli.env.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


def _on_enter(act: Callable[[], None]) -> None:
    if sys.platform != "win32":  # as a background job we would be stopped for reading; this way the read fails
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)

    def listen() -> None:
        # Unbuffered, or this thread would hold a lock that the interpreter needs to exit.
        with suppress(OSError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
            while keyboard.readline():
                act()

    threading.Thread(target=listen, daemon=True).start()
