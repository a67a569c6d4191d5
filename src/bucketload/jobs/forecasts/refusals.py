"""The reasons to refuse a job whose forecast is too slow or too dear. Each function returns None if it has none."""

import math

from bucketload.cost.bill import dollars
from bucketload.cost.estimate import Estimate, ExpectedReview, ExpectedRun
from bucketload.cost.prices import Sizing
from bucketload.feeds import Feed
from bucketload.table.pacing.budget import Budget

# A job that would take longer than this is refused, unless its feed asks for that pace.
LONGEST_SECONDS = 24 * 3600


def why_too_dear(estimate: Estimate, sizing: Sizing) -> str | None:
    if estimate.usd <= sizing.max_cost_per_file:
        return None
    return (
        f"it would cost about {dollars(estimate.usd)}, and the limit is {dollars(sizing.max_cost_per_file)}. "
        "Raise the parameter MaxCostPerFile, deploy, and retry the job"
    )


def why_reads_too_slow(review: ExpectedReview | None) -> str | None:
    if review is None or (seconds := sum(seconds for seconds, _ in review.ramp)) <= LONGEST_SECONDS:
        return None
    return (
        f"reading its items would take about {seconds / 3600:,.0f} hours, at {review.ramp[-1][1]:,.1f} read units a "
        f"second, and the limit is {LONGEST_SECONDS // 3600}. Raise the table's read capacity or the feed's "
        "read_share, and retry the job"
    )


def why_writes_too_slow(
    load: ExpectedRun, feed: Feed, budget: Budget, units: float, handler_limit: float, *, calls_handler: bool
) -> str | None:
    """`units` is the table's own write units for the whole job, and `handler_limit` is in records a second."""
    seconds, chosen = load.writing_seconds, max(units / (feed.write_limit or math.inf), load.records / handler_limit)
    # The extra tenth is for a table that first has to grow to the feed's pace.
    if seconds <= max(LONGEST_SECONDS, chosen * 1.1):
        return None
    if seconds > sum(step_seconds for step_seconds, _ in load.ramp):
        remedy = "Raise the parameter MaxWorkers" + (" or the feed's threads" if feed.handler and calls_handler else "")
    else:
        remedy = _capacity_to_raise(budget, math.ceil(units / LONGEST_SECONDS / budget.share))
    rate = math.floor(units / seconds)
    instead = f". To accept the wait instead, set write_limit={rate} on its feed" if rate else ""
    return (
        f"it would take about {seconds / 3600:,.0f} hours, and the limit is {LONGEST_SECONDS // 3600}. "
        f"{remedy}, and retry the job{instead}"
    )


def _capacity_to_raise(budget: Budget, needed: int) -> str:
    capacity, index = budget.tightest, budget.tightest_index
    if capacity.on_demand:
        setting = "maximum write throughput" if capacity.now == capacity.maximum else "warm write throughput"
    else:
        setting = "write capacity" + (" (with auto scaling, its minimum)" if capacity.scaling else "")
    owner = f"the index {index}" if index else "the table"
    return (
        f"A load may use {budget.share:.0%} of {capacity.now:,.0f} write units a second. "
        f"Raise the {setting} of {owner} to {needed:,} or more"
    )
