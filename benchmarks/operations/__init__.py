"""What it takes to run a stack: the CPU of the operator's commands, and the bill for a whole month."""
