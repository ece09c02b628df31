"""The base of every error that is meant for users."""


class StowageError(Exception):
    """A failure whose message names the place and the cause. Commands print it without a traceback."""
