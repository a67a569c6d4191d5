"""What is kept about a scope from one job to the next: its state, index, turn, deadlines and future dates."""
