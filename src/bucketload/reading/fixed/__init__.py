"""Reads text whose fields stand at fixed positions in each line."""
