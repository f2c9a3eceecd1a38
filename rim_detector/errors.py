"""The error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class RimError(ValueError):
    """Bad input. The message names the cause and, where there is one, the fix."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Say which file, or what else, any `RimError` raised inside is about."""
    try:
        yield
    except RimError as error:
        raise RimError(f"{subject}: {error}") from error
