"""The version of bisect-rocm, which journals and reports record."""

__version__ = "0.1.0"
