"""Reads a file of any format through the function that its feed gives as `reader`."""
