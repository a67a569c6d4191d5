"""A change file with delete rows. A delete leaves a stamped tombstone, so an earlier row cannot bring the item back."""

from datetime import timedelta
from typing import Literal

from pydantic import BaseModel

from bucketload import Context, Feed


class Change(BaseModel):
    op: Literal["upsert", "delete"]
    store_id: str
    region: str | None = None
    floor_area: int | None = None


def apply(change: Change, context: Context) -> dict[str, object]:
    key = {"PK": f"STORE#{change.store_id}", "SK": "META"}
    if change.op == "delete":
        # It has no index keys, and outlasts any earlier job that could still be retried or amended.
        return {**key, "deleted": True, "expires": context.uploaded_at + timedelta(days=120)}
    return {**key, "GSI1PK": change.region and f"REGION#{change.region}", "GSI1SK": change.floor_area}


FEEDS = [Feed(prefix="changes/", model=Change, handler=apply, table="shop", mode="replace")]
