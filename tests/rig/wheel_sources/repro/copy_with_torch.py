"""A reproducer for the real builds of ROCm as wheels."""

import torch

sent = bytes(range(256)) * 4096
assert torch.round_trip(sent) == sent
print("The buffer came back unchanged.")
