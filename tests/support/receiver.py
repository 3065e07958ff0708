"""An application's webhook endpoint, which checks each signature with the standard's own library."""

import base64
import inspect
from contextlib import asynccontextmanager

from aiohttp import web
from standardwebhooks import Webhook

from tests.support.commands import quiet_port

SECRET, OTHER_SECRET = (f"whsec_{base64.b64encode(letter * 32).decode()}" for letter in (b"a", b"b"))


class Receiver:
    def __init__(self):
        self.port = quiet_port()
        self.settings = {"webhook_url": f"http://127.0.0.1:{self.port}/hook", "webhook_secrets": SECRET}
        self.answer = lambda webhook: 204
        """Gives a status or a response."""
        self.attempts, self.taken = [], {}
        """The id of each attempt; and by id, each webhook that was answered with a success."""

    def data(self, kind="notification.created"):
        return [webhook["data"] for webhook in self.taken.values() if webhook["type"] == kind]

    @asynccontextmanager
    async def listening(self):
        runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", self.port).start()
            yield self
        finally:
            await runner.cleanup()

    async def _handle(self, request):
        webhook = Webhook(SECRET).verify(await request.read(), dict(request.headers))
        self.attempts.append(request.headers["webhook-id"])
        answer = self.answer(webhook)
        answer = await answer if inspect.isawaitable(answer) else answer
        response = web.Response(status=answer) if isinstance(answer, int) else answer
        if response.status < 300:
            self.taken[request.headers["webhook-id"]] = webhook
        return response
