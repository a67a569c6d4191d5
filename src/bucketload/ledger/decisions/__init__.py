"""What people have decided about jobs, feeds and items, and the log that keeps it."""
