"""Tells the refusals that a file's sender may read from those that are for an operator only."""

from traceback import walk_tb

from bucketload.reading import Unreadable
from bucketload.reading.source import ReaderFailed

# These packages see only the file and its own feed. They may import neither the ledger nor a client for AWS.
_SEE_ONLY_THE_FILE = ("bucketload.reading.", "bucketload.feeds.", "bucketload.records.")
DAMAGED = "the file is cut off or damaged, or is not in the format that its name says. Write it again, and upload it"


class SendersFault(Unreadable):
    """A refusal that the file's sender may read, wherever it is raised. Only an operator reads the `advice`."""

    def __init__(self, fault: str, advice: str = "") -> None:
        super().__init__(f"{fault}. {advice}" if advice else fault)
        self.fault = fault


def file_fault(error: BaseException) -> str | None:
    """Returns the error's message if it is about the file alone. That depends on where it was first raised."""
    if isinstance(error, SendersFault):
        return error.fault
    first = error
    while isinstance(first.__context__, Unreadable):
        first = first.__context__
    if isinstance(first, ReaderFailed):
        return None
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(first.__traceback__)]
    if not (isinstance(error, Unreadable) and modules and modules[-1].startswith(_SEE_ONLY_THE_FILE)):
        return None
    # A refusal that has a library's exception as its cause can quote it. That for an encoding has words of its own.
    return str(error) if isinstance(first.__cause__, UnicodeError | None) else DAMAGED
