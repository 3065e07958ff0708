"""Sends an answer's head together with its body. uvicorn makes two system calls, and the client wakes for each."""

import asyncio
from typing import Any


class WholeAnswerTransport:
    """Stands in for the transport of one request, but not of `HEAD`, whose answer has no body."""

    __slots__ = ("_head", "_is_first", "_transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head, self._is_first = transport, b"", True

    def write(self, data: bytes) -> None:
        if self._is_first and b"\r\ncontent-length: " in data:  # which neither a stream nor `100 Continue` has
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""
        self._is_first = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
