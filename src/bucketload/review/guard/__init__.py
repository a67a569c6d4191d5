"""Decides whether a file is held, from what its comparison has counted and from the feed's last loads."""
