"""Prints a float tensor that is on the GPU, then checks arithmetic on it. For Python 3.5 and later."""

import sys

import torch

if not torch.cuda.is_available():
    sys.exit("No GPU is available to PyTorch.")

tensor = torch.tensor([1.0, 2.5, -3.0], device="cuda")
# Formatting floats launches kernels (isfinite, masked_select, abs) that formatting integers does not.
print(tensor)

squares = (tensor * tensor).cpu().tolist()
if squares != [1.0, 6.25, 9.0]:
    sys.exit("Error: wrong squares: " + str(squares))
print("All squares are right.")
