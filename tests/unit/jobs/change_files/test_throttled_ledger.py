"""A throttled ledger slows a load down, and uses up none of its attempts. Times are by the stack's simulated clock."""

import pytest

from tests.support.change_files import ChangeFeed, expected
from tests.support.memory.dynamodb import client_error

ROWS = [(f"k{number}", 2, "-" if number % 3 else "new") for number in range(30)]


def throttle_for(stack, seconds, is_throttled, *, unprocessed=False):
    """Throttles those requests from the first of them on, and returns the list that gets each one that is refused."""
    refused = []

    def rule(operation, request, apply):
        now = stack.account.now()
        if not is_throttled(operation, request) or (refused and now > refused[0] + seconds):
            return apply()
        refused.append(now)
        if unprocessed:
            return {"Responses": {}, "UnprocessedKeys": request["RequestItems"]}
        raise client_error("ThrottlingException", operation)

    stack.account.rule = rule
    return refused


@pytest.mark.parametrize("seconds", [10, 900])
@pytest.mark.parametrize("review", [False, True])
@pytest.mark.parametrize(
    ("throttled", "unprocessed"), [("batch_get_item", True), ("batch_get_item", False), ("update_item", False)]
)
def test_a_load_waits_for_its_marks(throttled, unprocessed, review, seconds):
    stack = ChangeFeed(review=review)

    def is_throttled(operation, request):
        return operation == throttled and "mark#" in str(request)

    refused = throttle_for(stack, seconds, is_throttled, unprocessed=unprocessed)
    report = stack.send(*ROWS)
    assert len(refused) > 5
    assert (report["status"], stack.stored()) == ("succeeded", expected(ROWS))
    assert set(stack.invocations) <= {"all", "Continue"}


def test_throttled_marks_put_the_brake_on_all_workers_of_the_table():
    stack = ChangeFeed(mode="replace")
    throttle_for(stack, 3, lambda _, request: "mark#" in str(request))
    stack.send(*ROWS)
    assert stack.ledger.table.get("budget#table#shop", "timeline")["factor"] < 1


def test_a_put_whose_second_look_is_throttled_still_gives_way_to_a_delete():
    stack = ChangeFeed()
    stack.send(("a", 5, "-"))
    refused = throttle_for(stack, 300, lambda operation, request: operation == "batch_get_item")
    throttle = stack.account.rule

    def miss_it_at_first(operation, request, apply):
        is_first_look = operation == "batch_get_item" and not request["RequestItems"]["ledger"]["ConsistentRead"]
        return {"Responses": {}} if is_first_look else throttle(operation, request, apply)

    stack.account.rule = miss_it_at_first
    assert (stack.send(("a", 4, "older"))["superseded"], stack.stored()) == (1, {})
    assert refused
    assert set(stack.invocations) == {"all", "Continue"}


def test_a_throttled_checkpoint_uses_up_no_attempt():
    stack = ChangeFeed()
    refused = throttle_for(stack, 900, lambda operation, request: operation == "put_item" and "chunk#" in str(request))
    assert (stack.send(*ROWS)["status"], stack.stored()) == ("succeeded", expected(ROWS))
    assert len(refused) > 5
    assert set(stack.invocations) == {"all", "Continue"}
