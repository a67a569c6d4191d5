"""CPU and time on the paths that people use, each beside the fastest way to do the same by hand."""
