"""Keeps the text of exceptions and warnings, which can quote a record, out of the log."""

import sys
import threading
import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import PurePath
from typing import Any, ParamSpec, TypeVar

from bucketload.observe import for_log, logger

P = ParamSpec("P")
T = TypeVar("T")


def redacted(handler: Callable[P, T]) -> Callable[P, T]:
    """Replaces a handler's exception by one that says only what was raised and where, because Lambda logs it."""

    @wraps(handler)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        # Python would print these exceptions and warnings to standard error, which is the log.
        threading.excepthook = sys.unraisablehook = _log_uncaught
        warnings.showwarning = _log_warning
        try:
            return handler(*args, **kwargs)
        except BaseException as error:
            # The type's name becomes Lambda's errorType, on which the state machine decides whether to retry.
            stand_in: Exception = type(type(error).__name__, (Exception,), {})(for_log(error))
        # The stand-in is raised outside the except block, so that the original is not chained to it.
        raise stand_in

    return guarded


def _log_uncaught(uncaught: Any) -> None:
    logger.warning("An exception in a thread or a finaliser", error=for_log(uncaught.exc_value or uncaught.exc_type()))


def _log_warning(
    message: Warning | str, category: type[Warning], filename: str, lineno: int, file: Any = None, line: Any = None
) -> None:
    logger.warning("A warning", error=f"{category.__name__} at {PurePath(filename).name}:{lineno}")
