"""Real CSV files from the folder BENCH_SAMPLES, each with the feed that `bucketload new` drafts for it."""

import math
import os
from functools import partial
from pathlib import Path

from benchmarks.publish import publish, table
from benchmarks.scale import SCALE
from benchmarks.speed import commands, file_to_item, reading_by_hand
from benchmarks.speed.measuring import Figures, figure, in_fresh_processes, microseconds, ratio
from benchmarks.speed.order_files import CSV, scratch
from bucketload.feeds import load_feeds

# A smaller file's rows are repeated up to this size.
BYTES = 10_000_000


def _measure(sample: Path, folder: Path) -> Figures:
    content, options = sample.read_bytes(), []
    try:
        content.decode()
    except UnicodeDecodeError:
        options = ["--encoding", "cp1252"]
    folder.mkdir()
    feeds, repeated = folder / "feeds.py", folder / sample.name
    draft = commands.output_of("new", sample, "--prefix", "samples", *options)
    feeds.write_text(draft.partition("Records read: ")[0], encoding="utf-8")
    (feed,) = load_feeds(feeds)

    header, _, body = content.partition(b"\n")
    copies = math.ceil(BYTES * SCALE / len(body))
    repeated.write_bytes(header + b"\n" + (body.removesuffix(b"\n") + b"\n") * copies)
    records = reading_by_hand.count(reading_by_hand.csv_rows(sample, feed.encoding))
    file_to_item.ours(sample, feed, records)
    return {
        "fields": len(feed.model.model_fields),
        "records": records,
        "copies": copies,
        "ours": file_to_item.ours(repeated, feed, records * copies)["all"],
        "by hand": file_to_item.by_hand(CSV, repeated, feed, records * copies)["all"],
        "new": microseconds(records, partial(commands.new, sample, *options)),
    }


def main() -> None:
    if not (folder := os.environ.get("BENCH_SAMPLES")):
        print("BENCH_SAMPLES names no folder, so the table stays as it is.")
        return
    samples = sorted(Path(folder).glob("*.csv"))
    assert samples, f"{folder} has no CSV files"
    found = in_fresh_processes({path.name: partial(_measure, path, scratch() / path.stem) for path in samples})
    rows = [
        [
            f"`{name}`",
            *(figure(one[what], 0) for what in ("fields", "records", "copies")),
            figure(one["ours"]),
            figure(one["by hand"]),
            ratio(one["ours"], one["by hand"]),
            figure(one["new"]),
        ]
        for name, one in found.items()
    ]
    header = ["File", "Fields", "Records", "Copies", "bucketload", "By hand", "Ratio", "`new`"]
    publish("reference/performance.md", "samples", table(header, rows))
