"""The work bucket, which holds staged chunks, rejects and everything else that is too large for the ledger table."""
