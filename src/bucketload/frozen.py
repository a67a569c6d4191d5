"""Defines the base class of the data that is stored or passed between steps."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """A Pydantic model whose fields cannot be changed."""

    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        """Returns a copy with these fields changed."""
        return self.model_copy(update=changes)
