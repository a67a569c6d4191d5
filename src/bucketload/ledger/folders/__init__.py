"""What the ledger keeps about the parts of folders."""
