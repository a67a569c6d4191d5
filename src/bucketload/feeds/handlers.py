"""Checks a feed's handler, and finds out whether it takes a context as well as the record."""

import inspect
from collections.abc import Callable

from bucketload.feeds.errors import FeedError


def check_handler(handler: object) -> None:
    if not callable(handler):
        raise FeedError(f"handler must be a function, not {handler!r}. Give its name, without quotes or ()")
    for function in (handler, type(handler).__call__):
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise FeedError("handler cannot be async. Use a plain def: calls already run in threads")
        if inspect.isgeneratorfunction(function):
            raise FeedError("handler cannot yield. Return a list of items")
    takes_context(handler)


def takes_context(handler: Callable[..., object]) -> bool:
    try:
        signature = inspect.signature(handler)
    except ValueError:
        # Some built-ins, such as dict, publish no signature.
        return False
    takes_one, takes_two = _accepts(signature, 1), _accepts(signature, 2)
    if not (takes_one or takes_two):
        raise FeedError(f"handler must take (record) or (record, context), but it takes {signature}")
    if not (takes_one and takes_two):
        return takes_two
    # An optional second argument, as in `def convert(order, rate=1.1)`, may be meant for something else.
    return any(
        second.name in ("context", "ctx") or "Context" in str(second.annotation)
        for second in list(signature.parameters.values())[1:2]
    )


def _accepts(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*[None] * count)
    except TypeError:
        return False
    return True
