"""Holds the settings that a feed can have, and the checks that they must pass."""
