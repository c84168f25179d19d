"""Errors that the command line shows as one line, without a traceback."""


class UserError(Exception):
    """Something the user can fix. The message names the cause and, where there is one, the remedy."""
