"""Answers that need no hunt: how two ROCm trees differ, and whether this machine is ready."""
