"""Defines the errors of a feed's setup, and the exceptions that a handler or a review's rule may raise."""

_LONGEST_VALUE = 60


class FeedError(Exception):
    """A feed is set up wrongly. The message gives the cause and the way out."""


class Reject(Exception):
    """The exception that a handler raises to put its record on the reject list. The record is not tried again.

    Args:
        reason: What is wrong with the record. The reject list shows it.
    """

    def __init__(self, reason: str) -> None:
        self.reason = str(reason)
        super().__init__(self.reason)


class ModelReject(Reject):
    """A record that does not fit its feed's model. `fields` names those of its fields that are at fault."""

    def __init__(self, reason: str, fields: frozenset[str]) -> None:
        super().__init__(reason)
        self.fields = fields


class RetryLater(Exception):
    """The exception that a handler raises to ask for a pause. The chunk waits, and uses up no attempt.

    Args:
        seconds: How long to wait. Less than 1 counts as 1. The feed's `max_wait` limits a chunk's waits in all.
    """

    def __init__(self, seconds: float) -> None:
        # A Retry-After header is text, and may be 0.
        self.seconds = max(1.0, float(seconds))
        super().__init__(f"asked to wait {self.seconds:g} s")


class Hold(Exception):
    """The exception that a review's rule raises to hold the job until somebody approves it.

    Args:
        reason: What the report and the alarm say.
    """

    def __init__(self, reason: str) -> None:
        self.reason = str(reason)
        super().__init__(self.reason)


def shown(value: object) -> str:
    """Returns a value as a reject's reason quotes it. It is cut short, since the reject holds the whole record."""
    text = str(value)
    if len(text) > _LONGEST_VALUE:
        text = text[:_LONGEST_VALUE] + "…"
    return repr(text) if isinstance(value, str) else text
