"""Makes the request that deletes an erased item."""

from typing import Any

from bucketload.table.items.attributes import Attributes
from bucketload.table.items.owner import Owner
from bucketload.table.items.reserved_names import MERGE_NAMES, OWNER, STAMP


def erase_request(table: str, key: Attributes, owner: Owner | None, *, only_if_loaded: bool = False) -> dict[str, Any]:
    """Returns a DeleteItem request for the whole item. With an `owner`, it fails for another partner's item.

    With `only_if_loaded` it also fails for an item that the application has made anew, which has no stamp.
    """
    request: dict[str, Any] = {"TableName": table, "Key": key}
    conditions, names = [], {"#o": OWNER}
    if owner:
        conditions.append("(attribute_not_exists(#o) OR #o = :o)")
        request["ExpressionAttributeValues"] = {":o": owner.attribute}
    if only_if_loaded:
        conditions += ["(attribute_exists(#s) OR attribute_exists(#m))", *["attribute_not_exists(#o)"] * (not owner)]
        names |= {"#s": STAMP, "#m": MERGE_NAMES}
    if conditions:
        request |= {"ConditionExpression": " AND ".join(conditions), "ExpressionAttributeNames": names}
    return request
