"""The one kind of error that is shown to a user, without a traceback."""


class LsproxyError(Exception):
    """Says what happened, where, and what to do next."""
