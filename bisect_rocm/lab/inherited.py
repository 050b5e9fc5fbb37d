"""Pick the variables of the user's shell that steer ROCm in a run."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping

from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Prepared

_STEERING = re.compile(
    r"(HSA|HIP[A-Z]*|HCC|ROC[A-Z]*|AMD[A-Z]*|GPU|OCL|KFD|DEBUG_(CLR|HIP)|MIOPEN|MIGRAPHX|TENSILE|CK|AITER"
    r"|[NR]CCL|PYTORCH|TORCH[A-Z]*|TRITON|VLLM|TF|XLA|JAX|CUDA|CUPY|LIBOMPTARGET)_\w+|OMP_TARGET_OFFLOAD"
    r"|DISABLE_ADDMM_(HIP|CUDA)_LT",
    re.ASCII,
)
# These say nothing about a failure, and have no place in a journal.
_SECRET = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|KEY|CREDENTIALS?)(_|$)")
# Where downloads are kept, and the variables of Terraform, which shares TensorFlow's prefix.
_IRRELEVANT = re.compile(r"TORCH_HOME$|TF_(VAR|CLI)_")


def steering(env: Mapping[str, str], overridden: Collection[str]) -> dict[str, str]:
    """List those that reach a run as they are, since neither the hunt nor --env sets them."""
    return {
        name: value
        for name, value in sorted(env.items())
        if _STEERING.fullmatch(name) and not _SECRET.search(name) and not _IRRELEVANT.match(name)
        if name not in overridden
    }


def first_shell(journal: Journal) -> dict[str, str]:
    """Give this shell's variables, with those that steer ROCm as they were for the hunt's first run."""
    first = next(iter(journal.all(Prepared)), None)
    # Journals from before output was compared did not record these variables either.
    if not first or not journal.began.compares:
        return dict(os.environ)
    now = steering(os.environ, ())
    return {name: value for name, value in os.environ.items() if name not in now} | first.inherited
