"""The console and the API reference: built files that hold no data, and load nothing from another host."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated

from litestar import Response, get
from litestar.exceptions import NotFoundException
from litestar.params import PathParameter

from feedloom.api.access.gate import Access

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; "
)
_CONSOLE_POLICY = _POLICY + "img-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'"
_REFERENCE_POLICY = _POLICY + "img-src 'self' data:"  # Swagger UI has icons in its styles, and writes Markdown as HTML


@cache
def _contents() -> dict[str, bytes]:
    listed = files("feedloom.api").joinpath("console").iterdir()
    return {each.name: each.read_bytes() for each in listed if PurePath(each.name).suffix in _TYPES}


def _file(name: str, policy: str = _CONSOLE_POLICY) -> Response[bytes]:
    if name not in _contents():
        raise NotFoundException
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}
    return Response(_contents()[name], media_type=_TYPES[PurePath(name).suffix], headers=headers)


@get("/", access=Access.ANYONE)
async def console() -> Response[bytes]:
    return _file("console.html")


@get("/docs", access=Access.ANYONE)
async def reference() -> Response[bytes]:
    return _file("reference.html", _REFERENCE_POLICY)


@get("/console/{name:str}", access=Access.ANYONE)
async def asset(name: Annotated[str, PathParameter()]) -> Response[bytes]:
    return _file(name)


ROUTES = (console, reference, asset)
