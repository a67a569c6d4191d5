"""The web console, on which people look at a stack's jobs and decide on them. It uses only the public client."""
