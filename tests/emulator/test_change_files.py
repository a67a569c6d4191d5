"""One history of inserts, updates, deletes and groups, on the direct and the reviewed path side by side."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bucketload.local.tables import create_like
from tests.support.change_files import as_file
from tests.support.faults import rigged
from tests.support.memory.stack import existing_table
from tests.support.stacks import books, json_lines

FEEDS = Path(__file__).with_name("change_feeds.py")
PREFIXES = ("direct/", "reviewed/")
INSERTS = [("kept", 1, "a"), ("updated", 1, "a"), ("gone", 1, "a"), ("back", 1, "a"), ("order1", 1, "abc")]
UPDATES = [("updated", 2, "b"), ("gone", 2, "b"), ("back", 2, "-"), ("order1", 2, "abd"), ("order2", 2, "ab")]
LATEST = [("updated", 4, "d"), ("gone", 4, "-"), ("back", 4, "d"), ("order1", 4, "ae"), ("order2", 4, "-")]
KILLED = [("late", 3, "fatal"), ("updated", 3, "c"), ("gone", 3, "c"), ("order1", 3, "xy"), ("order2", 3, "xy")]
BEFORE_THE_RETRY = {
    ("kept", "0"): "a",
    ("updated", "0"): "d",
    ("back", "0"): "d",
    ("order1", "a"): "ae",
    ("order1", "e"): "ae",
}


def stored(rig, prefix):
    return {(item["id"], item["line"]): item["value"] for item in rig.items(prefix)}


def test_the_table_equals_the_history_in_order_after_files_out_of_order_twice_at_once_a_kill_and_a_late_retry(tmp_path):
    with rigged(tmp_path, FEEDS, MaxAttempts=1, ProcessorTimeoutSeconds=6) as rig, ThreadPoolExecutor(8) as pool:
        rig.switch("kill-fatal")

        def follow(prefix):
            rig.put(f"{prefix}killed.csv", as_file(KILLED))
            assert books(rig.load(f"{prefix}updates.csv", as_file(UPDATES))) == {"read": 5, "written": 5}
            files = {f"{prefix}latest.csv": LATEST, f"{prefix}inserts.csv": INSERTS, f"{prefix}again.csv": UPDATES}
            for key, rows in files.items():
                rig.put(key, as_file(rows))
            reports = [rig.report(key) for key in files]
            assert [(report["status"], report["error"]) for report in reports] == [("succeeded", None)] * 3
            assert stored(rig, prefix) == BEFORE_THE_RETRY
            return rig.report(f"{prefix}killed.csv")

        def retry(prefix, job):
            done = rig.cli("retry", job["job"])
            assert done.returncode == 0, done.stdout + done.stderr
            assert books(rig.report(f"{prefix}killed.csv")) == {"read": 5, "written": 1, "superseded": 4}
            assert stored(rig, prefix) == BEFORE_THE_RETRY | {("late", "0"): "fatal"}
            results = rig.cli("results", f"{prefix}latest.csv")
            assert results.returncode == 0, results.stderr
            assert sorted(item["value"] for item in json_lines(results.stdout)) == ["ae", "ae", "d", "d"]

        killed = list(pool.map(follow, PREFIXES))
        assert [job["status"] for job in killed] == ["failed", "failed"]
        assert (tmp_path / "kill-fatal").read_text().count("killed") >= len(PREFIXES)
        (tmp_path / "kill-fatal").unlink()
        list(pool.map(retry, PREFIXES, killed))


def test_a_group_whose_only_line_a_plain_row_has_changed_is_replaced_by_the_next(tmp_path):
    """The first order's group has its mark left beside an Apply task, and the late group's by a lone task."""
    files = [
        [("order1", 1, "a"), ("order1", 2, "=a"), ("order2", 2, "=a")],
        [("order2", 1, "a")],
        [("order1", 3, "b"), ("order2", 3, "b")],
    ]
    with rigged(tmp_path, FEEDS) as rig:
        for prefix in PREFIXES:
            for number, rows in enumerate(files):
                assert rig.load(f"{prefix}{number}.csv", as_file(rows))["status"] == "succeeded"
            assert stored(rig, prefix) == {("order1", "b"): "b", ("order2", "b"): "b"}


def test_a_partition_key_of_an_existing_table_passes_to_another_partner_once_its_group_is_deleted(tmp_path):
    def prepare(aws):
        return {"ExistingTableArns": create_like(aws, existing_table(sort_key=("line", "S")), None)}

    with rigged(tmp_path, FEEDS, prepare=prepare) as rig:
        steps = [("acme", "ab", 0, "ab"), ("beta", "abc", 1, "ab"), ("acme", "-", 0, ""), ("beta", "bc", 0, "bc")]
        for number, (supplier, value, rejected, lines) in enumerate(steps):
            report = rig.load(f"partners/{supplier}/{number}.csv", as_file([("order1", number, value)]))
            stored_lines = "".join(sorted(item["line"] for item in rig.items(table="shop")))
            assert (report["rejected"], stored_lines) == (rejected, lines)
