"""Prints what a load will cost, as text or as JSON."""

import math

from rich.table import Table

from bucketload.cli.output.reports import duration, show_line
from bucketload.cli.output.terminal import heading, out, text
from bucketload.cost.bill import dollars
from bucketload.cost.estimate import with_a_task_per_record, with_polling
from bucketload.jobs.forecasts.forecast import Quote
from bucketload.table.pacing.budget import Budget
from bucketload.table.pacing.capacity import NEW_TABLE_WRITES, burst_seconds

BAR_WIDTH = 40


def estimate_json(quote: Quote) -> dict[str, object]:
    load, tariff = quote.load, quote.tariff
    return {
        **quote.estimate.model_dump(),
        "write_units": round(load.write_units),
        "read_units": round(load.usage.read_units),
        "transitions": load.usage.transitions,
        "ramp": [{"seconds": round(seconds, 1), "rate": round(rate)} for seconds, rate in load.ramp],
        "burst_seconds": _burst(quote.budget),
        "usd_with_polling": None if load.review else round(with_polling(load, tariff), 8),
        "usd_with_a_task_per_record": None if load.review else round(with_a_task_per_record(load, tariff), 8),
        "prices_as_of": quote.prices.as_of,
        "refusal": quote.refusal,
    }


def show_estimate(quote: Quote) -> None:
    console, found, load = out(), quote.estimate, quote.load
    console.print(text(f"Estimate: {dollars(found.usd)}, in about {duration(found.seconds)}", "bold"))
    services = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    services.add_column()
    services.add_column(justify="right")
    for service, amount in found.usd_by_service.items():
        services.add_row(service, dollars(amount))
    console.print(services)
    show_line("prices", f"as of {quote.prices.as_of}, without storage")
    if load.review:
        show_line("review", f"{load.usage.read_units:,.0f} read units, in about {duration(load.review.seconds)}")
        show_line("writes", f"{load.records:,} items, in about {duration(load.writing_seconds)}")
    heading("Write units a second")
    began = 0.0
    for seconds, rate in load.ramp:
        bar = "█" * max(round(BAR_WIDTH * rate / max(load.ramp[-1][1], NEW_TABLE_WRITES)), 1)
        console.print(text(f"  from {duration(began):>11}  {bar} {rate:,.0f}"))
        began += seconds
    if burst := _burst(quote.budget):
        at = f"{NEW_TABLE_WRITES:,} a second for {duration(burst)}"
        show_line("burst", f"a full bank would carry {at}. AWS does not guarantee it, so loads do not use it")


def show_alternatives(quote: Quote) -> None:
    load, tariff = quote.load, quote.tariff
    if not load.review:
        heading("The same load")
        show_line("with a polling loop", dollars(with_polling(load, tariff)))
        show_line("with a task per record", dollars(with_a_task_per_record(load, tariff)))


def _burst(budget: Budget) -> float | None:
    seconds = burst_seconds(budget.table.now, NEW_TABLE_WRITES)
    return None if budget.table.on_demand or math.isinf(seconds) else round(seconds, 1)
