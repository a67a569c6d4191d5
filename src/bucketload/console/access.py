"""Says who is looking at the console. Each way of serving it has its own way to find that out."""

from typing import NamedTuple, Protocol

from flask import Flask
from werkzeug import Response


class Visitor(NamedTuple):
    """A person who may look at the console."""

    # The name under which decisions are recorded. It is None for an operator, whose AWS identity is recorded.
    name: str | None
    may_decide: bool


class Access(Protocol):
    """A way to let people into the console."""

    def install(self, app: Flask) -> None:
        """Sets the application's secret key and cookie, and adds the routes that signing in needs."""

    def admit(self) -> Visitor | Response | None:
        """Returns the visitor, or the response that keeps this request out, or None for a route of signing in."""
