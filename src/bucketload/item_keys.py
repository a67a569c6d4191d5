"""Works out the key of an item in the stack's own table, for programs that read it."""

from bucketload.feeds.scopes.placeholders import stored_name
from bucketload.table.items.reserved_names import PARTITION_KEY, SORT_KEY


def item_key(feed: str, *values: object) -> dict[str, str]:
    """Returns the `_pk` and `_sk` that a load stores, ready to be the `Key` of a boto3 `Table.get_item`.

    Args:
        feed: The feed's `name`, or its `prefix` if it has no name. Each placeholder is filled with its value.
        values: The values of the feed's one or two key fields, with the types that its model or handler gives them.

    Raises:
        ValueError: No item can have this key, for example because a value is blank.
    """
    # These modules import Pydantic, which `import bucketload` must not wait for.
    from bucketload.table.items.attributes import Unstorable, encode_fields
    from bucketload.table.items.changes import own_table_key

    if len(values) not in (1, 2):
        raise ValueError(f"a key has one or two values, not {len(values)}")
    fields = dict(zip(("the first value", "the second value"), values, strict=False))
    try:
        partition, sort = own_table_key(stored_name(feed), list(fields), encode_fields(fields)[0])
    except Unstorable as error:
        raise ValueError(str(error)) from None
    return {PARTITION_KEY: partition, SORT_KEY: sort}
