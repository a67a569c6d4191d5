"""Tells the sender of a file what became of it, for a feed with `receipts=True`."""
