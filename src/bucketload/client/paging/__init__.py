"""Reads a job's changes and rejects a bounded part at a time, for pages and for downloads."""
