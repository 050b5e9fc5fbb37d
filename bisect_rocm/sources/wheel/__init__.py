"""Releases as pip wheels: AMD's SDK with a framework on it, and PyTorch's wheels that carry ROCm."""
