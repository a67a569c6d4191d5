"""What the ledger keeps about each table that jobs write to: tombstones, merges, undone loads and budgets."""
