"""Check whether this machine and the sources are ready for a hunt."""
