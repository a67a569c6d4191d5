"""Turns exceptions and other text into short text that a report can hold."""

import json
import traceback
from contextlib import suppress
from pathlib import PurePath

# Lambda imports the feeds file under the first name. A command runs it under a name that starts with the second.
FEEDS_MODULE, FEEDS_FILE_MODULE = "feeds", "_bucketload_feeds_"


def for_report(error: BaseException) -> str:
    """Returns the exception's type and message, short enough for the ledger and for a callback."""
    return shorten("".join(traceback.format_exception_only(error)).strip(), 600)


def with_place(error: BaseException, remark: str = "") -> str:
    """Returns the text of `for_report`, followed by the remark and the last line of the feeds file that ran."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        module = frame.f_globals.get("__name__", "")
        file = PurePath(frame.f_code.co_filename)
        if module.startswith(FEEDS_FILE_MODULE) or file.stem == FEEDS_MODULE:
            return f"{for_report(error)}{remark} ({file.name}, line {line})"
    return for_report(error) + remark


def message_in(cause: str) -> str:
    """Returns the message in the cause of a failed state. A function's error comes as JSON, with a stack trace."""
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(cause)["errorMessage"])
    return cause


def shorten(text: str, limit: int) -> str:
    """Cuts text to at most `limit` characters, and escapes those that cannot be encoded."""
    text = text[: limit + 1].encode(errors="backslashreplace").decode()
    return text if len(text) <= limit else text[: limit - 1] + "…"


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def alike_for(one: str, other: str) -> int:
    """Returns the number of characters with which both texts start."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (mine, theirs) in pairs if mine != theirs), min(len(one), len(other)))
