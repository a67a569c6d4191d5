"""The list of erased keys, and the removal of their values from what jobs have stored."""
