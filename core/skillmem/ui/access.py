"""Who may use the page: whoever opened a one-time address, and only from the page itself.

The credential travels in a header. A cookie would be sent to every other port of this machine too.
"""

import hashlib
import secrets
from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
SIGN_IN = "/api/session"

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class Access:
    """The addresses that were handed out and the credentials that they were swapped for. Both end with the process."""

    def __init__(self, port: int) -> None:
        self.port = port
        self._tickets: dict[bytes, Callable[[], object]] = {}
        self._credentials: set[bytes] = set()

    def address(self, used: Callable[[], object] = lambda: None) -> str:
        """Return an address that works once, and then calls *used*. No log holds the ticket: it is in the fragment."""
        ticket = secrets.token_urlsafe(32)
        self._tickets[_hash(ticket)] = used
        return f"http://{LOOPBACK}:{self.port}/#key={ticket}"

    def redeem(self, ticket: str) -> str | None:
        used = self._tickets.pop(_hash(ticket), None)
        if used is None:
            return None
        used()
        credential = secrets.token_urlsafe(32)
        self._credentials.add(_hash(credential))
        return credential

    def own_host(self, headers: Headers) -> bool:
        """Check the Host header. Any other name may be a stranger's, pointed at this machine."""
        return headers.get("host", "").lower() in (f"{LOOPBACK}:{self.port}", f"localhost:{self.port}")

    def own_origin(self, headers: Headers) -> bool:
        """Check the Origin header. A page's own GET has none, and a program without one still needs a credential."""
        return headers.get("origin") in (None, f"http://{headers.get('host')}")

    def signed_in(self, headers: Headers) -> bool:
        scheme, _, credential = headers.get("authorization", "").partition(" ")
        return scheme == "Bearer" and _hash(credential) in self._credentials


class AccessGuard:
    """Checks every request, and puts the content policy on every answer."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return

        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update({"Content-Security-Policy": POLICY, **_HEADERS})
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, with_policy)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        access, headers, path = self._access, Headers(scope=scope), scope["path"]
        if not access.own_host(headers):
            return JSONResponse({"error": f"This page answers only at {LOOPBACK}:{access.port}."}, 403)
        if not access.own_origin(headers):
            return JSONResponse({"error": "Another site cannot use this page."}, 403)
        public = path in ("/", SIGN_IN) or path.startswith("/static/")
        if not public and not access.signed_in(headers):
            return JSONResponse({"error": "Open the address that `skillmem ui` printed."}, 401)
        return None


def _hash(secret: str) -> bytes:
    """Hash a secret, so that the time of a look-up says nothing about it."""
    return hashlib.sha256(secret.encode("utf-8", "replace")).digest()
