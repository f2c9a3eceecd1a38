"""The error that users are meant to read."""


class RimError(ValueError):
    """Bad input. The message names the cause and, where there is one, the fix."""
