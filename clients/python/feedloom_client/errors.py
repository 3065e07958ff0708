"""Failures that a user or an operator can act on. Any other exception is a bug."""


class FeedloomError(Exception):
    """The message names the cause and is fit to show."""

    status: int | None = None
    """In a client, that of the answer."""
    retry_seconds: int | None = None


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


class Unauthorized(FeedloomError):
    """There is no valid credential."""


class Forbidden(FeedloomError):
    """The credential is too weak, or the request comes from a web page that may not make it."""


class PollExpired(FeedloomError):
    """The poll token is older than the server remembers. Reload home for a new one."""


class RateLimited(FeedloomError):
    """The user has too many requests or streams."""

    def __init__(self, detail: str, retry_seconds: int = 1) -> None:
        super().__init__(detail)
        self.retry_seconds = retry_seconds


class Unavailable(FeedloomError):
    """A server did not answer. A write that raises this may still have happened."""


class SetupError(FeedloomError):
    """The settings, the installation or the schema need an operator."""


ERRORS_BY_STATUS: dict[int, type[FeedloomError]] = {
    400: Malformed,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: PollExpired,
    422: InvalidValue,
    429: RateLimited,
    503: Unavailable,
}
