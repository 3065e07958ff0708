"""Failures that a user or an operator can act on. Any other exception is a bug."""


class FeedloomError(Exception):
    """The message names the cause and is fit to show."""


class InvalidInput(FeedloomError):
    """Input that will never be accepted as it stands."""


class Malformed(InvalidInput):
    """Input that cannot be parsed at all."""


class InvalidValue(InvalidInput):
    """Input that parses, but breaks a rule or a limit."""


class NotFound(FeedloomError):
    """The thing does not exist, or is not served to this viewer."""


class Conflict(FeedloomError):
    """The name is taken for good."""


class Unavailable(FeedloomError):
    """A server did not answer. A write that raises this may still have happened."""


class Unreadable(Unavailable):
    """The store is up but gave up on this read, as Cassandra does at 100,000 tombstones."""


class SetupError(FeedloomError):
    """The settings, the installation or the schema need an operator."""
