"""Offers a deployed stack as a Python object. Start with `stack.Stack`. Nothing here prints."""
