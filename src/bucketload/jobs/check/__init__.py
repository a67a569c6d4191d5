"""The work behind `check` and `new`, which study a local file without AWS."""
