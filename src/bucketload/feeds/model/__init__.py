"""Reads and applies a feed's Pydantic model. Only this package touches Pydantic's internals."""
