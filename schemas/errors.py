"""The failures that only a server tells apart. Callers see each as its base class."""

from feedloom_client.errors import InvalidValue, SetupError, Unavailable


class Misspelt(InvalidValue):
    """A field is a near miss of a known one."""


class Unreadable(Unavailable):
    """The store is up but gave up on this read, as Cassandra does at 100,000 tombstones."""


class NoSuchTable(Unavailable):
    """The keyspace or a table was dropped, as it is at the start of a restore."""


class WrongClock(Unavailable):
    """This machine's clock cannot be right, so nothing may be dated by it."""


class Refused(Unavailable):
    """A server turned down our credentials, or we its certificate. Only a process that is running waits that out."""


class BadSettings(SetupError):
    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class Damaged(SetupError):
    """A stored row cannot be decoded."""
