"""Gives the changes of a load or an undo: all of them, in short, or as CSV."""
