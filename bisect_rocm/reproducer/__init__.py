"""Copy the user's reproducer, and work out how to run it."""
