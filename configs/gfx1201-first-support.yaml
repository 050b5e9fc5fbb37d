# Which release is the first to work with a new GPU? With a Radeon RX 9070 (gfx1201), the runtime of 6.0.2
# sees no GPU and that of 6.3.3 does. The reproducer needs no compiler, so only the runtime is fetched.
#
#   bisect-rocm run --config configs/gfx1201-first-support.yaml
reproducer: ../repro/hip_copy.py

# `good` is newer than `bad`, so this looks for the first release that passes.
# To find where a GPU was dropped, give the older release as `good`.
bad: "6.0.2"
good: "6.3.3"
