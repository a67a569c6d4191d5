"""Scans of a job's table, and the paced reading of their pages."""
