"""Checks the function that a feed gives as `reader`, and the settings beside it."""

import inspect

from bucketload.feeds.errors import FeedError
from bucketload.feeds.settings.feed_settings import FeedSettings

# These settings steer the built-in formats. Beside a reader they would be ignored without a word.
_FOR_BUILT_IN_FORMATS = (
    "format encoding delimiter columns positions header_line quote escape skip_rows records short_rows sheet trailer"
)


def check_reader(feed: FeedSettings) -> None:
    reader: object = feed.reader
    if reader is None:
        return
    if not callable(reader):
        raise FeedError(f"reader must be a function, not {reader!r}. Give its name, without quotes or ()")
    for function in (reader, type(reader).__call__):
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise FeedError("reader cannot be async. Use a plain def that yields a dict for each record")
    try:
        inspect.signature(reader).bind(None)
    except TypeError:
        raise FeedError(f"reader must take (stream), but it takes {inspect.signature(reader)}") from None
    except ValueError:
        # Some built-ins publish no signature.
        pass
    for setting in _FOR_BUILT_IN_FORMATS.split():
        if getattr(feed, setting, None) != getattr(FeedSettings, setting, None):
            raise FeedError(f"{setting} has no effect beside reader, which gets the file's bytes. Leave it out")
