"""Errors that the command line shows as one line, without a traceback."""


class UserError(Exception):
    """Something the user can fix. The message names the cause and, where there is one, the remedy."""


class DamagedFile(UserError):
    """A stored file is missing or unreadable, so that whoever can rebuild it may do so."""


def cause_of(error: BaseException) -> str:
    """Another library's error in one line, which is never empty."""
    return ": ".join(filter(None, [type(error).__name__, " ".join(str(error).split())]))
