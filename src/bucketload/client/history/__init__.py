"""What the client can tell of the past: why an item is as it is, who decided what, and what was erased."""
