"""Read a component's git history, and build its commits."""
