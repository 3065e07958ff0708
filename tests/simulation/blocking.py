"""The real SQLite and Redis, called so that they block. Waiting for a thread or a socket would let chance in."""

import asyncio
import socket
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from urllib.parse import urlsplit

import hiredis

from feedloom.storage.cache.redis_connection import RedisConnection

_MARK = b"all is read"


class SameThread(Executor):
    def submit(self, call):
        future = Future()
        future.set_result(call())
        return future


class BlockingRedis(RedisConnection):
    """Redis runs each call as it is sent. While `is_slow`, what it says is held until `deliver`, and comes at once."""

    database, address = 0, ""

    def __init__(self, wire, clock):
        super().__init__(None, clock)
        self._wire, self._transport, self._held, self.is_slow = wire, self, b"", False
        self.write(hiredis.pack_command(("HELLO", 3)))
        self._held = b""

    def write(self, commands):
        self._wire.sendall(commands + hiredis.pack_command(("ECHO", _MARK)))
        end = b"$%d\r\n%b\r\n" % (len(_MARK), _MARK)
        while end not in self._held:
            self._held += self._wire.recv(2**16)
        self._held = self._held.replace(end, b"")
        if not self.is_slow:
            asyncio.get_running_loop().call_soon(self._pass_on)

    def deliver(self):
        """With the news of all that has changed since, just behind the answers."""
        self.write(b"")
        self._pass_on()

    def _pass_on(self):
        held, self._held = self._held, b""
        self.data_received(held)


@contextmanager
def blocking_redis(url, clock):
    with socket.create_connection((urlsplit(url).hostname, urlsplit(url).port)) as wire:
        yield BlockingRedis(wire, clock)
