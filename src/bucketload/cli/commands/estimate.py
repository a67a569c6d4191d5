"""Defines the command `bucketload estimate`."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from typer import BadParameter, Option

from bucketload.cli.options import AsJson, ConfigEnv, Parameters
from bucketload.cli.output.terminal import print_json


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text[:-1]) / 100 if text.endswith("%") else float(text)) <= 1:
            return share
    raise BadParameter(f"{text!r} is not a share from 0% to 100%. Write it as 2% or as 0.02")


def estimate(
    records: Annotated[int, Option(min=1, max=10**10, help="How many records.")],
    record_bytes: Annotated[int, Option(min=1, max=409_600, help="The size of each as a stored item.")],
    uneven: Annotated[bool, Option("--uneven", help="That size is a mean, of records that differ widely.")] = False,
    keyed: Annotated[bool, Option("--keyed", help="The feed has a key.")] = False,
    snapshot: Annotated[bool, Option("--snapshot", help="The feed is a snapshot, and this is its first load.")] = False,
    changing: Annotated[
        float | None,
        Option(parser=_share, metavar="SHARE", help="A later load of a snapshot, in which so much changes: 2%."),
    ] = None,
    verify: Annotated[float | None, Option(parser=_share, metavar="SHARE", help="The snapshot's verify.")] = None,
    write_limit: Annotated[float | None, Option(min=1, help="The feed's write_limit.")] = None,
    provisioned: Annotated[
        int | None, Option(min=1, help="An existing provisioned table's write and read units.")
    ] = None,
    parameters: Parameters = None,
    config_env: ConfigEnv = None,
    as_json: AsJson = False,
) -> None:
    """What a load would cost and how long it would take, without a file."""
    from bucketload.cli.local_project import LocalProject
    from bucketload.cli.output.estimates import estimate_json, show_alternatives, show_estimate
    from bucketload.cli.output.reports import show_line
    from bucketload.cost.prices import Prices
    from bucketload.feeds import Feed
    from bucketload.jobs.forecasts.quotes import forecast_without_stack, quote_file
    from bucketload.jobs.forecasts.scans import TableSize, plan_scan, seems_empty
    from bucketload.ledger.review.scan_plan import Reads
    from bucketload.records.chunks import CHUNK_BYTES, CHUNK_RECORDS, TIMES_LARGER, usual_chunks
    from bucketload.table.items.changes import UNIT_BYTES, write_units

    if provisioned is None:
        feed = Feed(prefix="", key="id" if keyed else None, write_limit=write_limit)
    else:
        feed = Feed(prefix="", key="id", table="existing", mode="replace", write_limit=write_limit)
    snapshot = snapshot or changing is not None or verify is not None
    if snapshot:
        feed = replace(feed, key="id", snapshot=True, verify=feed.verify if verify is None else verify)
    project = LocalProject.of(None, parameters, None, config_env)
    described = {"ProvisionedThroughput": {"WriteCapacityUnits": provisioned, "ReadCapacityUnits": provisioned}}
    # Where sizes differ widely, an item's last unit is half full on average.
    units = max(record_bytes / UNIT_BYTES + 0.5, 1) if uneven else write_units(record_bytes)
    size = records * record_bytes
    chunks = math.ceil(max(records / CHUNK_RECORDS, size / CHUNK_BYTES))
    usual = usual_chunks(reviewed=snapshot, has_handler=False)
    chunks = min(chunks, usual + math.ceil((chunks - usual) / TIMES_LARGER))
    forecast = forecast_without_stack(feed, described, project.sizing)
    forecast = replace(forecast, records=records, record_units=units, file_bytes=size, chunks=chunks)
    if snapshot and provisioned is None:
        # The stack's own table is taken to hold nothing but this feed's items.
        scan = None if changing is None else plan_scan(TableSize(records, size), records, feed.verify, units)
        is_empty = changing is None and seems_empty(TableSize(), records)
        forecast = replace(forecast, way_to_read=Reads(scan=scan, seems_empty=is_empty))
    quote = quote_file(forecast, Prices.load(project.feeds.parent), 1 if changing is None else changing)
    if as_json:
        print_json(estimate_json(quote))
    else:
        show_estimate(quote)
        show_alternatives(quote)
        if snapshot and changing is None:
            show_line(
                "note", "This is the feed's first load. For a later one, add the share that changes: --changing 2%"
            )
        if quote.refusal:
            show_line("refused", quote.refusal, "yellow")
