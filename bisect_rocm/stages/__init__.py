"""Decide what a hunt runs next, and what its runs amount to."""
