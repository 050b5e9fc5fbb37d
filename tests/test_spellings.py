import random
import re

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.versions.known_releases import KNOWN
from bisect_rocm.versions.spellings import no_such_release, resolve
from bisect_rocm.versions.version import Version


def suggested(error):
    match = re.search(r"Did you mean (.*?)\?", str(error))
    return re.sub(",| or", "", match[1]) if match else ""


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("3.10", "3.10.0"),
        (" V3.9\r\n", "3.9.0"),
        ("ROCm\u20113.9", "3.9.0"),
        ("ROCm\u00a06.2.4", "6.2.4"),
        ("ROCm version: 5.7.1", "5.7.1"),
        ("3.5.1-34", "3.5.1"),
        ("1:3.5-34", "3.5.1"),
        ("3.7-20", "3.7.0"),
        ("1.17.6.900-rocm-rel-3.9-19-0a1b2c3", "3.9.1"),
        ("6.2.0-66~22.04", "6.2.0"),
        ("3.1.0.50701-98~22.04", "5.7.1"),
        ("7.2.26015.70200-43~24.04", "7.2.0"),
        ("1.2.30901", "3.9.1"),
        ("1.0.0.31000-27", "3.10.0"),
        ("librocblas.so.4.2.60204", "6.2.4"),
        ("amdgpu-install_6.1.60102-1", "6.1.2"),
        ("amdgpu-install_6.1.60102-1_all.deb", "6.1.2"),
        ("2.16.1.621", "6.2.1"),
        ("2.3.0+rocm6.2.3.git1234abc", "6.2.3"),
        ("2.12.0a0+rocm7.14.0a20260603", "7.14.0a20260603"),
        ("7.0_rc1", "7.0.0rc1"),
        ("rocm6.0.0", "6.0.0"),
        ("rocm5.6-tf2.12-dev", "5.6.0"),
        ("rocm/pytorch:rocm6.3_ubuntu22.04_py3.10_pytorch_release_2.4.0", "6.3.0"),
        ("localhost:5000/rocm/dev-ubuntu-24.04:7.14.0-full", "7.14.0"),
        ("/opt/rocm-5.4.3/", "5.4.3"),
        ("/opt/rocm/core-10.1", "10.1.0"),
        ("rocm/6.0.2", "6.0.2"),
        ("therock-7.14", "7.14.0"),
        ("therock-dist-linux-gfx110X-all-7.14.0a20260601.tar.gz", "7.14.0a20260601"),
        ("rocm[devel]==7.13.0", "7.13.0"),
        ("pip install rocm[libraries,devel] == 10.1.0a20260817", "10.1.0a20260817"),
        ("rocm-sdk-core==7.12.0", "7.12.0"),
        ("rocm-sdk-libraries-gfx1151    7.11.0a20251209", "7.11.0a20251209"),
        ("rocm_sdk_libraries_gfx110X_all-7.10.0a20251101-py3-none-linux_x86_64.whl", "7.10.0a20251101"),
        ("Version: 7.13.0", "7.13.0"),
        ("tensorflow-rocm==2.14.0.600", "6.0.0"),
        ("gfx1151-7.11.0", "7.11.0"),
        ("gfx94X-dcgpu-7.11.0a20251209", "7.11.0a20251209"),
        ("7.0201", "7.2.1"),
        ("ROCM_VERSION=60204", "6.2.4"),
        ("100000", "10.0.0"),
        ("7.14.0-20260608", "7.14.0a20260608"),
        ("7.14.0~20260608", "7.14.0a20260608"),
        ("7.14.0.a20260608", "7.14.0a20260608"),
        ("ROCm 7.14 nightly 2026-06-08", "7.14.0a20260608"),
        ("2.7.0a0+rocm7.0.0rc20250715", "7.0.0rc20250715"),
        ("2.6.0.dev20241014+rocm6.2.4", "6.2.4"),
        # Only the sources know whether these exist.
        ("3.6", "3.6.0"),
        ("6.9.1", "6.9.1"),
        ("roc-5.7.3", "5.7.3"),
        ("11.0", "11.0.0"),
        ("5.20", "5.20.0"),
        ("1.0.40", "1.0.40"),
        ("7.0.2.2", "7.0.2.2"),
    ],
)
def test_clear_spellings_resolve(text, version):
    assert str(resolve(text)) == version


@pytest.mark.parametrize(
    ("text", "reason", "candidates"),
    [
        ("ROCm-5.40", "lack a dot", "5.4.0"),
        ("4.30-1", "lack a dot", "4.3.0"),
        ("rocm711", "whole version", "7.1.1 7.11.0"),
        ("ROCm 10", "whole version", "10.0.0 10.1.0 10.2.0"),
        ("5.6.x", "does not name", "5.6.0 5.6.1"),
        ("rocm 5.6.x", "series", "5.6.0 5.6.1"),
        ("5,6", "does not name", "5.6.0 5.6.1"),
        ("5.06", "does not name", "5.6.0 5.6.1"),
        ("2.1.0+rocm5.6", "series", "5.6.0 5.6.1"),
        ("4.0-26", "series", "4.0.0 4.0.1"),
        ("5.6.31062-73ed8adfd", "HIP", "5.6.0 5.6.1"),
        ("5.6.30901", "HIP", "5.6.0 5.6.1"),
        ("50631062", "HIP", "5.6.0 5.6.1"),
        ("7.17.26400", "HIP", ""),
        ("rocm5.7 or rocm6.0", "more than one", "5.7.0 6.0.0"),
        ("ROCm 5.7/6.0", "more than one", "5.7.0 6.0.0"),
        ("rocm-7.0_alpha2", "before or beside", "7.0.0"),
        ("rocm7.10.0.dev0+abc", "before or beside", "7.10.0"),
        ("ROCk module version 6.3.1", "kernel driver", ""),
        ("ROCm 6.16.6", "kernel driver", ""),
        ("rocm/dev-ubuntu-22.04", "does not name", ""),
        ("rocm>=7.13.0", "does not name", "7.13.0"),
        ("rocm==7.14.*", "series", "7.14.0 7.14.1"),
        ("rocm-smi-lib==7.5.0", "does not name", ""),
        ("rocm>=7.14.0a20260608", "does not name", "7.14.0a20260608"),
        ("7.14.0.dev20260608", "does not name", "7.14.0a20260608"),
        ("7,14,0a20260608", "does not name", "7.14.0a20260608"),
        ("rocm7.14.0.dev20260608", "before or beside", "7.14.0a20260608"),
        ("2.1.0.dev20230801+rocm5.6", "series", "5.6.0 5.6.1"),
        ("20260608", "a date", ""),
        ("latest", "does not name", ""),
        ("", "does not name", ""),
        pytest.param("9" * 10_000, "too long", "", id="long"),
    ],
)
def test_unclear_spellings_are_refused_with_candidates(text, reason, candidates):
    with pytest.raises(UsageError, match=f"^--bad .*{reason}") as caught:
        resolve(text, "--bad")
    assert suggested(caught.value) == candidates


@pytest.mark.parametrize(
    ("text", "candidates"),
    [
        ("5.40", "5.4.0"),
        ("1.71", "1.7.1"),
        ("2.5.27", "2.5.0"),
        ("3.1", "3.10.0"),
        ("6.4.2.1", "6.4.2"),
        ("22.10.3", "5.1.3"),
        ("30.20", "7.1.0 7.1.1"),
        ("3.6", ""),
    ],
)
def test_a_missing_end_gets_its_likely_meanings(text, candidates):
    assert suggested(no_such_release(text, resolve(text), [], "--good")) == candidates


def test_a_missing_end_gets_its_neighbours():
    available = [Version.parse(name) for name in ("3.10", "3.3", "3.5", "3.5.1", "3.7", "3.8")]
    message = str(no_such_release("3.6", resolve("3.6"), available, "--good"))
    assert "3.5.0 and 3.5.1 below it, and 3.7.0 and 3.8.0 above it" in message
    assert "3.9.0 exists, but" in str(no_such_release("3.9", resolve("3.9"), available, "--good"))


def test_every_known_release_resolves_in_every_dress():
    for version in KNOWN:
        for dress in ("{}", "v{}", "ROCm {}", "rocm{}_ubuntu22.04_py3.10", "{}-17", "/opt/rocm-{}"):
            assert resolve(dress.format(version)) == version


def test_any_text_gives_a_version_or_a_usage_error():
    pieces = [*"0123567....--_+~:/ a\0\n\u00b2\u0663", "rocm", "rc", "10", "60204", "40091", ".so.", "x", "v"]
    rng = random.Random(8)
    resolved = 0
    for _ in range(8000):
        start = rng.choice(["", "rocm", "6.", "rocm-5.", "30."])
        text = start + "".join(rng.choices(pieces, k=rng.randrange(7)))
        try:
            version = resolve(text)
        except UsageError:
            continue
        resolved += 1
        assert resolve(str(version)) == version
        assert "--good" in str(no_such_release(text, version, [], "--good"))
    assert resolved > 100
