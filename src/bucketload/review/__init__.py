"""Decides what a file's changes would do to a table. Nothing here calls AWS, so `bucketload.testing` uses it too."""
