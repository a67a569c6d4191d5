"""The pages and downloads of a job's changes and rejects."""

import csv
import io
import re
from collections import defaultdict
from html import unescape
from urllib.parse import parse_qs, urlsplit

import boto3
import pytest

from bucketload import Feed
from bucketload.aws import Aws
from bucketload.client import StackError
from bucketload.client.paging import cursors, downloads
from bucketload.console.pages import listings
from bucketload.jobs.review import compare
from bucketload.ledger.tasks import CompareCheckpoint
from tests.support.console import console_for
from tests.support.memory.stack import MemoryStack, existing_table
from tests.support.reads import client_of, counting_reads

MARKUP, FORMULA = "<script>alert(1)</script>", "=1+1"


def file_of(rows):
    return "id,price,name\n" + "".join(f"{','.join(map(str, row))}\n" for row in rows)


@pytest.fixture
def loaded():
    """A load that changes 120 prices and one name, adds and deletes an item, and one with 61 rejects."""
    memory = MemoryStack(Feed(prefix="prices/", key="id", snapshot=True), Feed(prefix="plain/", key="id"))
    memory.load("prices/monday.csv", file_of((f"p{n}", n, "old") for n in range(121)))
    rows = [(f"p{n}", n + 1, FORMULA if n == 7 else "old") for n in range(120)]
    report = memory.load('prices/"<b>.csv', file_of([*rows, (MARKUP, 1, MARKUP)]))
    if report["status"] == "held":
        report = memory.approve(report)
    rejected = memory.load("plain/a.csv", file_of([*(("", n, MARKUP) for n in range(60)), ("x", 1, 2, FORMULA)]))
    return memory, client_of(memory), report["job"], rejected["job"]


def all_changes(client, job, **filters):
    found, after = [], ""
    while after is not None:
        page = client.change_page(job, after=after, **filters)
        found, after = found + page.changes, page.next
    return found


def test_pages_hold_each_change_once_and_filters_find_theirs(loaded):
    memory, client, job, _ = loaded
    undo = memory.undo({"job": job})["job"]
    for one, gone in ((job, "p120"), (undo, MARKUP)):

        def keys(one=one, **filters):
            return sorted(change.key["id"] for change in all_changes(client, one, **filters))

        assert keys(limit=7) == sorted([MARKUP, *(f"p{n}" for n in range(121))])
        assert keys(kind="deleted") == [gone]
        assert keys(kind="changed", field="name") == keys(key=["p7"]) == ["p7"]
        assert keys(containing="SCRIPT") == [MARKUP]
        assert keys(key=["p"]) == []
        assert ">p7</a>" in console_for(client).get(f"/jobs/{one}/changes?field=name").text


def test_a_page_of_a_million_changes_reads_a_bounded_amount(loaded, monkeypatch):
    memory, client, job, _ = loaded
    (shard,) = memory.ledger.checkpoints(client.job(job), "compare")
    # The job's one part stands for each of 8,320 parts in 64 shards, which makes over a million changes.
    shards = [CompareCheckpoint(number=n, size=1, outputs=shard.outputs * 130) for n in range(64)]
    monkeypatch.setattr(type(memory.ledger), "checkpoints", lambda *_: shards)
    for filters, most in (({}, 3), ({"containing": "absent"}, 3 * cursors.MOST_PIECES)):
        with counting_reads(memory) as (_, objects):
            assert client.change_page(job, **filters).next
        assert sum(name.startswith("changes/") for name in objects) == most
    assert "Search on" in console_for(client).get(f"/jobs/{job}/changes?containing=absent").text
    shards[:] = [one.but(outputs=shard.outputs) for one in shards]
    with counting_reads(memory) as (_, objects):
        assert client.change_page(job, key=["absent"]).next is None
    assert sum(name.endswith(".before") for name in objects) == 1


def test_parts_whose_counts_show_no_match_are_not_read(monkeypatch):
    monkeypatch.setattr(compare, "PART_BYTES", 1)
    memory = MemoryStack(Feed(prefix="prices/", key="id", snapshot=True))
    job = memory.load("prices/a.csv", file_of((n, n, "a") for n in range(5)))["job"]
    with counting_reads(memory) as (_, objects):
        assert all_changes(client_of(memory), job, kind="deleted") == []
    assert {name.rpartition(".")[2] for name in objects if name.startswith("changes/")} == {"findings"}


def test_rejects_are_counted_and_filtered_by_reason(loaded):
    _, client, _, job = loaded
    common, rare = client.reject_reasons(job)
    assert (common.rejects, rare.rejects) == (60, 1)
    assert [one.line for one in client.reject_page(job, reason=rare.id).rejects] == [62]
    first = client.reject_page(job)
    assert [one.line for one in first.rejects + client.reject_page(job, after=first.next).rejects] == [*range(2, 63)]


def test_a_partners_text_stays_text_in_pages_files_and_headers(loaded):
    _, client, job, rejected = loaded
    console = console_for(client)
    for path in (f"{job}/changes?kind=added", f"{job}/changes?key={MARKUP}&field={MARKUP}", f"{rejected}/rejects"):
        page = console.get(f"/jobs/{path}").text
        assert MARKUP in unescape(page)
        assert [text for text in ("<script", "<b>", "_pk") if text in page] == []
    for one, listing in ((job, "changes"), (rejected, "rejects")):
        response = console.get(f"/jobs/{one}/{listing}.csv")
        assert response.headers["Content-Disposition"] == f"attachment; filename={one}-{listing}.csv"
        cells = {cell for row in csv.reader(io.StringIO(response.data.decode("utf-8-sig"))) for cell in row}
        assert {MARKUP, f"'{FORMULA}"} <= cells
        assert FORMULA not in cells


@pytest.mark.parametrize("query", ["changes?after=x", "changes?kind=x", "rejects?after=-1"])
def test_a_mistyped_address_gets_the_error_page(loaded, query):
    _, client, job, _ = loaded
    assert console_for(client).get(f"/jobs/{job}/{query}").status_code == 404


def test_a_hosted_download_is_written_in_parts_over_several_requests(loaded, monkeypatch):
    memory, client, job, _ = loaded
    s3, parts, finished = memory.account.s3, defaultdict(dict), {}
    s3.create_multipart_upload = lambda Bucket, Key: {"UploadId": Key}
    s3.generate_presigned_url = Aws(boto3.Session(region_name="us-east-1")).s3.generate_presigned_url

    def upload_part(Bucket, Key, UploadId, PartNumber, Body):
        parts[UploadId][PartNumber] = Body
        return {"ETag": str(PartNumber)}

    def complete(Bucket, Key, UploadId, MultipartUpload):
        finished[Key] = b"".join(parts[UploadId][int(part["ETag"])] for part in MultipartUpload["Parts"])

    s3.upload_part, s3.complete_multipart_upload = upload_part, complete
    monkeypatch.setattr(downloads, "PART_BYTES", 1000)
    monkeypatch.setattr(listings, "DOWNLOAD_SECONDS", 0)
    console = console_for(client)
    console.application.config["DOWNLOADS_THROUGH_S3"] = True
    response, steps = console.get(f"/jobs/{job}/changes.csv"), 0
    while response.status_code == 202:
        again, steps = response.headers["Refresh"].partition("url=")[2], steps + 1
        if steps == 50:
            # A reload repeats a step.
            console.get(again)
        response = console.get(again)
    ((name, content),) = finished.items()
    assert (response.status_code, steps) == (303, 122)
    assert content == b"".join(client.csv_blocks(job, "changes"))
    address = urlsplit(response.location)
    assert address.path.endswith(name)
    assert parse_qs(address.query)["X-Amz-Expires"] == ["60"]
    with pytest.raises(StackError, match="expired"):
        client.prepare_download(job, "changes", resume="0" * 32)


def test_a_page_of_rejects_opens_a_bounded_number_of_lists(loaded, monkeypatch):
    memory, client, _, job = loaded
    chunks = [*memory.ledger.checkpoints(client.job(job))] * 17_000
    monkeypatch.setattr(type(memory.ledger), "checkpoints", lambda *_: chunks)
    with counting_reads(memory) as (_, objects):
        assert client.reject_page(job, reason="absent") == ([], f"{cursors.MOST_PIECES}-0")
        assert client.reject_reasons(job)[0].rejects == 60 * cursors.MOST_PIECES
    assert sum(name.endswith(".jsonl") for name in objects) == 2 * cursors.MOST_PIECES


def test_a_download_that_has_read_an_item_does_not_go_on_once_that_is_erased(loaded):
    _, client, job, _ = loaded
    resume = client.prepare_download(job, "changes", seconds=0).resume
    client.outputs["InboxBucket"] = "inbox"
    client.erase("prices/", client.change_page(job).changes[0].key["id"])
    with pytest.raises(StackError, match="changed in the meantime"):
        client.prepare_download(job, "changes", resume=resume, seconds=0)


def test_a_binary_key_links_to_its_item():
    feed = Feed(prefix="in/", table="shop", mode="replace", review=True, handler=lambda row: row | {"id": b"\xff1"})
    memory = MemoryStack(feed, tables=[existing_table(key=("id", "B"))])
    job = memory.load("in/a.csv", file_of([(1, 1, "teapot")]))["job"]
    console = console_for(client_of(memory))
    (link,) = re.findall(r'href="(/item\?[^"]+)"', console.get(f"/jobs/{job}/changes").text)
    assert "teapot" in console.get(unescape(link)).text
