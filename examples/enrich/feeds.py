"""Each row enriched through an HTTP API. Add its secret to SecretArns."""

import json
from urllib.parse import quote

import requests

from bucketload import Feed, Reject, RetryLater, secret


def enrich(record: dict[str, str]) -> dict[str, object]:
    if "company" not in record:
        raise Reject("company: missing")
    api = json.loads(secret("registry-api"))
    # A timeout, a refused connection or a 5xx raises, so the record is tried again.
    reply = requests.get(
        f"{api['url']}/companies/{quote(record['company'], safe='')}",
        headers={"Authorization": f"Bearer {api['token']}"},
        timeout=3,
    )
    if reply.status_code == 404:
        raise Reject("the registry has no such company")
    if reply.status_code == 429:
        asked = reply.headers.get("Retry-After", "")
        raise RetryLater(int(asked) if asked.isdigit() else 30)
    reply.raise_for_status()
    return {**record, "legal_name": reply.json()["name"]}


FEEDS = [Feed(prefix="companies/", key="company", handler=enrich, threads=4)]
