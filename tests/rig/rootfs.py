"""The stand-in Ubuntu: a small real Debian, made once and kept in the user's cache folder."""

import gzip
import hashlib
import subprocess
import tarfile
from pathlib import Path

from tests.rig.guard import OUTSIDE
from tests.rig.kept import kept

# Runs outside the new root, with $1 set to it, and downloads packages that the base must not have.
_DOWNLOAD = (
    'mkdir -p {0}/partial && APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get --yes --download-only '
    '-o Dir::Cache::Archives="$PWD/{0}" -o APT::Sandbox::User=root install {1}'
)
_COMMAND = [
    "mmdebstrap",
    "--variant=apt",
    "--include=python3",
    *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man", "zoneinfo")),
    "--dpkgopt=path-exclude=/usr/lib/*/gconv/*",
    "--customize-hook=" + _DOWNLOAD.format("numa", "libnuma1"),
    "--customize-hook=" + _DOWNLOAD.format("runtime", "libelf1 libdrm-amdgpu1 kmod"),
    "--customize-hook=" + _DOWNLOAD.format("cc", "tcc libc6-dev"),
    # A third of the whole, and of no use once usrmerge is installed. perl-base stays.
    '--customize-hook=cd "$1/usr" && rm -r share/perl lib/*/perl lib/*/libperl.so*',
    "bookworm",
    "base.tar",
]


def base_files() -> Path:
    """A folder with base.tar.gz, its `diff_id`, its dpkg `status`, and .debs in numa/, runtime/ and cc/."""
    return kept("base", _COMMAND, _bootstrap)


def _bootstrap(folder):
    done = subprocess.run(_COMMAND, cwd=folder, env=OUTSIDE, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"mmdebstrap failed:\n{done.stderr[-4000:]}")
    with tarfile.open(folder / "base.tar") as tar:
        (folder / "status").write_bytes(tar.extractfile("./var/lib/dpkg/status").read())
    data = (folder / "base.tar").read_bytes()
    (folder / "base.tar").unlink()
    (folder / "base.tar.gz").write_bytes(gzip.compress(data, compresslevel=0, mtime=0))
    (folder / "diff_id").write_text(f"sha256:{hashlib.sha256(data).hexdigest()}")
