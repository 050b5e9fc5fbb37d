"""Releases from folders on this machine."""
