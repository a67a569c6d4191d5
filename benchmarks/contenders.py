"""The usual ways to load a table from Python, each with its default settings."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from typing import Any

import boto3
from botocore.exceptions import ClientError

Items = list[dict[str, Any]]


def batch_writer(session: boto3.Session, table: str, items: Items) -> None:
    with session.resource("dynamodb").Table(table).batch_writer() as writer:
        for item in items:
            writer.put_item(Item=item)


def wrangler(session: boto3.Session, table: str, items: Items) -> None:
    import awswrangler

    awswrangler.dynamodb.put_items(items, table, boto3_session=session, use_threads=False)  # type: ignore[arg-type]


CONTENDERS = {"batch_writer": batch_writer, "awswrangler": wrangler}


def load(name: str, endpoint: str, table: str, parts: Sequence[Items], workers: int) -> None:
    """In a process of its own, so that it does not take the interpreter from the proxy that measures it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        process.submit(_load, CONTENDERS[name], endpoint, table, parts, workers).result()


def _load(
    write: Callable[[boto3.Session, str, Items], None], endpoint: str, table: str, parts: Sequence[Items], workers: int
) -> None:
    os.environ["AWS_ENDPOINT_URL_DYNAMODB"] = endpoint
    # A session is slow to warm up and not thread-safe, so each thread borrows one.
    sessions = [boto3.Session() for _ in range(workers)]
    for session in sessions:
        session.resource("dynamodb")

    def write_part(items: Items) -> None:
        session = sessions.pop()
        # Once the SDK's retries are used up, the rest of the part is missing from the table, and is counted there.
        with suppress(ClientError):
            write(session, table, items)
        sessions.append(session)

    with ThreadPoolExecutor(workers) as threads:
        list(threads.map(write_part, parts))
