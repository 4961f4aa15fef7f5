"""Listen on loopback, and open the browser."""

import html
import socket
import tempfile
import threading
import webbrowser
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import uvicorn

from skillmem.errors import Refused
from skillmem.files import private_folder
from skillmem.ui.access import LOOPBACK, Access
from skillmem.ui.app import application
from skillmem.ui.context import WebSite


class WebServer:
    """It listens from the moment it is made, so an address can be opened before `run` is called."""

    def __init__(self, site: WebSite, port: int = 0) -> None:
        try:
            self.listener = socket.create_server((LOOPBACK, port))
        except OSError as error:
            site.close()
            cause = str(error.strerror).partition(" (while")[0]  # `os.strerror` does not know Windows' socket errors
            raise Refused(f"Port {port} cannot be used ({cause}). Name another, or leave out --port.") from error
        self._site = site
        self._cleanup = ExitStack()
        self._cleanup.callback(site.close)
        self._cleanup.callback(self.listener.close)
        self.access = Access(self.listener.getsockname()[1])
        config = uvicorn.Config(
            application(site, self.access),
            log_config=None,
            log_level="critical",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    def open_browser(self) -> None:
        """Open the page through a private file that redirects, since every user can read a program's arguments."""
        handle, name = tempfile.mkstemp(".html", "open-", private_folder(self._site.home.state))
        page = Path(name)
        self._cleanup.callback(page.unlink, missing_ok=True)
        address = html.escape(self.access.address(used=lambda: page.unlink(missing_ok=True)))
        with open(handle, "w", encoding="utf-8") as file:
            file.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">')
            file.write(f'<title>skillmem</title><a href="{address}">Open skillmem</a>')
        threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()

    def run(self) -> None:
        """Serve until `stop`, or a signal."""
        self._server.run([self.listener])

    def stop(self) -> None:
        self._server.should_exit = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()
