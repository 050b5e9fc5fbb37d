"""What executes inside a stack, and how its traces are read."""
