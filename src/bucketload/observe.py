"""The logger and the metrics, and two ways to put an exception into words."""

import traceback
from pathlib import PurePath

from aws_lambda_powertools import Logger, Metrics

from bucketload.aws import error_code

logger = Logger()
metrics = Metrics(namespace="bucketload")


def for_log(error: BaseException) -> str:
    """What was raised and where. The message is left out, since it can quote a record or a token."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{PurePath(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    name = error_code(error) or type(error).__name__
    return f"{name} at {places}" if places else name


def for_report(error: BaseException) -> str:
    """The exception with its message, short enough for the ledger and for a callback."""
    return shorten("".join(traceback.format_exception_only(error)).strip(), 600)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, all of which can be encoded."""
    text = text[: limit + 1].encode(errors="backslashreplace").decode()
    return text if len(text) <= limit else text[: limit - 1] + "…"
