"""`backtest` takes files as successive nights."""

import json
import subprocess
import sys

import pytest

from tests.support.catalogue import as_file, changed, products

FEEDS = """from bucketload import Feed
FEEDS = [Feed(prefix="c/", key="id", snapshot=True, dated="%Y-%m-%d"), Feed(prefix="plain/")]
"""


def backtest(folder, *arguments):
    (folder / "feeds.py").write_text(FEEDS)
    names = sorted((path.name for path in folder.glob("*.csv")), reverse=True)
    command = [sys.executable, "-m", "bucketload", "backtest", *names, "--feeds", "feeds.py", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_it_says_which_files_would_be_held_or_refused_in_the_order_of_their_dates(tmp_path):
    for day, count in enumerate([100, 100, 100, 100, 92, 92], 1):
        (tmp_path / f"2020-01-0{day}.csv").write_text(as_file(changed(products(count), ["p1"], name=f"day {day}")))
    done = backtest(tmp_path, "--prefix", "c/")
    assert (done.returncode, "Of 6 files, 1 would be held and 0 refused." in done.stdout) == (4, True)
    assert (
        "2020-01-05.csv  held       92 read, 1 changed, 8 deleted\n    would shrink the feed by 8 of 100" in done.stdout
    )

    (tmp_path / "2020-01-02.csv").write_text("name\nno key\n")
    done = backtest(tmp_path, "--prefix", "c/", "--json")
    statuses = [json.loads(line)["status"] for line in done.stdout.splitlines()]
    assert (done.returncode, statuses) == (1, ["succeeded", "refused", *["succeeded"] * 4])


def test_a_feed_without_a_review_is_wrong_usage(tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n")
    done = backtest(tmp_path, "--prefix", "plain/")
    assert (done.returncode, done.stderr.strip().endswith("--prefix takes c/")) == (2, True)


@pytest.mark.slow
def test_files_of_one_name_are_told_apart_and_those_that_would_fail_are_counted(tmp_path):
    feeds = (
        "from bucketload import Feed\nFEEDS = [Feed(prefix='c/', key='id', snapshot=True, handler=lambda row: 1 / 0)]"
    )
    (tmp_path / "feeds.py").write_text(feeds)
    for day in ("mon", "tue"):
        (tmp_path / day).mkdir()
        (tmp_path / day / "a.csv").write_text("id\n1\n")
    command = [sys.executable, "-m", "bucketload", "backtest", "mon/a.csv", "tue/a.csv", "--prefix", "c/"]
    done = subprocess.run([*command, "--feeds", "feeds.py"], cwd=tmp_path, capture_output=True, text=True)
    assert "mon/a.csv  failed" in done.stdout
    assert "Of 2 files, 0 would be held and 0 refused, and 2 would fail." in done.stdout
