"""A callback for a caller who wants no news."""


def ignore(*_: object) -> None:
    pass
