"""Releases from tarballs."""
