"""Surveys a whole file before its first record is loaded: its header, and how it writes numbers and dates."""
