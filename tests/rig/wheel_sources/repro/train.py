"""A reproducer for the stand-in wheels."""

import torch

for epoch in range(1, 4):
    print(f"epoch {epoch}: loss = {torch.train() / epoch:.4f}", flush=True)
print("training finished")
