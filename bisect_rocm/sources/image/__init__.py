"""Releases from container images."""
