"""The dead-letter function explains a folder's chunk with no more than its own role allows."""

from tests.support.stacks import books, deployed

FEEDS = """
from bucketload import Feed
FEEDS = [Feed(prefix="parts/", folder=True, handler=lambda record: 1 / 0)]
"""


def test_a_dead_lettered_chunk_of_a_folder_fails_its_job_at_once_and_names_the_part(tmp_path):
    (tmp_path / "feeds.py").write_text(FEEDS)
    with deployed(tmp_path / "feeds.py", MaxAttempts=1) as stack:
        stack.put("parts/a/part-00000.csv", "id\n1\n")
        report = stack.load("parts/a/_SUCCESS", "")
    assert (report["status"], books(report)) == ("failed", {"read": 1, "unprocessed": 1})
    assert "parts/a/part-00000.csv, line 2: 1 of 1 records unprocessed after 1 attempt." in report["error"]
    assert "ZeroDivisionError" in report["error"]
