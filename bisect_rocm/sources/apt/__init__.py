"""Releases from AMD's apt repositories, read without apt."""
