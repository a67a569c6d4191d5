"""Reads a user's samconfig.toml and dependencies, and lists the files that a project takes from this release."""
