from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.simulation import MemoryTimeline
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.reserved_names import PARTITION_KEY, SORT_KEY
from bucketload.table.pacing.budget import Budget
from bucketload.table.pacing.capacity import Capacity
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.reader import Reader
from tests.support.memory.stack import MemoryStack


@pytest.mark.parametrize(("item_bytes", "count", "most_keys"), [(100, 400, 100), (40_000, 100, 25), (407_000, 20, 2)])
@pytest.mark.parametrize("consistent", [True, False])
def test_requests_begin_with_one_key_and_grow_to_a_hundred_or_a_megabyte(item_bytes, count, most_keys, consistent):
    stack, keys, sizes = MemoryStack(), KeyFormat(), []
    account, budget, text = stack.account, Budget(Capacity(40_000)), {"S": "x" * item_bytes}
    items = [{PARTITION_KEY: {"S": f"p{n}"}, SORT_KEY: {"S": "s"}, "text": text} for n in range(count)]
    for item in items:
        account.dynamodb.put_item(TableName=stack.results, Item=item)

    def note_size(operation, request, apply):
        sizes.append(len(request["RequestItems"][stack.results]["Keys"]))
        return apply()

    account.rule = note_size
    pacer = Pacer(MemoryTimeline(), lambda: budget.units, account.now)
    with ThreadPoolExecutor(1) as pool:
        reader = Reader(account.dynamodb, stack.results, keys, pool, pacer, lambda: budget)
        waiting = PacerWait(lambda: 60, bool, account.now, account.sleep)
        read = reader.read([keys.encode(item) for item in items], waiting, consistent=consistent)
    assert read.items == {keys.encode(item): item for item in items}
    assert (sizes[0], max(sizes)) == (1, most_keys)
