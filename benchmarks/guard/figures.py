"""Publishes how often the guard holds good files and stops bad ones, on real and on generated histories."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.guard.bad_files import KINDS
from benchmarks.guard.generated_histories import GENERATED
from benchmarks.guard.real_histories import FOLDER, HISTORIES, History, write_rows
from benchmarks.guard.replay import BAD, FACTORS, GOOD, Verdict, verdicts
from benchmarks.publish import publish, table
from benchmarks.scale import scaled

PAGE = "reference/guard.md"
NIGHTS = max(scaled(80), 10)
# The hardest history is left out of the overall share of good nights held, and has its own row like the others.
HARDEST, MOST_HELD = "fpl", 0.02


def _replay(history: History) -> list[Verdict]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        if generate := GENERATED.get(history.name):
            nights = enumerate(islice(generate(Random(history.name)), NIGHTS))
            files = [write_rows(folder / f"{number:02}.csv", rows) for number, rows in nights]
        else:
            files = history.unpack(folder)[:NIGHTS]
        return list(verdicts(history, files))


def _good(found: Iterable[Verdict], but: str = "") -> list[Verdict]:
    return [one for one in found if one.label == GOOD and one.history != but]


def _planted(found: Iterable[Verdict]) -> list[Verdict]:
    return [one for one in found if one.label in KINDS]


def _share(found: Sequence[Verdict], factor: float) -> float:
    return sum(factor in one.stopped_at for one in found) / max(len(found), 1)


def _best_factor(found: Sequence[Verdict]) -> float:
    """Returns the factor that stops most planted files, of those that hold few enough good ones."""
    good = _good(found, but=HARDEST)
    allowed = [factor for factor in FACTORS if _share(good, factor) <= MOST_HELD] or [max(FACTORS)]
    return max(allowed, key=lambda factor: (_share(_planted(found), factor), factor))


def _cell(found: Sequence[Verdict], factors: dict[str, float] | None = None) -> str:
    stopped = sum((factors or {}).get(one.history, 1) in one.stopped_at for one in found)
    return f"{stopped / len(found):.1%} ({stopped} of {len(found)})" if found else ""


def main() -> None:
    real = HISTORIES if FOLDER.is_dir() else []
    histories = [*real, *(History(name, "id") for name in GENERATED)]
    with ProcessPoolExecutor() as pool:
        found = dict(zip((history.name for history in histories), pool.map(_replay, histories), strict=True))
    if os.environ.get("BENCH_MISTAKES"):
        for one in chain(*found.values()):
            if (1 in one.stopped_at) == (one.label == GOOD):
                print(one.history, one.night, one.label, *one.reasons[:3], sep=" | ")
    rows = [[name, _cell(_good(found[name])), _cell(_planted(found[name]))] for name in GENERATED]
    publish(PAGE, "generated", table(["History", "Good nights held", "Planted files stopped"], rows))
    if not real:
        print(f"The real histories are skipped, since {FOLDER} is missing.")
        return

    every = [one for history in real for one in found[history.name]]
    chosen = {one.name: _best_factor([other for other in every if other.history != one.name]) for one in real}
    groups = {
        f"Good nights held, without `{HARDEST}`": _good(every, but=HARDEST),
        "Planted bad files stopped": _planted(every),
        "Really bad nights stopped": [one for one in every if one.label == BAD],
    }
    rows = [[name, _cell(group), _cell(group, chosen)] for name, group in groups.items()]
    publish(PAGE, "overall", table(["Figure", "As shipped", "Each history left out"], rows))
    rows = []
    for name, factor in chosen.items():
        good, planted = _good(found[name]), _planted(found[name])
        rows.append(
            [f"`{name}`", _cell(good), _cell(planted), f"{factor:g}", _cell(good, chosen), _cell(planted, chosen)]
        )
    header = ["History", "Good nights held", "Planted stopped", "Factor when left out", "Held", "Stopped"]
    publish(PAGE, "histories", table(header, rows))
    by_kind = {kind: [one for one in every if one.label == kind] for kind in KINDS}
    rows = [[kind, _cell(group), _cell(group, chosen)] for kind, group in by_kind.items()]
    publish(PAGE, "kinds", table(["Planted file", "As shipped", "Each history left out"], rows))
