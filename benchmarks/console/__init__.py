"""The console: how long its pages take, and its screenshot."""
