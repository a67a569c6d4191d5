"""What Lambda would log of an entry point. Each runs in a process of its own, since it sets Python's hooks."""

import os
import subprocess
import sys

import pytest

RECORD = "078-05-1120"
LAMBDA = """
import asyncio, importlib, os, sys, threading, traceback, warnings
from unittest.mock import Mock
from bucketload.functions import runtime

record = os.environ["RECORD"]
class NotYetVisible(Exception): pass
class Finalised:
    def __del__(self): raise ValueError(record)

def throw(error): raise error
def chained():
    try: raise KeyError(record)
    except KeyError as error: raise NotYetVisible from error
def noted():
    error = OSError()
    error.add_note(record)
    raise error
def beside_the_handler():
    warnings.warn(record)
    Finalised()
    thread = threading.Thread(target=throw, args=[ValueError(record)])
    thread.start()
    thread.join()
    raise RuntimeError

faults = [
    lambda: int(record), chained, noted, lambda: sys.exit(record), lambda: throw(asyncio.CancelledError(record)),
    lambda: throw(ExceptionGroup("two", [ValueError(record)])), beside_the_handler,
]
function = importlib.import_module(f"bucketload.functions.{sys.argv[1]}")
for fault in faults:
    function.services = runtime.services = fault
    try:
        function.handler({}, Mock())
    except BaseException as error:
        traceback.print_exception(error)
        print("errorType", type(error).__name__, isinstance(error, Exception), error.__context__)
"""


@pytest.mark.slow
@pytest.mark.parametrize("function", ["plan", "process", "dead_letter", "finish", "late", "receipt"])
def test_whatever_is_raised_keeps_its_name_and_place_and_loses_its_text(function):
    command = [sys.executable, "-c", LAMBDA, function]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"RECORD": RECORD})
    log = done.stdout + done.stderr
    assert RECORD not in log
    names = ["ValueError", "NotYetVisible", "OSError", "SystemExit", "CancelledError", "ExceptionGroup", "RuntimeError"]
    raised = [line for line in done.stdout.splitlines() if line.startswith("errorType")]
    assert raised == [f"errorType {name} True None" for name in names], log
    # These two first ask for the services when their mailbox is made.
    caller = "runtime" if function in ("process", "dead_letter") else function
    assert f" < {caller}.py:" in log
    assert (log.count("in a thread or a finaliser"), log.count("UserWarning at")) == (2, 1)
