"""Nobody waits for the import of a format that they do not use."""

import subprocess
import sys

LIBRARIES = {"lxml", "fastavro", "xlrd", "openpyxl", "duckdb", "bucketload.reading.custom.reader"}
CSV_LOAD = """
import bucketload.functions.plan, bucketload.functions.process, bucketload.testing
assert bucketload.testing.load(bucketload.Feed(prefix="a/", key="id"), sys.argv[1]).items == [{"id": "1", "n": "2"}]
"""


def imported_by(code, *arguments):
    command = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)", *arguments]
    return set(subprocess.check_output(command, text=True).split())


def test_a_csv_load_imports_no_other_formats_library(tmp_path):
    (file := tmp_path / "a.csv").write_text("id,n\n1,2\n")
    imported = imported_by(CSV_LOAD, file)
    assert "bucketload.reading.csv.reader" in imported
    assert imported & LIBRARIES == set()


def test_unreadable_is_imported_without_the_code_that_reads_files():
    assert "bucketload.reading" not in imported_by("from bucketload import Unreadable")
