"""Short text that would take a great deal of memory once it is parsed. The peak is measured in a process of its own."""

import json
import subprocess
import sys

import pytest

from tests.support.stacks import ROOT

pytestmark = pytest.mark.slow

# Half of a worker's default memory.
MOST_MB = 512
FEEDS = """
from decimal import Decimal
from enum import IntEnum
from pydantic import BaseModel, create_model
from bucketload import Feed

Part = create_model("Part", **{f"field_{n}": str for n in range(20)})

class Row(BaseModel):
    id: int | str
    total: Decimal | None = None
    size: IntEnum("Size", "small large") | None = None
    tags: list[str] = []
    parts: list[Part] = []

FEEDS = [Feed(prefix="typed/", model=Row), Feed(prefix="shop/", table="shop", mode="replace")]
"""
# A child's peak starts at its parent's size, so a small process stands between the tests and the command.
MEASURE = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
subprocess.run([sys.executable, "-m", "bucketload", *sys.argv[1:]])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // (1 << 20 if sys.platform == "darwin" else 1 << 10))
"""


def check(tmp_path, lines, *arguments):
    (tmp_path / "feeds.py").write_text(FEEDS)
    with (tmp_path / "a.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    command = ["check", tmp_path / "a.jsonl", "--feeds", tmp_path / "feeds.py", "--json", *arguments]
    done = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True, cwd=ROOT)
    *report, peak = done.stdout.splitlines()
    assert int(peak) < MOST_MB
    return json.loads(report[0])


def test_a_key_with_a_huge_exponent_is_rejected(tmp_path):
    table = ROOT / "examples/shop-table.json"
    found = check(tmp_path, ['{"PK": 1e999999999, "SK": "a"}'], "--prefix", "shop", "--table", table)
    assert "outside DynamoDB's range" in found["reject_groups"][0]["reason"]


@pytest.mark.parametrize(
    ("field", "element", "count", "lines", "words"),
    [
        ("tags", "[]", 500_001, 1, "more than 500,000 values"),
        # Only many of the longest lines can show that they are not all parsed at once.
        ("tags", "[]", 1_300_000, 20, "more than 500,000 values"),
        ("parts", "{}", 100_000, 1, "parts[0].field_0"),
    ],
)
def test_a_long_list_of_wrong_values_is_rejected(tmp_path, field, element, count, lines, words):
    line = f'{{"id": 1, "{field}": [{",".join([element] * count)}]}}'
    found = check(tmp_path, [line] * lines, "--prefix", "typed")
    assert found["rejected"] == lines
    assert words in found["reject_groups"][0]["reason"]


def test_long_lines_are_not_held_many_at_a_time(tmp_path):
    line = '{"id": 1, "total": 1, "size": 1, "tags": [], "parts": [], "text": "😀\\/' + "x" * 4_000_000 + '"}'
    assert check(tmp_path, [line] * 20, "--prefix", "typed")["written"] == 20


def test_a_huge_exponent_never_becomes_an_int(tmp_path):
    lines = ['{"id": 1e999999999}', '{"id": 1e-999999999}', '{"id": 1, "size": 1e999999999}']
    assert check(tmp_path, lines, "--prefix", "typed")["rejected"] == 3
