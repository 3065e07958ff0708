"""What becomes of each published event."""

import logging
import threading
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from feedloom.schemas.events import Event
from feedloom_client.errors import Unavailable

logger = logging.getLogger(__name__)

E = TypeVar("E", bound=Event, covariant=True)
Listener = Callable[["Delivery[Any]"], object]

_KEPT_FAILURES = 1_000


class DeliveryError(Unavailable):
    """Kafka did not confirm some events. It may still have them; sending them again is safe."""

    def __init__(self, count: int, failed: list["Delivery[Event]"]) -> None:
        cause = f": {failed[0].error}" if failed else ""
        super().__init__(f"Kafka did not confirm {count:,} event{'s' * (count != 1)}{cause}")
        self.count = count
        self.failed = failed
        """The first 1,000."""


class Delivery(Generic[E]):
    __slots__ = ("_reports", "done", "error", "event", "offset", "partition")

    def __init__(self, event: E, reports: "Reports") -> None:
        self.event, self._reports = event, reports
        self.done = False
        self.error: str | None = None
        self.partition: int | None = None
        self.offset: int | None = None

    def wait(self) -> Self:
        """Returns once the event is durable, or raises `DeliveryError`."""
        self._reports.wait_for(self)
        return self


class Reports:
    """A failure that `wait` has not raised is raised by the next `raise_failures`, so none passes unseen."""

    def __init__(self, listener: Listener | None) -> None:
        self._listener = listener
        self._changed = threading.Condition()
        self._unseen: dict[Delivery[Event], None] = {}
        self._unkept = 0

    def report(self, delivery: Delivery[Event], error: str | None, partition: int | None, offset: int | None) -> None:
        with self._changed:
            delivery.error, delivery.partition, delivery.offset, delivery.done = error, partition, offset, True
            if error and len(self._unseen) < _KEPT_FAILURES:
                self._unseen[delivery] = None
            elif error:
                self._unkept += 1
            self._changed.notify_all()
        if self._listener:
            try:
                self._listener(delivery)
            except Exception:
                logger.exception("on_delivery raised")

    def wait_for(self, delivery: Delivery[Event]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: delivery.done)
            self._unseen.pop(delivery, None)
        if delivery.error:
            raise DeliveryError(1, [delivery])

    def raise_failures(self) -> None:
        with self._changed:
            failed, count = list(self._unseen), len(self._unseen) + self._unkept
            self._unseen, self._unkept = {}, 0
        if count:
            raise DeliveryError(count, failed)
