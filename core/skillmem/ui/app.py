"""The routes and the static files, behind the guard."""

import traceback
from collections.abc import Callable
from pathlib import Path

import apsw
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from skillmem import diagnostics
from skillmem.errors import BadInput, NotFound, Refused, UserError
from skillmem.render.json_views import Json
from skillmem.store.database import explain
from skillmem.text import replace_surrogates
from skillmem.ui.access import SIGN_IN, Access, AccessGuard
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext, WebSite
from skillmem.ui.routes import activity, decisions, health, inbox, library, memory, overview, rules

STATIC = Path(__file__).with_name("static")
#: In bytes. The owner's edit has room for the longest body, with every character spelled out.
MAX_REQUEST_BYTES, MAX_DECISION_BYTES = 1_000_000, 16_000_000
#: Any user of this machine can try to sign in.
MAX_SIGN_IN_BYTES = 1000

Handler = Callable[[RequestContext, Arguments], Json]

ROUTES: dict[str, tuple[str, Handler]] = {
    "/api/overview": ("GET", overview.show),
    "/api/inbox": ("GET", inbox.show),
    "/api/inbox/count": ("GET", inbox.count),
    "/api/library": ("GET", library.show),
    "/api/memory": ("GET", memory.show),
    "/api/activity": ("GET", activity.recent),
    "/api/stats": ("GET", activity.figures),
    "/api/try": ("POST", activity.try_prompt),
    "/api/rules/nearest": ("POST", rules.nearest),
    "/api/rules/left-out": ("GET", rules.left_out),
    "/api/log": ("GET", health.log),
    "/api/decisions": ("POST", decisions.decide),
}
# Named here, since the system's own table may call a script plain text, which a browser then refuses to run.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_STATUSES = {BadInput: 400, Refused: 403, NotFound: 404}


def application(site: WebSite, access: Access) -> ASGIApp:
    def sign_in(arguments: Arguments) -> Json:
        if credential := access.redeem(arguments.text("key")):
            return {"credential": credential}
        raise Refused("This address was already used, or belongs to an earlier run.")

    def with_store(handler: Handler) -> Callable[[Arguments], Json]:
        def answer(arguments: Arguments) -> Json:
            with site.request() as request:
                return handler(request, arguments)

        return answer

    files = [path for path in STATIC.rglob("*") if path.suffix in _TYPES]
    routes = [
        _file("/", STATIC / "index.html"),
        *(_file(f"/static/{path.relative_to(STATIC).as_posix()}", path) for path in files),
        _api(site, SIGN_IN, "POST", sign_in),
        _api(site, "/api/doctor", "GET", lambda _: health.doctor(site)),  # it needs no store that opens
        *(_api(site, path, method, with_store(handler)) for path, (method, handler) in ROUTES.items()),
    ]
    return AccessGuard(Starlette(routes=routes), access)


def _file(address: str, path: Path) -> Route:
    async def endpoint(request: Request) -> Response:
        return Response(path.read_bytes(), media_type=_TYPES[path.suffix])

    return Route(address, endpoint)


def _api(site: WebSite, address: str, method: str, answer: Callable[[Arguments], Json]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return JSONResponse(await run_in_threadpool(answer, await _arguments(request, _max_bytes(site, address))))
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception as error:
            return _failure(site, error)

    return Route(address, endpoint, methods=[method])


def _max_bytes(site: WebSite, address: str) -> int:
    if address == SIGN_IN:
        return MAX_SIGN_IN_BYTES
    return MAX_DECISION_BYTES if address == "/api/decisions" and site.owned else MAX_REQUEST_BYTES


async def _arguments(request: Request, max_bytes: int) -> Arguments:
    if request.method != "POST":
        return Arguments(request.query_params)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise BadInput(f"The request is larger than {max_bytes:,} bytes.")
    return Arguments.decode(bytes(body))


def _failure(site: WebSite, error: Exception) -> Response:
    cause = explain(error, site.home.store) if isinstance(error, apsw.Error) else error
    if isinstance(cause, UserError):
        status = next((status for kind, status in _STATUSES.items() if isinstance(cause, kind)), 503)
        return JSONResponse({"error": replace_surrogates(str(cause))}, status)
    # The frames alone: an error's own text may quote a memory, or the passphrase.
    message = f"A request failed ({type(error).__name__})."
    diagnostics.failed(site.home, "ui", message, "".join(traceback.format_tb(error.__traceback__)))
    return JSONResponse({"error": f"{message} This is a fault in skillmem; errors.log has the details."}, 500)
