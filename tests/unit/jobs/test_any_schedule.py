"""The job logic over random files, chunk sizes, deploys and faults. `make soak` tries many more seeds."""

import csv
import io
from collections import Counter
from dataclasses import replace

import pytest

from bucketload import Feed, Reject
from tests.support.faults import merged
from tests.support.memory.stack import MemoryStack, existing_table
from tests.support.schedules import Chaos, seeds

pytestmark = pytest.mark.slow

COLUMNS = ["id", "other", "a", "b", "c", "do"]
# For each prefix, the settings between which deploys switch.
OWN_TABLE = {"own/": [{"key": "id"}, {"key": "other"}]}
NO_KEY = {"own/": [{}]}
SHARED_TABLE = {
    "all/": [{"table": "shop", "mode": "replace"}],
    "ab/": [{"table": "shop", "mode": "merge", "fields": fields} for fields in (["a"], ["a", "b"])],
    "bc/": [{"table": "shop", "mode": "merge", "fields": ["b", "c"]}],
}


class World(Chaos):
    def __init__(self, seed):
        super().__init__(MemoryStack(tables=[existing_table()]), seed)
        self.variants = self.chance.choice([OWN_TABLE, NO_KEY, SHARED_TABLE, SHARED_TABLE])
        self.raising, self.deploying = self.chance.choice([0, 0.05, 0.4]), self.chance.choice([0, 0.05])
        size = self.chance.choice([1, 7, 25, 500])
        self.common = Feed(prefix="", handler=self.handle, chunk_records=size, threads=1 + seed % 4)
        self.deployed = {prefix: variants[0] for prefix, variants in self.variants.items()}
        # By object key, the settings that were deployed when a planner last read the file.
        self.read_with = {}
        self.deploy({})

    def deploy(self, changed):
        self.deployed |= changed
        self.stack.feeds = [replace(self.common, prefix=prefix, **one) for prefix, one in self.deployed.items()]

    def maybe_deploy(self):
        if self.chance.random() < self.deploying:
            self.deploy({prefix: self.chance.choice(variants) for prefix, variants in self.variants.items()})

    def rule(self, operation, request, apply):
        if operation == "get_object" and request["Bucket"] == "inbox":
            self.read_with[request["Key"]] = self.deployed[prefix_of(request["Key"])]
        return super().rule(operation, request, apply)

    def handle(self, record):
        self.stack.account.sleep(0.1)
        if self.chance.random() < self.raising:
            self.faults["raised"] += 1
            raise ConnectionError
        if record.get("do") == "reject":
            raise Reject("told to")
        return None if record.get("do") == "skip" else {name: record.get(name) for name in COLUMNS}

    def records(self, name):
        pick, keys = self.chance.choice, self.chance.randint(1, 40)
        return [
            {
                "id": f"k{self.chance.randrange(keys)}",
                "other": f"o{self.chance.randrange(keys)}",
                "a": f"{name}-{index}",
                "b": pick(["", f"b{name}-{index}"]),
                "c": pick(["", f"c{name}-{index}"]),
                # A file of nothing but rejects would be refused.
                "do": pick(["", "", "", "", "reject", "skip"]) if index else "",
            }
            for index in range(self.chance.randrange(min(50, self.common.chunk_records * 8)))
        ]

    def load(self, events):
        """Runs all jobs side by side, and retries them to their ends."""
        stack, reports, pending = self.stack, {}, dict(events)
        while pending:
            executions, queue = {}, []
            for key in self.chance.sample(list(pending), self.chance.randint(1, len(pending))):
                if key in self.read_with and self.chance.random() < 0.7:
                    self.deploy({prefix_of(key): self.read_with[key]})
                executions[key] = name = stack.new_execution()
                queue += self.until_it_survives(lambda key=key, name=name: stack.plan(pending[key], name))[1]
            self.serve(queue, self.maybe_deploy)
            for key, execution in executions.items():
                reports[key] = report = self.until_it_survives(lambda name=execution: stack.finish(name))
                merged(report)
                self.faults["feed changed"] += "was planned for" in (report["error"] or "")
                pending[key] = {"retry": report["job"]}
                if report["status"] in ("succeeded", "partial"):
                    del pending[key]
        return reports


def prefix_of(key):
    return key.partition("/")[0] + "/"


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def applied_in_order(files, settings):
    """The items, if the files were loaded one row at a time with no fault."""
    table = {}
    for key, records in files.items():
        feed = settings[key]
        for record in (record for record in records if not record["do"]):
            identity = record[feed.get("key") or ("id" if "table" in feed else "a")]
            owned = ["id", *feed["fields"]] if "fields" in feed else COLUMNS
            kept = table.get(identity, {}) if "fields" in feed else {}
            table[identity] = kept | {name: record[name] for name in owned}
    return in_order(table.values())


def in_order(items):
    return sorted(sorted((name, value) for name, value in item.items() if value and name[0] != "_") for item in items)


def check(seed):
    world = World(seed)
    keys = [f"{world.chance.choice(list(world.variants))}{n}.csv" for n in range(world.chance.randint(1, 4))]
    files = {key: world.records(str(number)) for number, key in enumerate(keys)}
    reports = world.load({key: world.stack.put(key, as_csv(records)) for key, records in files.items()})

    items = world.stack.items("shop" if world.variants is SHARED_TABLE else None)
    assert in_order(items) == applied_in_order(files, world.read_with), f"seed {seed}"
    for key, records in files.items():
        kinds = [{"reject": "rejected", "skip": "skipped"}.get(record["do"], "stored") for record in records]
        assert merged(reports[key]) == +Counter(kinds, read=len(records)), f"seed {seed}"
        expected = [line for line, record in enumerate(records, 2) if record["do"] == "reject"]
        assert [reject.line for reject in world.stack.rejects(reports[key])] == expected, f"seed {seed}"
    return world.faults


def test_the_table_and_the_books_always_match_the_reference():
    faults = sum(map(check, seeds(200)), Counter())
    print(dict(faults))
    kinds = {"raised", "killed", "Continue", "Unfinished", "repeated", "lost", "cancelled", "reply lost", "500"}
    assert kinds | {"feed changed", "ledger reply lost", "unprocessed"} <= set(faults)
