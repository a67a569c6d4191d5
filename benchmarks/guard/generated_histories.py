"""Generates good histories of the sorts that the real ones lack. Each takes a seeded generator, and yields nights."""

from collections.abc import Callable, Iterator
from random import Random

from benchmarks.guard.real_histories import Rows


def _catalogue(random: Random, count: int) -> Rows:
    return [
        {"id": f"p{n}", "name": f"Café table {n}", "price": f"{random.uniform(2, 90):.2f}", "stock": str(n % 70 + 5)}
        for n in range(count)
    ]


def _drift(random: Random, rows: Rows, prices: float, stocks: float) -> None:
    """Changes about the given shares of the prices and of the stocks, as a night's trade does."""
    for row in rows:
        if random.random() < prices:
            row["price"] = f"{float(row['price']) * random.uniform(0.9, 1.12):.2f}"
        if random.random() < stocks:
            restocked = row["stock"] == "0" or random.random() < 0.1
            row["stock"] = str(max(int(row["stock"]) + (40 if restocked else -random.randint(1, 9)), 0))


def swinging_size(random: Random) -> Iterator[Rows]:
    """A catalogue of about 1,000 items, whose size goes up or down by 3% to 7% each night."""
    rows, listed = _catalogue(random, 2000), set(range(1000))
    while True:
        yield [dict(rows[number]) for number in sorted(listed)]
        _drift(random, rows, 0.03, 0.2)
        grows = random.random() < 0.5 + (1000 - len(listed)) / 300
        among = set(range(len(rows))) - listed if grows else listed
        listed ^= set(random.sample(sorted(among), round(len(listed) * random.uniform(0.03, 0.07))))


def sale_price(random: Random) -> Iterator[Rows]:
    """A catalogue of 1,000 items, of which 20% to 40% have a sale price for three nights of each week."""
    rows, sales, night = _catalogue(random, 1000), {}, 0
    while True:
        yield [row | {"sale_price": sales.get(row["id"], "")} for row in rows]
        _drift(random, rows, 0.03, 0.2)
        night += 1
        if night % 7 == 4:
            on_sale = random.sample(rows, random.randint(200, 400))
            sales = {row["id"]: f"{float(row['price']) * 0.8:.2f}" for row in on_sale}
        elif night % 7 == 0:
            sales = {}


def twenty_items(random: Random) -> Iterator[Rows]:
    """A partner with about 20 items, who now and then adds or drops one."""
    spare = _catalogue(random, 200)
    rows = [spare.pop() for _ in range(20)]
    while True:
        yield [dict(row) for row in rows]
        _drift(random, rows, 0.1, 0.3)
        if random.random() < 0.15:
            rows.append(spare.pop())
        if random.random() < 0.15:
            rows.pop(random.randrange(len(rows)))


GENERATED: dict[str, Callable[[Random], Iterator[Rows]]] = {
    "size swings by 5%": swinging_size,
    "sale price comes and goes": sale_price,
    "20 items": twenty_items,
}
