"""Random sequences of snapshots, with faults in every phase, and undos. `make soak` tries many more seeds."""

from collections import Counter

import pytest

from bucketload import Feed, Reject, Review
from bucketload.jobs.review import compare, read_rounds
from bucketload.ledger.refusals import why_not_undo
from tests.support.catalogue import as_file
from tests.support.memory.stack import MemoryStack, existing_table
from tests.support.scans import scanning
from tests.support.schedules import Chaos, seeds
from tests.support.stacks import books

pytestmark = pytest.mark.slow

FOREIGN = {"id": {"S": "the application's"}, "value": {"S": "kept"}}


class World(Chaos):
    def __init__(self, seed):
        super().__init__(MemoryStack(tables=[existing_table()]), seed)
        pick = self.chance.choice
        self.mode, self.raising = pick([None, "replace", "merge"]), pick([0, 0.05])
        place = {"table": "shop", "mode": self.mode} if self.mode else {"key": "id"}
        feed = Feed(
            prefix="s/",
            snapshot=True,
            dated="%Y-%m-%d",
            id="record",
            handler=self.handle,
            fields=["value"] if self.mode == "merge" else None,
            review=pick([True, Review(max_rejected=1, max_deleted=1, max_changed=1)]),
            verify=pick([1, 0]),
            chunk_records=pick([3, 25, 500]),
            threads=1,
            **place,
        )
        self.stack.feeds, self.table = [feed], feed.table or self.stack.results
        self.stack.account.dynamodb.tables["shop"].items[("the application's",)] = FOREIGN

    def handle(self, record):
        self.stack.account.sleep(0.05)
        if self.chance.random() < self.raising:
            self.faults["raised"] += 1
            raise ConnectionError
        if record["value"] == "bad":
            raise Reject("told to")
        return [{"id": f"{record['record']}-{n}", "value": record["value"]} for n in range(int(record["items"]))]

    def rows(self, rejects):
        pick = self.chance.choice
        keys = self.chance.sample(range(25), self.chance.randrange(25))
        values = ["a", "a", "a", "a", "b", *["bad"] * rejects]
        rows = {key: {"record": f"r{key}", "value": pick(values), "items": pick([1, 1, 1, 0, 3])} for key in keys}
        return rows | {"good": {"record": "good", "value": "a", "items": 1}}

    def complete(self, report):
        while report["status"] not in ("succeeded", "partial"):
            self.faults[report["status"]] += 1
            (report,) = self.run([{"approve" if report["status"] == "held" else "retry": report["job"]}])
            books(report)
        return report

    def undo(self, report):
        """Whether there was something to undo."""
        if why_not_undo(self.stack.ledger, self.stack.ledger.job(report["job"])):
            return False
        (undo,) = self.run([{"undo": report["job"]}])
        assert self.complete(undo)["spared"] == 0
        self.faults[f"undo of a {report['status']} job"] += 1
        return True

    def stored(self):
        return {item["id"]: item["value"] for item in self.stack.items(self.table) if "value" in item}


def items_of(rows):
    good = (row for row in rows.values() if row["value"] != "bad")
    return {f"{row['record']}-{n}": row["value"] for row in good for n in range(row["items"])}


def check(seed):
    world, day, unfinished = World(seed), 0, []
    stack, chance = world.stack, world.chance
    expected = foreign = {"the application's": "kept"} if world.mode else {}
    for _ in range(chance.randint(1, 4)):
        # Alone, a file can have rejects, whose items stay as they were. Otherwise there is no one answer.
        count = chance.choice([1, 1, 1, 2, 3])
        files = {(day := day + 1): world.rows(rejects=count == 1) for _ in range(count)}
        order = chance.sample(list(files), count)
        events = [stack.put(f"s/2026-11-{number:02}.csv", as_file(files[number])) for number in order]
        before = world.stored()
        reports = world.run(events + [{"retry": report["job"]} for report in unfinished if chance.random() < 0.5])
        newest = next(report for report in reports if report["key"].endswith(f"{day:02}.csv"))
        for report in reports:
            assert "fault in bucketload" not in (report["error"] or ""), f"seed {seed}"
        unfinished += [report for report in reports if report["status"] in ("failed", "cancelled") and report != newest]
        if len(reports) == 1 and (newest["status"] == "failed" or chance.random() < 0.5) and world.undo(newest):
            assert world.stored() == before, f"seed {seed}"
            continue
        if newest["status"] not in ("succeeded", "partial") and chance.random() < 0.4:
            # It is left as it is, and the next file has to put everything right.
            world.faults["abandoned"] += 1
            expected = None
            continue
        newest = world.complete(newest)
        rejected = {row["record"] for row in files[day].values() if row["value"] == "bad"}
        # After an abandoned job, the index may lack items that the table has.
        known = expected or {}
        if expected is None:
            expected = world.stored()
        kept = {key: value for key, value in expected.items() if key.partition("-")[0] in rejected}
        expected = foreign | kept | items_of(files[day])
        if rejected - {key.partition("-")[0] for key in known}:
            # A reject matches no item, so any item that the file lacks may be kept. Nothing else may differ.
            stored = world.stored()
            assert expected.items() <= stored.items() <= (before | expected).items(), f"seed {seed}"
            expected = stored
        assert world.stored() == expected, f"seed {seed}"
        assert (newest["rejected"], books(newest).get("superseded")) == (len(rejected), None), f"seed {seed}"
    return world.faults


def test_the_table_always_equals_the_last_applied_file(monkeypatch):
    monkeypatch.setattr("bucketload.jobs.forecasts.task_sizes.SHARD_KEYS", 12)
    monkeypatch.setattr(compare, "PART_BYTES", 600)
    monkeypatch.setattr(read_rounds, "FIRST_READS", 4)
    faults = Counter()
    for seed in seeds(100):
        with scanning(seed % 2):
            faults += check(seed)
    print(dict(faults))
    phases = {
        f"{kind} {fate}"
        for kind in ("evaluate", "compare", "apply", "restore")
        for fate in ("lost", "repeated", "cancelled")
    }
    assert phases | {
        "scan delivered",
        "scan repeated",
        "killed",
        "raised",
        "held",
        "failed",
        "abandoned",
        "reply lost",
        "undo of a succeeded job",
        "undo of a failed job",
    } <= set(faults)
