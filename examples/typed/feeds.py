"""A typed feed, for a file as a European spreadsheet saves it."""

from datetime import date
from decimal import Decimal
from enum import StrEnum

from pydantic import BaseModel, Field, field_validator

from bucketload import Feed


class Tier(StrEnum):
    BASIC = "basic"
    GOLD = "gold"


class Address(BaseModel):
    city: str
    postcode: str


class Account(BaseModel):
    account_id: str = Field(alias="Account no.")
    tier: Tier = Tier.BASIC
    balance: Decimal
    opened: date
    closed: date | None = None
    address: Address | None = None
    tags: set[str] = set()

    @field_validator("tags", mode="before")
    @classmethod
    def split(cls, value: object) -> object:
        return value.split("/") if isinstance(value, str) else value


FEEDS = [Feed(prefix="accounts/", key="account_id", model=Account)]
