"""Run a command on this machine, with its output in a log."""
