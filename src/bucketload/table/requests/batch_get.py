"""BatchGetItem: its request, its reply, and the loop that asks again for the keys that DynamoDB leaves unprocessed."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from bucketload.table.items.attributes import Attributes

# DynamoDB takes no more keys than this in one request.
MOST_KEYS = 100
PAUSE_SECONDS = 0.2


def request_for(table: str, keys: Sequence[Attributes], *, consistent: bool) -> dict[str, Any]:
    return {"RequestItems": {table: {"Keys": keys, "ConsistentRead": consistent}}}


def found_and_unread(table: str, reply: dict[str, Any]) -> tuple[list[Attributes], list[Attributes]]:
    """Returns the items in a reply, and the keys that have to be asked for again."""
    return reply["Responses"].get(table, []), reply.get("UnprocessedKeys", {}).get(table, {}).get("Keys", [])


def _with_pauses(read: Callable[[], bool | None]) -> None:
    while not read():
        time.sleep(PAUSE_SECONDS)


def get_all(
    client: Any,
    table: str,
    keys: Sequence[Attributes],
    *,
    consistent: bool = True,
    until_done: Callable[[Callable[[], bool | None]], object] = _with_pauses,
) -> list[Attributes]:
    """Returns the items of up to `MOST_KEYS` keys. `until_done` repeats a read until that returns something."""
    items: list[Attributes] = []

    def read() -> bool | None:
        nonlocal keys
        found, keys = found_and_unread(table, client.batch_get_item(**request_for(table, keys, consistent=consistent)))
        items.extend(found)
        return None if keys else True

    until_done(read)
    return items
