"""One attempt to send a webhook, as Standard Webhooks says."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple

import aiohttp
import standardwebhooks

from feedloom import __version__
from feedloom.schemas.settings import Settings, split_list
from feedloom.streams.webhooks import Webhook

AT_ONCE = 128
ANSWER_SECONDS = 15
_ANSWER_BYTES = 64 * 2**10
_ABOUT_THE_WEBHOOK = (400, 409, 413, 415, 422)
_ABOUT_THE_LOAD = (429, 502, 503, 504)


class Failure(NamedTuple):
    cause: str
    is_refusal: bool = False
    """The endpoint is up, and objects to this webhook."""
    is_overload: bool = False
    """That the endpoint takes others meanwhile says nothing against this one."""


class Endpoint:
    def __init__(self, settings: Settings, session: aiohttp.ClientSession) -> None:
        self._url, self._session = settings.webhook_url, session
        self._signers = [standardwebhooks.Webhook(secret) for secret in split_list(settings.webhook_secrets)]

    async def send(self, webhook: Webhook) -> Failure | None:
        body, now = webhook.body, datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": webhook.webhook_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(webhook.webhook_id, now, body) for signer in self._signers),
        }
        try:
            async with self._session.post(
                self._url, data=body.encode(), headers=headers, allow_redirects=False
            ) as answer:
                # Only the status matters. A short body is read so that the connection can be used again.
                with suppress(EOFError):
                    await answer.content.readexactly(_ANSWER_BYTES)
        except TimeoutError:
            return Failure(f"the endpoint did not answer within {ANSWER_SECONDS} s")
        except (aiohttp.ClientError, ValueError) as error:  # its text may repeat the URL, which may hold a secret
            return Failure(f"the endpoint could not be reached ({type(error).__name__})")
        if 200 <= answer.status < 300:
            return None
        status = answer.status
        return Failure(f"the endpoint answered {status}", status in _ABOUT_THE_WEBHOOK, status in _ABOUT_THE_LOAD)


@asynccontextmanager
async def connect_endpoint(settings: Settings) -> AsyncIterator[Endpoint]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=AT_ONCE),
        timeout=aiohttp.ClientTimeout(total=ANSWER_SECONDS),
        headers={"user-agent": f"Feedloom/{__version__}"},
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    ) as session:
        yield Endpoint(settings, session)
