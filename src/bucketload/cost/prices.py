"""The price list, and what is needed to put a price on a stack's work."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveInt, ValidationError
from pydantic.alias_generators import to_pascal

FILE_NAME = "prices.toml"


class PricesError(Exception):
    """The user's own price list has a mistake."""


class Prices(BaseModel):
    """AWS's list prices in dollars, as prices.toml gives them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    as_of: str
    dynamodb_million_writes: NonNegativeFloat
    dynamodb_million_writes_standard_ia: NonNegativeFloat
    dynamodb_write_unit_hour: NonNegativeFloat
    dynamodb_write_unit_hour_standard_ia: NonNegativeFloat
    dynamodb_million_reads: NonNegativeFloat
    dynamodb_million_reads_standard_ia: NonNegativeFloat
    dynamodb_read_unit_hour: NonNegativeFloat
    dynamodb_read_unit_hour_standard_ia: NonNegativeFloat
    lambda_gb_second_arm64: NonNegativeFloat
    lambda_gb_second_x86_64: NonNegativeFloat
    lambda_million_requests: NonNegativeFloat
    thousand_transitions: NonNegativeFloat
    sqs_million_requests: NonNegativeFloat
    s3_thousand_puts: NonNegativeFloat
    s3_thousand_gets: NonNegativeFloat

    @classmethod
    def load(cls, folder: Path | None = None) -> "Prices":
        """Returns the shipped prices. Any that a prices.toml in the folder has take their place."""
        shipped = tomllib.loads(Path(__file__).with_name(FILE_NAME).read_text(encoding="utf-8"))
        own = folder and folder / FILE_NAME
        try:
            changed = tomllib.loads(own.read_text(encoding="utf-8-sig")) if own and own.is_file() else {}
            return cls.model_validate(shipped | changed | {"as_of": str(changed.get("as_of", shipped["as_of"]))})
        except ValidationError as error:
            fault = error.errors()[0]
            raise PricesError(f"{own}: {fault['loc'][0]}: {fault['msg']}") from None
        except ValueError as error:
            raise PricesError(f"{own}: {error}") from None

    def table_unit(self, side: Literal["write", "read"], table_class: str, *, on_demand: bool) -> float:
        """Returns the price of one unit in one region. For a provisioned table, that is its capacity for a second."""
        name, units = (f"million_{side}s", 1e6) if on_demand else (f"{side}_unit_hour", 3600)
        suffix = "_standard_ia" if table_class == "STANDARD_INFREQUENT_ACCESS" else ""
        return float(getattr(self, f"dynamodb_{name}{suffix}") / units)


class Sizing(BaseModel):
    """The template's parameters that bear on the bill. A test ties the defaults to the template's."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, alias_generator=to_pascal, allow_inf_nan=False)

    architecture: Literal["arm64", "x86_64"] = "arm64"
    max_workers: PositiveInt = 6
    processor_memory_mb: PositiveInt = 1024
    max_cost_per_file: NonNegativeFloat = 25

    def workers_for_a_job(self, *, has_scopes: bool) -> int:
        """Returns how many workers one job may occupy. A scope's job leaves a third of them to the other scopes."""
        return max(2 * self.max_workers // 3, 1) if has_scopes else self.max_workers
