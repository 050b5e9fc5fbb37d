"""The real builds in the forms that AMD offers: .debs, installs, tarballs and image layers.

Each form of each release is packed when it is first asked for, and kept between runs.
"""

import inspect
import shutil
import subprocess
import tarfile
from pathlib import Path

from bisect_rocm.demo.publish import directory_of, prefix_of
from tests.rig import amd_layout, images, real_builds
from tests.rig.daemons import scratch
from tests.rig.kept import kept
from tests.rig.needs import need
from tests.rig.rootfs import base_files


def debs(version):
    """A repository's folder with no dists/ yet: pool/ and its index, Packages."""
    need("dpkg-deb", "apt-ftparchive")
    return _kept("debs", version, _build_debs)


def tree(version):
    """A side-by-side install, with no package records."""
    return _kept("tree", version, _unpack_debs) / prefix_of(version).lstrip("/")


def tarball(version):
    return _kept("tarball", version, _build_tarball) / f"rocm-{version}.tar.gz"


def push_image(registry, repository, version):
    """Publish Ubuntu with the release installed by dpkg, under the tag that AMD would give it."""
    code = [inspect.getsource(function) for function in (images.dpkg_install, images.folder_layer)]
    folder = _kept("layer", version, _build_layer, base_files().name, code)
    layer, diff_id = (folder / "layer.tar.gz").read_bytes(), (folder / "diff_id").read_text()
    return registry.push_layer(repository, directory_of(version), layer, diff_id, ubuntu="22.04")


def write_repository(folder, key):
    """A signed apt repository with a directory for each release."""
    for version in real_builds.VERSIONS:
        directory = folder / directory_of(version)
        directory.mkdir()
        (directory / "pool").symlink_to(debs(version) / "pool")
        for suite in ["ubuntu"] if version == real_builds.DEBIAN else ["focal", "jammy"]:
            dists = directory / "dists" / suite
            (dists / "main/binary-amd64").mkdir(parents=True)
            shutil.copy(debs(version) / "Packages", dists / "main/binary-amd64")
            fields = {"Suite": suite, "Codename": suite, "Architectures": "amd64", "Components": "main"}
            options = [f"-oAPT::FTPArchive::Release::{name}={value}" for name, value in fields.items()]
            release = subprocess.check_output(["apt-ftparchive", *options, "release", dists])
            (dists / "InRelease").write_bytes(key.sign(release, "--clearsign"))
    return folder


def _kept(form, version, pack, *more):
    code = [Path(path).read_bytes() for path in (__file__, amd_layout.__file__)]
    recipe = [code, amd_layout.inputs(version), more]
    return kept(f"{form}-{version}", recipe, lambda folder: pack(version, folder))


def _build_debs(version, folder):
    # AMD ends each package's version with the release, as in 1.14.0.60303-74.
    number = "{}{:02}{:02}".format(*map(int, version.split(".")))
    with scratch() as work:
        for name, depends in amd_layout.lay_out(version, work / "files").items():
            root = work / name
            shutil.move(work / "files" / name, _parent_made(root / prefix_of(version).lstrip("/")))
            control = {
                "Package": name,
                "Version": f"{version}.{number}-1",
                "Architecture": "amd64",
                "Maintainer": "bisect-rocm",
                "Installed-Size": subprocess.check_output(["du", "-sk", root], text=True).split()[0],
                "Depends": ", ".join(depends),
                "Description": f"{name}, repacked for tests",
            }
            text = "".join(f"{field}: {value}\n" for field, value in control.items() if value)
            _parent_made(root / "DEBIAN/control").write_text(text)
            file = _parent_made(folder / f"pool/main/{name[0]}/{name}/{name}_{control['Version']}_amd64.deb")
            _run("dpkg-deb", "--root-owner-group", "-Zzstd", "-z1", "--build", root, file)
    (folder / "Packages").write_bytes(_run("apt-ftparchive", "packages", "pool", cwd=folder))


def _unpack_debs(version, folder):
    for path in debs(version).rglob("*.deb"):
        _run("dpkg-deb", "--extract", path, folder)


def _build_tarball(version, folder):
    with tarfile.open(folder / f"rocm-{version}.tar.gz", "w:gz", compresslevel=0) as tar:
        tar.add(tree(version), ".")


def _build_layer(version, folder):
    base = base_files()
    system = [*base.glob("numa/*.deb"), *base.glob("runtime/lib[de]*.deb")]
    with scratch() as root:
        images.dpkg_install(root, [*system, *debs(version).rglob("*.deb")], base)
        # AMD's rocm-core makes this link with update-alternatives.
        _parent_made(root / "etc/alternatives/rocm").symlink_to(prefix_of(version))
        (root / "opt/rocm").symlink_to("/etc/alternatives/rocm")
        layer, diff_id = images.folder_layer(root, "etc", "opt", "usr", "var")
    (folder / "layer.tar.gz").write_bytes(layer)
    (folder / "diff_id").write_text(diff_id)


def _parent_made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE).stdout
