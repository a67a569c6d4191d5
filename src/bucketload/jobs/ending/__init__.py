"""Ends a job, and tells people about it. Every step and command that ends a job uses this package."""
