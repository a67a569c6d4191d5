"""A user's project: its samconfig.toml, its dependencies, and the files that it takes from this release."""
