"""Holds the `bucketload` commands and their output."""
