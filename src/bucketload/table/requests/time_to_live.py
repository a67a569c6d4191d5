"""Asks for a table's TTL attribute. AWS answers 10 such calls a second, and uploads come by the hundred."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from bucketload.aws import error_code, is_throttle

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

# The client's own retries have no jitter, so planners that start together also retry together. These pauses
# spread them. With the client's 13 s for each try, all of them fit in a third of the planner's time.
LONGEST_PAUSES = (2, 4, 8, 15, 15, 15, 15, 15, 15, 15)


def describe_time_to_live(
    client: DynamoDBClient, name: str, sleep: Callable[[float], None] = time.sleep
) -> Mapping[str, Any]:
    pauses = list(LONGEST_PAUSES)
    while True:
        try:
            return client.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
        except ClientError as error:
            if not pauses or not (is_throttle(error) or error_code(error) == "LimitExceededException"):
                raise
        sleep(random.uniform(0, pauses.pop(0)))
