"""The feeds of test_change_files.py."""

import os
from pathlib import Path

from pydantic import BaseModel

from bucketload import Delete, Feed, Group, Review


class Row(BaseModel):
    id: str
    version: int
    # `-` deletes. For an order, each letter is a line, and `=a` changes the line a alone.
    value: str


def change(row):
    switch = Path(os.environ.get("SWITCHES", ""), f"kill-{row.value}")
    if switch.exists():
        with switch.open("a") as kills:
            kills.write("killed\n")
        os._exit(1)
    key = {"id": row.id, "line": "0"}
    if not row.id.startswith("order"):
        return Delete(key) if row.value == "-" else key | {"value": row.value}
    if row.value == "-":
        return Group([Delete(key)])
    if row.value.startswith("="):
        return {"id": row.id, "line": row.value[1:], "value": row.value}
    return Group([{"id": row.id, "line": line, "value": row.value} for line in row.value])


FEEDS = [
    Feed(prefix=prefix, key=("id", "line"), model=Row, handler=change, order_by="version", deletes=True, review=review)
    for prefix, review in {"direct/": False, "reviewed/": Review(max_deleted=1, max_changed=1)}.items()
]
FEEDS.append(Feed(prefix="partners/{supplier}/", table="shop", mode="replace", model=Row, handler=change, deletes=True))
