"""The console on a stack in memory, with a visitor who needs no sign-in."""

from dataclasses import dataclass

from bucketload.console.access import Visitor
from bucketload.console.app import create_app


@dataclass
class Admitted:
    visitor: Visitor

    def install(self, app):
        app.secret_key = "test"

    def admit(self):
        return self.visitor


def console_for(client, name="approver@example.com", may_decide=True):
    """`client` is a `Stack`. Returns Flask's test client."""
    return create_app(client, Admitted(Visitor(name, may_decide))).test_client()
