"""The time to start each function as `sam build` ships it, which is without bytecode, and with bytecode at hand."""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from benchmarks.publish import publish, table

REPEATS = 3
FUNCTIONS = ("plan", "process", "finish", "receipt", "late")


def _import_seconds(module: str, cache: str, *, writes_bytecode: bool = False) -> float:
    """Returns the CPU time of a fresh interpreter that looks for bytecode only in the folder `cache`."""
    settings = {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": "" if writes_bytecode else "1"}
    code = f"import time; import {module}; print(time.process_time())"
    return float(subprocess.check_output([sys.executable, "-c", code], env=os.environ | settings))


def _keep_standard_library(cache: str) -> None:
    """Deletes all bytecode but the standard library's, which belongs to the runtime and not to a function's code."""
    standard = Path(cache + sysconfig.get_path("stdlib"))
    for file in Path(cache).rglob("*.pyc"):
        if not file.is_relative_to(standard) or "site-packages" in file.parts:
            file.unlink()


def main() -> None:
    modules = {"boto3 and Powertools' batch utility alone": "boto3, aws_lambda_powertools.utilities.batch"}
    modules |= {name: f"bucketload.functions.{name}" for name in FUNCTIONS}
    with tempfile.TemporaryDirectory() as cache:

        def medians() -> list[str]:
            runs = ([_import_seconds(module, cache) for _ in range(REPEATS)] for module in modules.values())
            return [f"{statistics.median(seconds):.2f}" for seconds in runs]

        _import_seconds(", ".join(modules.values()), cache, writes_bytecode=True)
        with_bytecode = medians()
        _keep_standard_library(cache)
        rows = list(zip(modules, medians(), with_bytecode, strict=True))
    header = ["Importing, s of CPU", "As `sam build` ships it", "With bytecode"]
    publish("reference/performance.md", "imports", table(header, rows))
