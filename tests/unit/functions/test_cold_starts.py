"""Every import lengthens a cold start."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

BATCH_UTILITY = "aws_lambda_powertools.utilities.batch"
WORKERS = {"bucketload.jobs.tasks", "bucketload.table.requests.writer", BATCH_UTILITY}
# Each is imported when a file of its format comes.
READERS = {"duckdb", "openpyxl"}


def imported_by(*functions):
    imports = ", ".join(f"bucketload.functions.{name}" for name in functions)
    command = [sys.executable, "-c", f"import sys, {imports}; print(*sys.modules)"]
    return set(subprocess.check_output(command, text=True).split())


def test_the_functions_that_serve_no_queue_import_neither_the_workers_nor_a_formats_library():
    assert imported_by("plan", "finish", "late") & (WORKERS | READERS) == set()


def test_the_processor_starts_with_the_workers_and_without_a_formats_library():
    assert imported_by("process") & (WORKERS | READERS) == WORKERS
