import math

import pytest

from bucketload.ledger.bucket.work_bucket import NotDeleted
from tests.support.memory.stack import MemoryStack


def store_that_fails_to_delete_b(times):
    """Returns a work bucket with the objects a and b, and the list that gets the keys of each request."""
    stack, asked = MemoryStack(), []

    def rule(operation, request, apply):
        if operation != "delete_objects":
            return apply()
        asked.append([entry["Key"] for entry in request["Delete"]["Objects"]])
        reply = apply()
        if len(asked) > times:
            return reply
        stack.store.put("b", b"")
        return {"Errors": [{"Key": "b", "Code": "InternalError", "Message": "Try again"}]}

    stack.store.put("a", b"")
    stack.store.put("b", b"")
    stack.account.rule = rule
    return stack.store, asked


def test_an_object_that_s3_failed_to_delete_is_asked_for_again():
    store, asked = store_that_fails_to_delete_b(1)
    store.delete(["a", "b"])
    assert (store.names(""), asked) == ([], [["a", "b"], ["b"]])


def test_an_object_that_stays_is_named_with_the_cause():
    store, _ = store_that_fails_to_delete_b(math.inf)
    with pytest.raises(NotDeleted, match=r"such as b\. InternalError: Try again"):
        store.delete(["a", "b"])
