"""Reads numbers, dates and blanks as people write them."""
