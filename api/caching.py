"""What a CDN or a browser may keep: a public post for a minute, and nothing else."""

import hashlib
from typing import Any

import msgspec
from litestar import MediaType, Response
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from feedloom.api.inputs import AnyRequest

_PUBLIC = "public, max-age=60"
_PRIVATE = b"private, no-store"


def private_by_default(app: ASGIApp) -> ASGIApp:
    async def with_header(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_header(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = dict(message["headers"])
                if headers.setdefault(b"cache-control", _PRIVATE) != _PRIVATE:
                    headers[b"vary"] = b"Authorization, Origin"  # set last, since the CORS layer would replace it
                message["headers"] = list(headers.items())
            await send(message)

        await app(scope, receive, send_with_header)

    return with_header


def public_response(request: AnyRequest, content: object) -> Response[Any]:
    body = msgspec.json.encode(content)
    etag = f'"{hashlib.blake2b(body, digest_size=12).hexdigest()}"'
    headers = {"Cache-Control": _PUBLIC, "ETag": etag}
    known = ",".join(request.headers.getall("If-None-Match", []))
    if {each.strip().removeprefix("W/") for each in known.split(",")} & {etag, "*"}:
        return Response(b"", status_code=304, headers=headers)
    return Response(body, media_type=MediaType.JSON, headers=headers)
