"""The files that the benchmarks load."""

import json
import random

COLUMNS = ["id", *(f"field_{number}" for number in range(1, 10))]


def csv_file(records: int, cell_bytes: int = 9) -> bytes:
    """Ten columns."""
    rest = "".join(f",{f'value {number}':x<{cell_bytes}}" for number in range(1, 10))
    return (",".join(COLUMNS) + "\n" + "".join(f"{number:09}{rest}\n" for number in range(records))).encode()


def uneven_json_lines(records: int) -> bytes:
    """From 100 bytes to 8 KB a record, most of them small."""
    chance = random.Random(1)
    sizes = (min(int(chance.lognormvariate(6.5, 1)), 8000) for _ in range(records))
    return "".join(json.dumps({"n": number, "text": "x" * size}) + "\n" for number, size in enumerate(sizes)).encode()
