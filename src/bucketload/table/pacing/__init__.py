"""This package works out how fast a table can be written and read, and shares that rate between workers."""
