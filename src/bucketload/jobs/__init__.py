"""A job from its claim to its report: plan, process, finish, and the ledger that they share."""
