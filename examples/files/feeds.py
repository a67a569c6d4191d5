"""The feeds that docs/reference/files.md shows. Each reads the sample in the folder that its prefix names."""

from bucketload import Feed

FEEDS = [
    Feed(prefix="stock/", format="csv", columns=["sku", "count"], trailer=r"END\|(\d+)"),
    Feed(prefix="contacts/", short_rows=True),
    Feed(prefix="export/", format="dynamodb-json"),
]
