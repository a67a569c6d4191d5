"""Checks `positions`, the setting that says where each field of a fixed-width file stands."""

from collections.abc import Mapping

from bucketload.feeds.errors import FeedError
from bucketload.feeds.settings.feed_settings import FeedSettings

_EXAMPLE = 'positions={"id": (1, 9), "name": (10, 45)}'
# Fields may overlap, so this bounds the text that one line can become. It is the limit for one record's text.
MAX_CHARACTERS = 4 * 1024 * 1024


def check_positions(feed: FeedSettings) -> None:
    if feed.position_unit not in (None, "characters", "bytes"):
        raise FeedError(f'position_unit must be "characters" or "bytes", not {feed.position_unit!r}')
    if feed.position_unit and feed.format != "fixed":
        raise FeedError('position_unit is for files of fixed width. Set format="fixed" too')
    if feed.positions is None:
        if feed.format == "fixed":
            raise FeedError(f'format="fixed" needs the first and last character of each field, such as {_EXAMPLE}')
        return
    if feed.format != "fixed":
        raise FeedError('positions is for files of fixed width. Set format="fixed" too')
    if feed.columns is not None or feed.delimiter is not None:
        raise FeedError('format="fixed" takes its columns from positions. Leave out columns and delimiter')
    if not (isinstance(feed.positions, Mapping) and feed.positions):
        raise FeedError(f"positions must be a dict, such as {_EXAMPLE}, not {feed.positions!r}")
    for name, span in feed.positions.items():
        if not (isinstance(name, str) and name.strip()):
            raise FeedError(f"positions must have the fields' names as its keys, not {name!r}")
        is_pair = isinstance(span, tuple | list) and [type(end) for end in span] == [int, int]
        if not (is_pair and 1 <= span[0] <= span[1]):
            raise FeedError(
                f"positions gives {name!r} as {span!r}. Give its first and last character, counted from 1, as in (1, 9)"
            )
    if sum(last - first + 1 for first, last in feed.positions.values()) > MAX_CHARACTERS:
        raise FeedError(f"the fields in positions have more than {MAX_CHARACTERS:,} characters, the limit for a record")
