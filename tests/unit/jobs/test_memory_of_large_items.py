"""A task parses only a few items at a time, however many it has. Each test counts or traces what is held at once."""

import gc
import json
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from bucketload import Feed, Review
from bucketload.aws import Aws
from bucketload.jobs.undo import restore
from bucketload.records import handler_stage
from bucketload.table.requests import reader
from bucketload.table.requests.wire import LARGE_REPLY_BYTES, Wire
from tests.support.memory.stack import Execution, MemoryStack, existing_table
from tests.support.proxy import Proxy, Reply

pytestmark = pytest.mark.slow

ROWS = 120
SHAPES = {"a long list": {"days": list(range(365))}, "a wide row": {f"c{number}": number for number in range(300)}}


def as_file(fields, version, rows=ROWS):
    return "".join(json.dumps({"id": f"r{row}", "version": version, **fields}) + "\n" for row in range(rows))


def parsed_bytes(stack):
    """Returns the memory that the table's items take once they are parsed."""
    text = json.dumps(list(stack.account.dynamodb.tables[stack.results].items.values()))
    tracemalloc.start()
    items = json.loads(text)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(items) == ROWS
    return size


def run_traced(stack, event, kind):
    """Returns the report, and the most that a task of that kind held beyond what it left behind in the table."""
    execution, peaks = Execution(stack, event), []
    while execution.advance():
        for task in execution.tasks:
            if task.chunk.kind == kind:
                tracemalloc.start()
            stack.serve(task)
            if task.chunk.kind == kind:
                left, peak = tracemalloc.get_traced_memory()
                peaks.append(peak - left)
                tracemalloc.stop()
    return execution.report, max(peaks)


@pytest.mark.parametrize("shape", SHAPES)
def test_compare_and_undo_hold_a_fraction_of_their_items_parsed(monkeypatch, shape):
    """The limits are scaled down with the file, and one request is under way at a time."""
    monkeypatch.setattr(reader, "MOST_REPLY_BYTES", 100_000)
    monkeypatch.setattr(reader._BatchGet, "threads", 1)
    monkeypatch.setattr(restore, "PORTION_BYTES", 100_000)
    stack = MemoryStack(Feed(prefix="", key="id", snapshot=True))
    stack.load("1.jsonl", as_file(SHAPES[shape], "one"))
    held, comparing = run_traced(stack, stack.put("2.jsonl", as_file(SHAPES[shape], "two")), "compare")
    assert (held["status"], stack.approve(held)["written"]) == ("held", ROWS)
    stack.account.sleep(1)
    _, undoing = run_traced(stack, {"undo": held["job"]}, "restore")
    assert {item["version"] for item in stack.items()} == {"one"}
    assert max(comparing, undoing) < parsed_bytes(stack) * 0.6


def test_a_task_that_has_ended_leaves_none_of_its_items_to_the_collector():
    """A warm worker would still hold them during its next tasks, since the collector seldom runs."""
    stack, text, left_behind = MemoryStack(Feed(prefix="", key="id", snapshot=True)), {"text": "x" * 50_000}, {}
    serve = stack.serve

    def serve_and_collect(task):
        gc.collect()
        tracemalloc.start()
        serve(task)
        before = tracemalloc.get_traced_memory()[0]
        gc.collect()
        left_behind[task.chunk.kind] = before - tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()

    stack.load("1.jsonl", as_file(text, "one", 40))
    stack.serve = serve_and_collect
    stack.undo(stack.approve(stack.load("2.jsonl", as_file(text, "two", 40))))
    assert left_behind.keys() == {"evaluate", "compare", "apply", "restore"}
    assert max(left_behind.values()) < 500_000, left_behind


def test_an_undo_reads_items_that_have_grown_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(restore, "MOST_READ_BYTES", 2_100_000)
    monkeypatch.setattr(reader._BatchGet, "threads", 1)
    feed = Feed(prefix="", table="shop", mode="merge", fields=["version"], review=Review(max_changed=1))
    stack, reads, read = MemoryStack(feed, tables=[existing_table()]), [], reader.Reader.read
    stack.load("1.jsonl", as_file({}, "one", 40))
    report = stack.load("2.jsonl", as_file({}, "two", 40))
    for item in stack.account.dynamodb.tables["shop"].items.values():
        item["picture"] = {"S": "x" * 400_000}

    def note_what_is_held(self, *arguments, **options):
        found = read(self, *arguments, **options)
        reads.append((found.is_too_large, len(self._request.found)))
        return found

    monkeypatch.setattr(reader.Reader, "read", note_what_is_held)
    assert stack.undo(report)["status"] == "succeeded"
    assert [(item["version"], len(item["picture"])) for item in stack.items("shop")] == [("one", 400_000)] * 40
    assert reads == [(True, 7), *[(False, 5)] * 8]


@pytest.mark.parametrize(("rows_in_hand", "most"), [(6, 6), (1000, 20)])
def test_a_handlers_batches_of_long_rows_are_cut_to_the_memory(monkeypatch, rows_in_hand, most):
    monkeypatch.setattr(handler_stage, "MOST_BYTES_IN_HAND", rows_in_hand * 400 * handler_stage.VALUE_BYTES)
    sizes, threads = [], set()

    def handler(records):
        sizes.append(len(records))
        threads.add(threading.current_thread())
        return records

    stack = MemoryStack(Feed(prefix="", handler=handler, batch=20))
    assert stack.load("1.jsonl", as_file(SHAPES["a long list"], "one", 60))["written"] == 60
    assert max(sizes) == most
    assert len(threads) == 1 or rows_in_hand > 2 * most


def test_only_one_thread_at_a_time_holds_a_large_reply():
    count, holding, most = 6, [], []
    all_have_asked, second_holder = threading.Barrier(count), threading.Event()

    def answer_all_at_once(_):
        all_have_asked.wait(10)
        return Reply.of(200, {"Item": "x" * LARGE_REPLY_BYTES})

    def hold_a_reply():
        holding.append(wire.call("GetItem", {}))
        most.append(len(holding))
        if len(holding) > 1:
            second_holder.set()
        # The other threads get the chance to parse theirs. If none can, this wait ends by itself.
        second_holder.wait(0.05)
        holding.pop()

    with Proxy() as server, ThreadPoolExecutor(count) as pool:
        server.rule, wire = answer_all_at_once, Wire(Aws(endpoint=server.endpoint))
        list(pool.map(wire.sparingly, [hold_a_reply] * count))
    assert most == [1] * count
