"""Reads the .xls workbooks of Excel 2003 and earlier with xlrd."""
