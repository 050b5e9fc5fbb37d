"""Where AMD and PyTorch have published wheels, by era."""

from __future__ import annotations

from packaging.version import Version as WheelVersion

from bisect_rocm.sources.nightlies import addresses_for
from bisect_rocm.sources.wheel.wheel_names import FIRST_SDK, is_amds, rocm_of
from bisect_rocm.versions.known_releases import KNOWN
from bisect_rocm.versions.version import Span, Version

PYPI = "https://pypi.org/simple/"
# The first and last series of each place, and whether it holds nightlies.
_SDK = [
    ("https://stable.repo.amd.com/rocm/whl-next/", (10, 0), (999, 0), False),
    ("https://repo.amd.com/rocm/whl-multi-arch/", (7, 13), (7, 999), False),
    ("https://repo.amd.com/rocm/whl/", (7, 9), (7, 12), False),
    ("https://nightly.repo.amd.com/rocm/whl-next/", (10, 1), (999, 0), True),
    ("https://rocm.nightlies.amd.com/whl-multi-arch/", (7, 13), (10, 1), True),
    ("https://rocm.nightlies.amd.com/v2/", (6, 4), (7, 13), True),
]
_PYTORCH = "https://download.pytorch.org/whl/"
_PYTORCH_FOLDERS = "5.1.1 5.2 5.3 5.4.2 5.5 5.6 5.7 6.0 6.1 6.2 6.2.4 6.3 6.4 7.0 7.1 7.2 7.14 10.0"
_RADEON = "https://repo.radeon.com/rocm/manylinux/rocm-rel-"


def sdk_indexes(span: Span) -> list[str]:
    return addresses_for(span, _SDK)


def torch_indexes(ends: list[WheelVersion], span: Span) -> list[str]:
    """List the indexes that have wheels like these for the ROCm versions of a span."""
    urls = []
    for end in ends:
        rocm = rocm_of(end)
        assert rocm and end.local
        if is_amds(end):
            urls += sdk_indexes(span)
        elif (own := end.local.removeprefix("rocm")).count(".") == 1 or own in _PYTORCH_FOLDERS.split():
            folders = [each for each in (own, *_PYTORCH_FOLDERS.split()) if _is_in(each, span)]
            urls += [f"{_PYTORCH}{'nightly/' * end.is_devrelease}rocm{folder}/" for folder in folders]
        else:
            versions = (each for each in (rocm, *sorted(KNOWN)) if each in span and each < FIRST_SDK)
            urls += [f"{_RADEON}{str(version).removesuffix('.0')}/" for version in versions]
    return list(dict.fromkeys(urls))


def pytorch_indexes(span: Span) -> list[str]:
    """List the folders of PyTorch's stable wheels that carry the ROCm versions of a span."""
    folders = [each for each in _PYTORCH_FOLDERS.split() if Version.parse(each) < FIRST_SDK]
    return [f"{_PYTORCH}rocm{folder}/" for folder in folders if _is_in(folder, span)]


def _is_in(folder: str, span: Span) -> bool:
    version = Version.try_parse(folder)
    return version is not None and version in span
