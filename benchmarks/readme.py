"""The README's figures, taken from the tables that the other benchmarks have published."""

from functools import partial

from benchmarks.publish import README, publish, published, table
from benchmarks.speed.order_files import CSV
from benchmarks.speed.tasks import KEYED, UNKEYED


def _cell(page: str, name: str, *row: str, column: str) -> str:
    return published(page, name, row, column)


def _dollars(cell: str) -> str:
    return f"${float(cell.removeprefix('$')):.2f}"


def main() -> None:
    night = partial(_cell, "reference/cost.md", "snapshots-1000", column="2% change")
    bill, speed = partial(_cell, "reference/cost.md", "bill"), partial(_cell, "reference/performance.md")
    transitions = partial(_cell, "reference/cost.md", "transitions", "60 s")
    throttled = partial(_cell, "reference/capacity.md", "capacity", "100 files at once", "Writes throttled")
    used = _cell("reference/capacity.md", "capacity", "100 files at once", "Budget used", column="bucketload")
    guard = partial(_cell, "reference/guard.md", "overall", column="Each history left out")
    rows = [
        [
            "[Bad files stopped](docs/reference/guard.md#how-often-it-is-right), planted in six real histories",
            "Snapshot, no setting",
            guard("Planted bad files stopped"),
            "Counted",
        ],
        [
            "Good nights held, in five of those histories",
            "Snapshot, no setting",
            guard("Good nights held, without `fpl`"),
            "Counted, model-labelled",
        ],
        [
            "[A night's bill](docs/reference/cost.md#snapshots) for a million items of 1 KB, of which 2% change",
            "Snapshot, no model",
            f"{_dollars(night('**Total**'))}, against {_dollars(bill('**Total**', column='With a key'))} to write all",
            "Counted, Lambda modelled",
        ],
        [
            "That night's time",
            "Snapshot, no model",
            f"{night('Time, against a load with a key')} of the time to write all",
            "Modelled",
        ],
        [
            "[The whole bill](docs/reference/cost.md#the-bill) for writing a million items",
            "Direct, no model",
            f"{bill('Times the floor', column='Without a key')} times DynamoDB's own charge, "
            f"and {bill('Times the floor', column='With a key')} with a key",
            "Counted, Lambda measured",
        ],
        [
            "[State transitions](docs/reference/cost.md#callbacks-against-polling) "
            "for a million records, at 60 s a chunk",
            "Direct, slow handler",
            f"{transitions(column='Callbacks').split()[0]}, "
            f"against {transitions(column='Polling every 5 s').split()[0]} for polling",
            "Counted",
        ],
        [
            "[Writes throttled](docs/reference/capacity.md) with 100 files at once",
            "Direct, no model",
            f"{throttled(column='bucketload')} with {used} of the budget used, "
            f"against {throttled(column='batch_writer')} for boto3's `batch_writer`",
            "Counted",
        ],
        [
            "[CPU from a CSV row to its item](docs/reference/performance.md#from-a-file-to-its-items)",
            "Model, handler and key",
            f"{speed('typed', CSV, '10', column='Ratio')} times a loop by hand with Pydantic and boto3",
            "Measured",
        ],
        [
            "[CPU to load a record](docs/reference/performance.md#the-processor)",
            "Direct, model and handler",
            f"{speed('tasks', UNKEYED, 'Typed', column='Ratio')} times `batch_writer`. "
            f"With a key, {speed('tasks', KEYED, 'Typed', column='Ratio')} times a conditional `put_item` loop",
            "Measured",
        ],
        [
            "CPU for an unchanged record",
            "Snapshot, model and handler",
            f"{speed('unchanged', 'Typed', column='Ratio')} times `batch_writer` writing it",
            "Measured",
        ],
    ]
    publish(README, "figures", table(["Figure", "Feed", "Result", "How"], rows, 4))
