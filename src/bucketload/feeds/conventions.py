"""How one file writes its numbers and dates."""

from pydantic import BaseModel, ConfigDict

from bucketload.feeds.dates import Order
from bucketload.feeds.numbers import Style


class Conventions(BaseModel):
    """What the survey settled. It is stored with the job, so that every chunk decides alike.

    Both maps are by `Model.field`, and leave out the fields about which the file shows nothing.
    """

    model_config = ConfigDict(frozen=True)

    decimals: dict[str, Style] = {}
    date_orders: dict[str, Order] = {}
