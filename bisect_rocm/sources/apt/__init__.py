"""Releases from AMD's apt repositories, read without apt."""

from bisect_rocm.sources.apt.apt_contents import AptContents
from bisect_rocm.sources.apt.apt_source import AptSource

__all__ = ["AptContents", "AptSource"]
