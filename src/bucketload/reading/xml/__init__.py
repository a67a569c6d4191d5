"""Reads XML as a stream, and stages each record as JSON text."""
