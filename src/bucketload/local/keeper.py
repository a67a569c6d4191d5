"""Runs the emulator, and ends it and its workers when whoever started it is gone.

The starter holds this process's standard input open. However the starter ends, even by SIGKILL, that closes.
"""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


def main(folder: str) -> None:
    # The script is run by its path, since this Python need not have bucketload. -P keeps its folder out of sys.path.
    script = Path(__file__).with_name("corrected_emulator.py")
    emulator = subprocess.Popen([sys.executable, "-P", script], stdin=subprocess.DEVNULL, process_group=0)
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        sys.stdin.read()
    finally:
        # The emulator is not waited for before this, so its group's id cannot have been reused.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(emulator.pid, signal.SIGKILL)
        emulator.wait()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
