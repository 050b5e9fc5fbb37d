"""Compare two ROCm trees without running anything."""
