"""Tries the user's code in a fresh process, which has none of their modules yet and can crash without harm."""

import ast
import pickle
import subprocess
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout

from bucketload.feeds import FeedError
from bucketload.feeds.registry import explain
from bucketload.local.saved_code import SavedCode

TRIAL_SECONDS = 30


def mistake_in(code: SavedCode, last_good: SavedCode, environment: Mapping[str, str]) -> str | None:
    """Returns what is wrong with the code, or None if its feeds load."""
    if code.feeds not in code.sources:
        return f"{code.feeds}: there is no such feeds file"
    # A module that a handler imports only when it is called is not loaded with the feeds, so its syntax is checked.
    for path, source in sorted(code.sources.items() - last_good.sources.items()):
        try:
            ast.parse(source, path)
        except (SyntaxError, ValueError) as error:
            return explain(error, path)
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps(code),
            stdout=subprocess.PIPE,
            env=environment,
            timeout=TRIAL_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"{code.feeds}: the feeds did not load within {TRIAL_SECONDS} seconds"
    if done.returncode == 0:
        return None
    return done.stdout.decode(errors="replace").strip() or f"{code.feeds}: Python ended with status {done.returncode}"


def main() -> None:
    """Loads the code that is on standard input, and prints its mistake if it has one."""
    try:
        with redirect_stdout(sys.stderr):
            pickle.load(sys.stdin.buffer).load()
    except FeedError as error:
        print(error)
        sys.exit(1)


if __name__ == "__main__":
    main()
