"""Runs a command in this process, so that its time is without the interpreter's start."""

import re
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from bucketload.cli.app import main


def output_of(*arguments: object) -> str:
    """Of a command that has to succeed. It prints into a file."""
    status = None
    with tempfile.TemporaryFile("w+", encoding="utf-8") as printed:
        argv = ["bucketload", *map(str, arguments)]
        with patch.object(sys, "argv", argv), redirect_stdout(printed), redirect_stderr(printed):
            try:
                main()
            except SystemExit as ended:
                status = ended.code
        printed.seek(0)
        output = printed.read()
    assert not status, output[:2000]
    return output


def check(path: Path, prefix: str, feeds: Path) -> int:
    """Returns the records that a load would write."""
    report = output_of("check", path, "--prefix", prefix, "--feeds", feeds, "--run-handler")
    return _number(r"read +written .*\n +[\d,]+ +([\d,]+)", report)


def new(path: Path, *options: str) -> int:
    """Returns the records read."""
    return _number(r"Records read: ([\d,]+)", output_of("new", path, "--prefix", "new", *options))


def _number(pattern: str, text: str) -> int:
    (found,) = re.findall(pattern, text)
    return int(found.replace(",", ""))
