"""Replays a history with each hold approved, and plants bad files beside some of its nights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.guard.bad_files import KINDS, GoodNight
from benchmarks.guard.real_histories import History, read_rows, write_rows
from bucketload import Feed
from bucketload.testing import Loaded, Unreadable, load

# All of the guard's margins are multiplied by each of these in turn. The product's own factor is 1.
FACTORS = (0.25, 0.5, 1, 1.5, 2, 3)
GOOD, BAD = "good", "bad"
# Bad files are planted at every so many nights, from the first one that has a week before it.
PLANTED_EVERY, WEEK = 9, 7


class Verdict(NamedTuple):
    """What the guard makes of one file."""

    history: str
    night: int
    # This is `GOOD`, `BAD`, or the kind of a planted file.
    label: str
    # The factors with which the file is held or refused.
    stopped_at: frozenset[float]
    reasons: list[str]


def verdicts(history: History, files: Sequence[Path]) -> Iterator[Verdict]:
    feed, labelled = Feed(prefix="", key=history.key, snapshot=True), {*history.bad, *history.neither}

    def judge(night: int, label: str, path: Path) -> tuple[Verdict, Loaded | None]:
        try:
            loaded = load(feed, path, after=last)
        except Unreadable as error:
            return Verdict(history.name, night, label, frozenset(FACTORS), [str(error)]), None
        stopped = frozenset(one for one in FACTORS if replace(loaded.judged, margin_factor=one).reasons())
        return Verdict(history.name, night, label, stopped, loaded.held), loaded

    last = load(feed, files[0])
    for night, path in enumerate(files[1:], 1):
        if night > WEEK and night % PLANTED_EVERY == 0 and not labelled & {night, night - 1}:
            rows, last_week, last_night = (read_rows(files[night - back]) for back in (0, WEEK, 1))
            for kind, spoil in KINDS.items():
                good = GoodNight(rows, history.key, last_week, last_night, Random(f"{history.name} {night} {kind}"))
                if spoiled := spoil(good):
                    yield judge(night, kind, write_rows(path.with_stem("planted"), spoiled))[0]
        verdict, loaded = judge(night, BAD if night in history.bad else GOOD, path)
        last = loaded or last
        if night not in history.neither:
            yield verdict
