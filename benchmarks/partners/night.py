"""The bill for one partner's snapshot of 1,000 rows, with its requests counted on the stack in memory."""

from collections.abc import Callable

from benchmarks.publish import publish, table
from benchmarks.snapshot_runs import Night
from bucketload.observe import logger
from tests.support.partners import Marketplace, offers

ROWS, CHANGED = 1000, 20
TASKS = ("evaluate", "adopt", "scan", "compare", "apply")


def nights() -> dict[str, Night]:
    """Returns three nights of one partner, in a feed that another partner has used before."""
    stack, first = Marketplace(snapshot=True), {f"offer-{number}": 5 for number in range(ROWS)}
    stack.send("earlier", {"offer": 1})
    second = first | dict.fromkeys(list(first)[:CHANGED], 6)
    files = {"First night": first, "2% change": second, "No change": second}
    found = {name: Night(stack, offers(rows).encode(), prefix="suppliers/acme/") for name, rows in files.items()}
    assert [night.report["written"] for night in found.values()] == [ROWS, CHANGED, 0]
    assert all(night.report["transitions"] == night.transitions for night in found.values())
    return found


def messages(night: Night) -> int:
    return sum(phase.calls for name, phase in night.phases.items() if name in TASKS)


def ledger_writes(night: Night) -> float:
    return night.total("ledger writes") + night.total("budget writes")


def bill(night: Night) -> dict[str, float]:
    """Prices the counts. The clock in memory does not run while a function works, so Lambda's part is the estimate."""
    tariff, total = night.job.tariff, night.total
    return {
        "DynamoDB": total("write units") * tariff.write_unit + total("read units") * tariff.read_unit,
        "Ledger": ledger_writes(night) * tariff.ledger_write + total("ledger reads") * tariff.ledger_read,
        "Lambda": night.report["estimate"]["usd_by_service"]["Lambda"],
        "Step Functions": night.transitions * tariff.transition,
        "SQS": messages(night) * tariff.message,
        "S3": total("s3 puts") * tariff.put + total("s3 gets") * tariff.get,
    }


COUNTS: dict[str, Callable[[Night], float]] = {
    "State transitions": lambda night: night.transitions,
    "Lambda calls": lambda night: sum(phase.calls for phase in night.phases.values()),
    "Messages": messages,
    "S3 puts and lists": lambda night: night.total("s3 puts"),
    "S3 gets": lambda night: night.total("s3 gets"),
    "Ledger write units": ledger_writes,
    "Ledger read units": lambda night: night.total("ledger reads"),
}


def main() -> None:
    logger.setLevel("ERROR")
    runs = nights()
    bills = [bill(night) for night in runs.values()]
    rows = [[name, *(f"{count(night):,.0f}" for night in runs.values())] for name, count in COUNTS.items()]
    rows += [[service, *(f"${one[service]:.6f}" for one in bills)] for service in bills[0]]
    rows.append(["**Total**", *(f"**${sum(one.values()):.6f}**" for one in bills)])
    rows.append(["The report's `usd`", *(f"${night.report['usd']:.6f}" for night in runs.values())])
    publish("reference/cost.md", "partner-night", table(["A snapshot of 1,000 small rows", *runs], rows))


if __name__ == "__main__":
    main()
