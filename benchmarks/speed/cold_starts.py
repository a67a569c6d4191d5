"""The time to import each function."""

import os
import statistics
import subprocess
import sys
from functools import partial

from benchmarks.publish import publish, table

REPEATS = 5


def _import_seconds(module: str) -> float:
    code = f"import time; import {module}; print(time.process_time())"
    # The first run leaves compiled bytecode for the others.
    run = partial(
        subprocess.check_output, [sys.executable, "-c", code], env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    )
    return statistics.median(float(run()) for _ in range(REPEATS))


def main() -> None:
    modules = {"boto3 and Powertools' batch utility alone": "boto3, aws_lambda_powertools.utilities.batch"}
    modules |= {name: f"bucketload.functions.{name}" for name in ("plan", "process", "finish")}
    rows = [[name, f"{_import_seconds(module):.2f}"] for name, module in modules.items()]
    publish("reference/performance.md", "imports", table(["Importing", "s of CPU"], rows))
