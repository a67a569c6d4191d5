"""Reads the successive versions of real public files, which are kept outside the repository."""

import csv
import json
import os
import tarfile
from pathlib import Path
from typing import NamedTuple

# This folder has one `<name>.tar.xz` for each history. docs/reference/guard.md says where the files come from.
FOLDER = Path(os.environ.get("BUCKETLOAD_HISTORIES", Path(__file__).parents[3] / "shared" / "histories"))
Rows = list[dict[str, str]]


class History(NamedTuple):
    """One file's versions, with the numbers of those that are not plainly good. The labels are model-labelled."""

    name: str
    key: str
    bad: tuple[int, ...] = ()
    # A repair of the night before, or a real and lasting change, counts as neither good nor bad.
    neither: tuple[int, ...] = ()

    def unpack(self, target: Path) -> list[Path]:
        with tarfile.open(FOLDER / f"{self.name}.tar.xz") as archive:
            archive.extractall(target, filter="data")
        return sorted((target / self.name).iterdir())


HISTORIES = [
    History("members", "Symbol", bad=(41,), neither=(64,)),
    History("regions", "id", bad=(48,), neither=(49,)),
    History("amex", "symbol"),
    History("nyc", "MODIFIED_ZCTA", bad=(2, 7), neither=(3, 8)),
    History("fin2012", "Symbol", neither=(2, 19, 22)),
    History("fpl", "id", neither=(4,)),
]


def read_rows(path: Path) -> Rows:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return json.load(file) if path.suffix == ".json" else list(csv.DictReader(file))


def write_rows(path: Path, rows: Rows) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".json":
            json.dump(rows, file)
        else:
            writer = csv.DictWriter(file, [name for name in rows[0] if name is not None], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)
    return path
