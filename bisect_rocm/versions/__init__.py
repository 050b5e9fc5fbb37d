"""ROCm's version numbers: their order, their spellings, and the releases that AMD has made."""
