"""What a job has come to: its report, its final status, and the lists of its rejects."""
