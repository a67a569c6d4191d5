"""Tries the feeds on the example file, offline. Change it along with them."""

import json
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).parents[1]


def check(file: str, prefix: str) -> Any:
    command = [sys.executable, "-m", "bucketload", "check", file, "--prefix", prefix, "--run-handler", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=PROJECT, check=False)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


class Orders(unittest.TestCase):
    def test_good_orders_are_stored_and_bad_ones_rejected(self) -> None:
        report = check("examples/orders.csv", "orders/")
        assert (report["written"], report["rejected"]) == (2994, 5)
        assert report["sample"][0]["order_id"] == "A-00001"
        assert "negative total" in [group["reason"] for group in report["reject_groups"]]
