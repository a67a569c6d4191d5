"""Turns a file into rows, and rows into changes, in the same way for a load and for `check`. Nothing here calls AWS."""
