"""A read that meets a server or network error is sent again, and its task does not fail."""

import pytest
from botocore.exceptions import ConnectionClosedError, ResponseStreamingError

from bucketload import Feed
from tests.support.catalogue import Catalogue, Product, products
from tests.support.memory.dynamodb import client_error


@pytest.mark.parametrize("read", ["scan", "batch_get_item"])
@pytest.mark.parametrize(
    "error", [ConnectionClosedError(endpoint_url="x"), client_error("InternalServerError", "read", 500)]
)
def test_a_read_of_the_table_is_tried_again(read, error):
    stack, errors = Catalogue(), [error] * 3
    snapshot, stack.feeds = stack.feeds, [Feed(prefix="c/", model=Product, key="id")]
    stack.night(products(50))

    def fail_at_first(operation, request, apply):
        if operation == read and stack.results in str(request) and errors:
            raise errors.pop()
        return apply()

    stack.feeds, stack.account.rule = snapshot, fail_at_first
    stack.night(products(48))
    assert (stack.stored(), errors, set(stack.invocations)) == (products(48), [], {"all"})


class BrokenBody:
    def read(self):
        raise ResponseStreamingError(error="reset")


def test_a_range_of_stored_changes_that_breaks_off_is_fetched_again():
    stack, bodies = Catalogue(), [BrokenBody()] * 2

    def break_at_first(operation, request, apply):
        breaks = operation == "get_object" and "Range" in request and "/changes/" in request["Key"] and bodies
        return apply() | {"Body": bodies.pop()} if breaks else apply()

    stack.account.rule = break_at_first
    stack.night(products(5))
    assert (stack.stored(), bodies, set(stack.invocations)) == (products(5), [], {"all"})
