from bucketload import Feed

FEEDS = [
    Feed(prefix=""),
    Feed(prefix="fans-out/", handler=lambda record: [record] * 50, chunk_records=20),
    Feed(prefix="flaky/", handler=lambda record: 1 / 0),
]
