"""Holds the commands. Each is a function, whose parameters are its options and whose docstring is its help.

A command imports what needs boto3 or Pydantic inside its function, so that `--help` and completion start quickly.
"""
