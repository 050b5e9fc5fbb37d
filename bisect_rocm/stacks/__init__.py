"""Turn the releases of a stack into something that can be run: a base and a ROCm tree."""
