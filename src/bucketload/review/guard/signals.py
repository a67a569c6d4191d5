"""Lists the signs of a bad file. Each is a count of items, whose share is set against the feed's usual share."""

from dataclasses import dataclass

from bucketload.review.field_findings import FieldFindings

# These name the totals: the feed's items, the file's items that the table has already, and the file's records.
ITEMS, COMPARED, READ = "items", "compared", "read"


@dataclass(frozen=True, kw_only=True)
class Signal:
    """One sign of a bad file, with what is needed to learn its limit and to explain a hold."""

    name: str
    # The words for this file, and for the past loads. `{field}`, `{count}` and `{most}` are filled in.
    words: str
    past_words: str
    # The share that is allowed if the feed's past loads had none. `limits.py` says how it adds to a usual share.
    margin: float
    total: str = COMPARED
    # The share that is allowed while the feed is new. With None, the signal holds no file until the feed has a history.
    fixed: float | None = None
    # The setting of `Review` that replaces the learned limit. It turns off a signal that has no fixed limit.
    setting: str | None = None
    # A count that shows the same habit from the other side: a field that is often filled in is also often erased.
    opposite: str | None = None
    # The share is usual only once this many past loads have had it. Over 1, an approved bad file excuses no other.
    seen_in: int = 1
    # The counts that show the field's numbers to be erratic, which widens the limit.
    erratic: tuple[str, ...] = ()
    # A smaller count than this holds no file. None stands for the feed's own minimum.
    fewest: int | None = None


DELETED = Signal(
    name="deleted",
    words="would delete {count} items",
    past_words="it deleted {most}",
    margin=0.1,
    total=ITEMS,
    fixed=0.1,
    setting="max_deleted",
    opposite="added",
    seen_in=3,
)
NET_DELETED = Signal(
    name="net deleted",
    words="would shrink the feed by {count} items",
    past_words="it lost {most}",
    margin=0.025,
    total=ITEMS,
    setting="max_deleted",
    opposite="net added",
    seen_in=3,
)
ADDED = Signal(
    name="added",
    words="would add {part} items to {total}",
    past_words="it added {most}",
    margin=0.15,
    total=ITEMS,
    setting="max_added",
)
REPEATED = Signal(
    name="repeated",
    words="{count} rows repeat the key of another row",
    past_words="{most} did",
    margin=0.05,
    total=READ,
    fixed=0.05,
)
VANISHES = Signal(
    name="vanishes",
    words="would erase {field} from {count} items",
    past_words="it was erased from {most}",
    margin=0.12,
    fixed=0.5,
    setting="max_changed",
    opposite="appears",
    seen_in=3,
)
CHANGES = Signal(
    name="changes",
    words="{field} changes in {count} items{typically}",
    past_words="it changed in {most}",
    margin=0.18,
    fixed=0.5,
    setting="max_changed",
    opposite="appears",
)
_ERRATIC = ("moves", "zero", "from zero")
# These are the ways in which a field's values can change. The first one beyond its limit explains a hold best.
VALUE_SIGNALS = (
    Signal(
        name="garbled",
        words="{field} is newly garbled, as by a wrong encoding, in {count} items",
        past_words="it was garbled in {most}",
        margin=0,
        fixed=0,
        fewest=2,
    ),
    Signal(
        name="swapped",
        words="{field} has day and month swapped in {count} items",
        past_words="they were swapped in {most}",
        margin=0.02,
        fixed=0.1,
    ),
    Signal(
        name="zero",
        words="{field} falls to zero in {count} items",
        past_words="it fell to zero in {most}",
        margin=0.02,
        fixed=0.1,
        opposite="from zero",
        erratic=("zero", "from zero"),
    ),
    Signal(
        name="grows",
        words="{field} grows tenfold or more in {count} items{typically}",
        past_words="it did so in {most}",
        margin=0.01,
        fixed=0.1,
        erratic=_ERRATIC,
    ),
    Signal(
        name="shrinks",
        words="{field} shrinks tenfold or more in {count} items{typically}",
        past_words="it did so in {most}",
        margin=0.02,
        fixed=0.1,
        erratic=_ERRATIC,
    ),
    # A wrong unit is a factor of 100 or more, which is rare even among erratic numbers. So these have no wider limit.
    Signal(
        name="grows far",
        words="{field} grows fiftyfold or more in {count} items{typically}",
        past_words="it did so in {most}",
        margin=0.01,
        opposite="shrinks far",
    ),
    Signal(
        name="shrinks far",
        words="{field} shrinks fiftyfold or more in {count} items{typically}",
        past_words="it did so in {most}",
        margin=0.02,
        opposite="grows far",
    ),
    CHANGES,
    Signal(
        name="same",
        words="{field} changes to one and the same value in {count} items",
        past_words="it did so in {most}",
        margin=0.18,
        setting="max_changed",
        opposite="appears",
    ),
    Signal(
        name="moves",
        words="{field} at least doubles or halves in {count} items{typically}",
        past_words="it did so in {most}",
        margin=0.18,
        setting="max_changed",
        erratic=_ERRATIC,
    ),
)


def counts_of(found: FieldFindings) -> dict[str, int]:
    """Returns one field's counts for the signals, without those that are 0."""
    factors = [(abs(float(factor)), count) for factor, count in found.factors.items()]
    counts = {
        "appears": found.appears,
        "vanishes": found.vanishes,
        # A field must not escape its limit by changing in some items and vanishing from others.
        "changes": found.changes + (found.vanishes if found.changes > found.vanishes else 0),
        "garbled": found.garbled,
        "swapped": found.swapped,
        "zero": found.factors["0"],
        "from zero": found.from_zero,
        "grows": sum(count for factor, count in factors if factor >= 10),
        "shrinks": sum(count for factor, count in factors if 0 < factor <= 0.1),
        "grows far": sum(count for factor, count in factors if factor >= 50),
        "shrinks far": sum(count for factor, count in factors if 0 < factor <= 0.02),
        "moves": sum(count for factor, count in factors if factor >= 2 or 0 < factor <= 0.5),
        "same": max(found.values.values(), default=0),
    }
    return {name: count for name, count in counts.items() if count}
