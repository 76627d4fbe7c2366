"""The web app: read-only pages, figures, the API and monitoring. It starts no Prefect."""

from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Literal

import fastapi
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from iceblink import __version__, exports
from iceblink.errors import BadInput, IceblinkError, NotEnoughData, UnknownName
from iceblink.service.home import Home
from iceblink.settings import load_settings
from iceblink.web import api, monitoring
from iceblink.web.guards import guarded
from iceblink.web.parameters import Choice, TheHome

STATIC = Path(__file__).parent / "static"
STATUS_CODES = {UnknownName: 404, NotEnoughData: 404, BadInput: 400, IceblinkError: 503}
Asked = Annotated[Choice, fastapi.Query()]

# The pages and figures are imported on first use: matplotlib takes a second, and the API none.
router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)


def create_app(home_folder: Path | str | None = None) -> FastAPI:
    home = Home(load_settings(home_folder), creates_archive=False)
    # FastAPI's own documentation pages load their scripts from elsewhere.
    app = FastAPI(title="iceblink", version=__version__, docs_url=None, redoc_url=None)
    app.state.home = home
    for routes in (api.router, monitoring.router, router):
        app.include_router(routes)
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in (IceblinkError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(guarded, home.settings.server)
    return app


@router.get("/")
def front(home: TheHome, request: Request) -> str:
    from iceblink.web import pages

    prefect = request.base_url.replace(scheme="http", port=home.settings.server.prefect_port)
    return pages.front(pages.Site(home, prefect_url=str(prefect)))


@router.get("/api")
def reference(home: TheHome, request: Request) -> str:
    from iceblink.web import pages

    return pages.Site(home).render("api", paths=request.app.openapi()["paths"])


@router.get("/products/{product}")
@router.get("/products/{product}/{page}")
def product_page(product: str, asked: Asked, home: TheHome, request: Request) -> str:
    from iceblink.web import pages

    if (name := request.path_params.get("page", "outlook")) not in pages.PRODUCT_PAGES:
        raise UnknownName.among("page", name, pages.PRODUCT_PAGES)
    return pages.PRODUCT_PAGES[name](pages.Site(home), asked.query(product))


@router.get("/figures/{product}/{kind}.{suffix}")
def figure(
    product: str,
    kind: str,
    suffix: Literal["png", "csv"],
    asked: Asked,
    home: TheHome,
    request: Request,
) -> Response:
    from iceblink.web import gallery

    query = asked.query(product)
    if suffix == "png":
        return Response(gallery.picture(home, kind, query), media_type="image/png")
    rows = exports.to_csv(gallery.numbers(home, kind, query))
    return api.download(request, rows, "text/csv", f"{query.product}-figure.csv")


def _explain(request: Request, error: Exception) -> Response:
    code, text = _outcome(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    if request.url.path.startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": text}, code, headers)
    from iceblink.web import pages

    site = pages.Site(request.app.state.home)
    page = site.render("message", heading=HTTPStatus(code).phrase, text=text)
    return HTMLResponse(page, code, headers)


def _outcome(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return (
            error.status_code,
            "there is no such page" if error.status_code == 404 else error.detail,
        )
    if isinstance(error, RequestValidationError):
        faults = [(*fault["loc"][1:], fault["msg"]) for fault in error.errors()]
        return 400, "; ".join(": ".join(map(str, f)).replace("Value error, ", "") for f in faults)
    for kind, code in STATUS_CODES.items():
        if isinstance(error, kind):
            return code, str(error)
    return 500, "something went wrong here; the server's log has the cause"
