"""Holds what CSV files and sheets share: finding the header, and the rows that are not records."""
