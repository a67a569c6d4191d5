"""Holds the logger and the metrics, and decides what may be logged of an exception."""

import os
import traceback
from collections.abc import Mapping
from pathlib import PurePath
from urllib.parse import quote

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from bucketload.aws import error_code

NAMESPACE = "bucketload"
# CloudWatch allows this many characters in the value of a dimension.
DIMENSION_LENGTH = 1024

logger = Logger()
metrics = Metrics(namespace=NAMESPACE)


def stack_name() -> str:
    """Returns the stack's name, which the template gives to every function. Outside a function it is empty."""
    return os.environ.get("POWERTOOLS_SERVICE_NAME", "")


def ascii_name(feed: str) -> str:
    """Encodes a feed's name for a dimension or a message attribute, which refuse some characters and empty text."""
    return quote(feed, safe="/=")[:DIMENSION_LENGTH] or "(root)"


def record_for_feed(feed: str, counts: Mapping[str, int]) -> None:
    """Writes a feed's metrics in a log line of their own, so that no other metric gets the feed's dimension."""
    if not stack_name():
        return
    of_feed = EphemeralMetrics(namespace=NAMESPACE, service=stack_name())
    of_feed.add_dimension("feed", ascii_name(feed))
    for name, count in counts.items():
        # A metric is charged for in each hour in which it gets a value, even 0.
        if count:
            of_feed.add_metric(name, MetricUnit.Count, count)
    of_feed.flush_metrics()


def for_log(error: BaseException) -> str:
    """Returns what was raised and where. The message is left out, since it can quote a record or a token."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{PurePath(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    name = error_code(error) or type(error).__name__
    return f"{name} at {places}" if places else name
