"""A feed with a scope for each partner: the bill of one small file, and many files at once."""
