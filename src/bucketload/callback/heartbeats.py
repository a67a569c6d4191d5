"""Sends a task's heartbeats from a thread while the work runs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bucketload.callback.tokens import Closed, Token


@contextmanager
def heartbeats(token: Token, seconds: float, on_error: Callable[[Exception], None]) -> Iterator[None]:
    """Sends a heartbeat every so many seconds, until the block ends or the task is closed."""
    ended = threading.Event()

    def send() -> None:
        while not ended.wait(seconds):
            try:
                token.heartbeat()
            except Closed:
                return
            except Exception as error:
                # The next heartbeat may still come in time.
                on_error(error)

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
