"""Random partners claim, drop and undo overlapping keys of an existing table, side by side and with faults.

The model knows only who holds each key at which price. A night may end, for each key, as any order of its partners'
wishes would leave it. Each price names its partner, so the model does not rely on what a load marks items with.
"""

from collections import Counter, defaultdict
from itertools import permutations

import pytest
from pydantic import BaseModel

from bucketload import Delete, Group, Review
from tests.support.partners import Marketplace
from tests.support.scans import scanning
from tests.support.schedules import Chaos, seeds

pytestmark = pytest.mark.slow

PARTNERS = ("acme", "acme#a", "Müller & Söhne")
KEYS, LINES, NIGHTS = "abcd", range(3), 5
FEEDS = [
    *({"mode": mode, "snapshot": True, "verify": verify} for mode in ("replace", "merge") for verify in (0, 1)),
    *({"mode": mode, "deletes": True, "review": review} for mode in ("replace", "merge") for review in (False, True)),
    *({"mode": "replace", "deletes": True, "review": review, "groups": True} for review in (False, True)),
]


class Row(BaseModel):
    id: str
    line: int
    price: int


def as_item(row):
    return row if row.price else Delete({"id": row.id, "line": row.line})


def as_lines(row):
    return Group([{"id": row.id, "line": line, "price": row.price} for line in range(row.line + 1)])


def with_lines(price, lines):
    return 1000 * lines + price


def partner_of(price):
    return None if price is None else PARTNERS[price % 10]


def put_or_drop(partner, price):
    """The wish of a row, or with the price None of a delete: it counts unless the key is another's."""
    return lambda now: price if partner_of(now) in (None, partner) else now


def take_back(before, after):
    return lambda now: before if now == after else now


class Market(Chaos):
    def __init__(self, seed):
        settings = dict(FEEDS[seed % len(FEEDS)])
        self.has_groups, self.is_snapshot = settings.pop("groups", False), "snapshot" in settings
        self.can_undo = self.is_snapshot or settings["review"]
        if self.can_undo:
            settings["review"] = Review(max_added=1, max_deleted=1, max_changed=1)
        if settings["mode"] == "merge":
            settings["fields"] = ["price"]
        handler = as_lines if self.has_groups else as_item
        stack = Marketplace(model=Row, handler=handler, sort_key=("line", "N"), chunk_records=2, **settings)
        super().__init__(stack, seed)
        # For each partner, this holds its last load's report and the wishes that would take that load back.
        self.last_loads = {}

    def prices(self):
        """A group counts as one key, whose price also says how many lines it has."""
        found = defaultdict(list)
        for item in self.stack.items("shop"):
            if "price" in item:
                found[item["id"]].append(int(item["price"]))
        assert all(len(set(prices)) == 1 for prices in found.values()), f"a group is mixed: {found}"
        return {name: with_lines(prices[0], len(prices)) for name, prices in found.items()}

    def own(self, partner):
        return {key: price for key, price in self.prices().items() if partner_of(price) == partner}

    def deliver(self, task):
        """Checks that a task, even one that dies half way, leaves the other partners' items as they were."""
        sender = self.stack.ledger.job(task.job).key.split("/")[1]

        def of_others():
            return [one for one in self.stack.items("shop") if partner_of(price_in(one)) not in (None, sender)]

        before = of_others()
        answered = super().deliver(task)
        assert of_others() == before
        return answered

    def file(self, partner, night):
        """Returns a file's event, and the price that it wants for each key. None stands for a delete."""
        # One key is the partner's alone, since a file with only rejects is refused.
        names, rows, wanted = [f"own{PARTNERS.index(partner)}", *self.chance.sample(KEYS, 2)], "id,line,price\n", {}
        if self.is_snapshot:
            wanted = dict.fromkeys(self.own(partner))
        for name in names:
            price = self.chance.choice([1, night + 2]) * 10 + PARTNERS.index(partner)
            line = self.chance.choice(LINES) if self.has_groups else 0
            if not (self.is_snapshot or self.has_groups) and name in KEYS and self.chance.random() < 0.4:
                price = 0
            rows += f"{name},{line},{price}\n"
            wanted[name] = with_lines(price, line + 1) if price else None
        return self.stack.event(partner, rows), wanted

    def to_the_end(self, events):
        """Approves and retries until every job has ended well. Returns each partner's last report."""
        reports = {}
        for _ in range(40):
            ended = self.run(events)
            reports |= {report["scope"]["supplier"]: report for report in ended}
            self.faults.update(report["status"] for report in ended)
            events = [
                {"approve" if report["status"] == "held" else "retry": report["job"]}
                for report in ended
                if report["status"] not in ("succeeded", "partial")
            ]
            if not events:
                return reports
        raise AssertionError(f"a job does not end: {ended}")

    def night(self, night):
        start, events, wishes, files = self.prices(), [], {}, {}
        senders = self.chance.sample(PARTNERS, self.chance.randint(1, len(PARTNERS)))
        for partner in senders:
            if partner in self.last_loads and self.chance.random() < 0.35:
                report, wishes[partner] = self.last_loads.pop(partner)
                self.stack.account.sleep(1)
                events.append({"undo": report["job"]})
                self.faults["undo"] += 1
            else:
                event, files[partner] = self.file(partner, night)
                events.append(event)
                wishes[partner] = {key: put_or_drop(partner, price) for key, price in files[partner].items()}
        reports, end = self.to_the_end(events), self.prices()
        assert set(reports) == set(senders)

        for key in {*start, *end, *(key for wished in wishes.values() for key in wished)}:
            allowed = {after_all(order, start.get(key)) for order in orders_of(wishes, key)}
            assert end.get(key) in allowed, f"night {night}, key {key}, which had {start.get(key)}"
            self.faults["contested"] += len(allowed) > 1
        for partner, wanted in files.items():
            lost = {name for name, price in wanted.items() if price and end.get(name) != price}
            rejected = [reject.record["id"] for reject in self.stack.rejects(reports[partner])]
            assert lost <= set(rejected)
            assert len(rejected) == reports[partner]["rejected"]
            if self.can_undo:
                before = {key: price for key, price in start.items() if partner_of(price) == partner}
                after = self.own(partner)
                undoing = {key: take_back(before.get(key), after.get(key)) for key in before | after}
                self.last_loads[partner] = reports[partner], undoing


def price_in(item):
    return int(item["price"]) if "price" in item else None


def orders_of(wishes, key):
    return permutations(wished[key] for wished in wishes.values() if key in wished)


def after_all(wishes, price):
    for wish in wishes:
        price = wish(price)
    return price


@pytest.mark.parametrize("feed", range(len(FEEDS)), ids=[str(feed) for feed in FEEDS])
def test_each_key_ends_as_some_order_of_its_partners_wishes_leaves_it(feed):
    seen = Counter()
    for seed in seeds(2 * len(FEEDS))[feed :: len(FEEDS)] or [feed]:
        market = Market(seed)
        try:
            with scanning(seed // len(FEEDS) % 2):
                for night in range(NIGHTS):
                    market.night(night)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
        seen += market.faults
    assert seen["killed"], seen
    assert seen["contested"] + seen["partial"], seen
