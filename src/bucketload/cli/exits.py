"""Defines the commands' exit codes, and the errors that end a command."""

from collections.abc import Iterable

LOADED, NOT_LOADED, WRONG_USAGE, REJECTS, HELD, INTERRUPTED = 0, 1, 2, 3, 4, 130


class Problem(Exception):
    """An error that ends the command with one line on standard error."""

    code = NOT_LOADED


class WrongUsage(Problem):
    """A problem with the arguments that a command was given."""

    code = WRONG_USAGE


class Interrupted(Problem):
    """The end of a command that the user has stopped with Ctrl-C."""

    code = INTERRUPTED


def exit_code(statuses: Iterable[str]) -> int:
    found = set(statuses)
    if found & {"failed", "refused", "cancelled", "undone"}:
        return NOT_LOADED
    if "held" in found:
        return HELD
    return REJECTS if "partial" in found else LOADED
