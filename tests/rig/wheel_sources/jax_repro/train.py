"""A reproducer for the stand-in wheels of JAX."""

import jax

for epoch in range(1, 4):
    print(f"epoch {epoch}: loss = {jax.train() / epoch:.4f}", flush=True)
print("training finished")
