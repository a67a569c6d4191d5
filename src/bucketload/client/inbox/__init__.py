"""Sends files to a stack, and works out which of them get a job."""
