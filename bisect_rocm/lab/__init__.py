"""Make one run of the reproducer on one stack, and put it in the journal."""
