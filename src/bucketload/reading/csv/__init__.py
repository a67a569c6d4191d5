"""Reads CSV files, with any separator."""
