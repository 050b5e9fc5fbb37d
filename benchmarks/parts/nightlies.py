"""Sixteen nightlies at a hundredth of the real size, as wheels and as images. Made once, then cached."""

import sys
from collections import defaultdict
from urllib.parse import quote

from benchmarks.parts.releases import CULPRIT, IMAGE, ScaledRegistry, cached, fault_at, registry
from tests.rig.wheel_installs import image_with
from tests.rig.wheels import real_sizes, sdk_wheels

VERSIONS = [f"10.2.0a202610{day:02}" for day in range(1, 17)]
# Of the six GPUs whose wheels' sizes are known, this has the third largest.
GPU = "gfx90a"
# With these, the wheels of a nightly come to the 10 GB that the real ones have.
GPUS = (
    *("gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1012", "gfx1030"),
    *("gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1200", "gfx1201"),
)
TORCH = "2.13.0"
IMAGE_SITE = "/opt/venv/lib/python3.11/site-packages"
# What a person is told to suspect, with its files.
SUSPECTS = {
    "rocblas": (
        "_rocm_sdk_libraries/lib/librocblas.so.0",
        f"_rocm_sdk_libraries/lib/rocblas/library/TensileLibrary_{GPU}.dat",
        f"_rocm_sdk_libraries/.kpack/blas_lib_{GPU}.kpack",
    ),
    "hip-runtime-amd": ("_rocm_sdk_core/lib/libamdhip64.so.7",),
    "comgr": ("_rocm_sdk_core/lib/libamd_comgr.so.3",),
    "hsa-rocr": ("_rocm_sdk_core/lib/libhsa-runtime64.so.1",),
}
_PYTHONS = tuple(sorted({"cp311", "cp{}{}".format(*sys.version_info)}))  # the images', and this one


def image_tag(version):
    return f"rocm{version}_ubuntu24.04_py3.11_pytorch_release_{TORCH}"


def torch_with_sdk(version):
    """The requirement that AMD tells users to install."""
    return f"torch[device-{GPU}]=={TORCH}+rocm{version}"


def torch_alone(version):
    own = [f"{name}=={TORCH}+rocm{version}" for name in ("torch", f"amd-torch-device-{GPU}")]
    return [*own, f"triton==3.8.0+git4cff872c.rocm{version}", "sympy", "mpmath"]


def sdk_alone(version):
    names = "rocm", "rocm-sdk-core", "rocm-sdk-libraries", f"rocm-sdk-device-{GPU}"
    return [f"{name}=={version}" for name in names]


def _make(folder):
    pages = defaultdict(set)
    with registry(folder) as port:
        images = ScaledRegistry(port, "24.04")
        for position, version in enumerate(VERSIONS):
            knobs = {"gpus": GPUS, "torch": (TORCH,), "pythons": _PYTHONS, "sizes": real_sizes(0.01)}
            wheels = sdk_wheels(version, code={CULPRIT: fault_at(position)}, **knobs)
            wheels = [w for w in wheels if "win_" not in w.tag and "torchvision" not in w.project]
            for wheel in wheels:
                (folder / "whl" / wheel.project).mkdir(parents=True, exist_ok=True)
                wheel.write(folder / "whl" / wheel.project / wheel.filename, "/dev/null")
                pages[wheel.project].add(wheel.filename)
            installed = [wheel for wheel in wheels if wheel.project != "rocm-sdk-devel"]
            images.push_image(IMAGE, image_tag(version), **image_with(installed, GPUS))
    # As on AMD's index, a link has no hash and no size, and there are no separate files of metadata.
    for project, names in pages.items():
        links = "".join(f'<a href="{quote(name)}">{name}</a><br/>\n' for name in sorted(names))
        (folder / "whl" / project / "index.html").write_text(
            f"<!DOCTYPE html>\n<html><body>\n{links}</body></html>\n"
        )


def published():
    """A folder with the index whl/, and images/."""
    return cached(f"nightlies{sys.version_info.minor}", __file__, _make)
