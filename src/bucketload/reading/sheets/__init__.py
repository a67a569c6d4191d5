"""Finds the table in a workbook, in the same way for every format of Excel."""
