"""Describes how one file writes its numbers and dates."""

from pydantic import BaseModel, ConfigDict

from bucketload.feeds.values.dates import Order
from bucketload.feeds.values.numbers import Style


class Conventions(BaseModel):
    """The decimal marks and date orders that the survey has settled for one file.

    They are stored with the job, so that every chunk reads its values alike. Fields are named as `Model.field`, and
    those about which the file shows nothing are left out.
    """

    model_config = ConfigDict(frozen=True)

    decimals: dict[str, Style] = {}
    date_orders: dict[str, Order] = {}
    mixed_currencies: tuple[str, ...] = ()
