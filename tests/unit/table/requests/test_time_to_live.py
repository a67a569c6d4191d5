import random
from collections import Counter

import pytest
from botocore.exceptions import ClientError

from bucketload.table.requests.time_to_live import describe_time_to_live

ENABLED = {"TimeToLiveStatus": "ENABLED", "AttributeName": "expires"}


class Planner:
    """A client with a clock of its own. `calls` is the account's, by second."""

    def __init__(self, calls, allowed=10, code="ThrottlingException"):
        self.calls, self.allowed, self.code, self.now = calls, allowed, code, 0

    def sleep(self, seconds):
        self.now += seconds

    def describe_time_to_live(self, **_):
        self.calls[int(self.now)] += 1
        if self.calls[int(self.now)] > self.allowed:
            raise ClientError({"Error": {"Code": self.code}}, "DescribeTimeToLive")
        return {"TimeToLiveDescription": ENABLED}


@pytest.mark.slow
def test_a_hundred_planners_at_once_all_get_their_answer(monkeypatch):
    monkeypatch.setattr(random, "uniform", random.Random(1).uniform)
    calls = Counter()
    planners = [Planner(calls) for _ in range(100)]
    assert [describe_time_to_live(planner, "shop", planner.sleep) for planner in planners] == [ENABLED] * 100
    assert calls[0] >= 100, "they did come at once"
    assert max(planner.now for planner in planners) < 45


@pytest.mark.parametrize(("code", "tries"), [("AccessDeniedException", 1), ("ThrottlingException", 11)])
def test_another_error_is_raised_at_once_and_endless_throttling_in_the_end(code, tries):
    planner = Planner(Counter(), allowed=0, code=code)
    with pytest.raises(ClientError, match=code):
        describe_time_to_live(planner, "shop", planner.sleep)
    assert planner.calls.total() == tries
