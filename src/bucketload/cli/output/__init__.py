"""Prints reports, estimates and progress."""
