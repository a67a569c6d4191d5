"""Rows enriched through an API that takes 100 at a time."""

import requests
from pydantic import BaseModel

from bucketload import Feed, Reject, RetryLater

URL = "https://registry.example.com/companies/lookup"


class Account(BaseModel):
    company: str
    account: str


def enrich(accounts: list[Account]) -> list[dict[str, object] | Reject]:
    reply = requests.post(URL, json={"ids": [account.company for account in accounts]}, timeout=10)
    if reply.status_code == 429:
        raise RetryLater(30)
    reply.raise_for_status()
    # The API may answer in any order, and leaves out what it does not know.
    names = {company["id"]: company["name"] for company in reply.json()}
    return [
        {**account.model_dump(), "legal_name": names[account.company]}
        if account.company in names
        else Reject("the registry has no such company")
        for account in accounts
    ]


FEEDS = [Feed(prefix="companies/", key="company", model=Account, handler=enrich, batch=100)]
