"""Gives a page the stack and the visitor of the request that it is answering."""

from flask import g

from bucketload.client import Stack
from bucketload.console.access import Visitor


def visitor() -> Visitor:
    found: Visitor = g.visitor
    return found


def stack() -> Stack:
    """Returns the stack, which records decisions under the visitor's name."""
    found: Stack = g.stack
    return found.acting_as(name) if (name := visitor().name) else found
