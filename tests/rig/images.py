"""Images in a real registry. Layers are uploaded directly, so no engine has an image until it pulls it."""

import gzip
import hashlib
import json
import os
import subprocess
from dataclasses import dataclass, replace
from functools import cached_property

import requests

from bisect_rocm.demo import Link, Package, Script
from bisect_rocm.demo.packages import archive, deb, write_files, write_tree
from tests.rig.daemons import scratch
from tests.rig.frameworks import framework_files

UBUNTU = {"18.04": "bionic", "20.04": "focal", "22.04": "jammy", "24.04": "noble"}
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_MEDIA = "application/vnd.docker."
_BLOBS = "rig/blobs"  # every blob is uploaded here once, and mounted into the repositories that use it


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def dpkg_install(root, debs, base_files):
    """Real dpkg, on a root that holds nothing but the base's records: what it writes is the layer."""
    records = {"status": (base_files / "status").read_bytes(), "info/format": b"1\n"}
    write_files(root / "var/lib/dpkg", records)
    force = "--force-script-chrootless,not-root,unsafe-io,bad-path"
    command = ["dpkg", f"--root={root}", "--log=/dev/null", force, "--install", *debs]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def folder_layer(folder, *names):
    """These entries of a folder as a compressed layer, and its diff id."""
    options = ["--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner"]
    data = subprocess.check_output(["tar", "-C", folder, *options, "-c", *names])
    return gzip.compress(data, compresslevel=0, mtime=0), _digest(data)  # on loopback, size costs nothing


@dataclass(frozen=True)
class Blob:
    digest: str
    size: int
    diff_id: str = ""


class Registry:
    """`host` is the value for --registry. It holds library/ubuntu:18.04 to 24.04."""

    def __init__(self, host, log, base_files):
        self.host, self.log, self._files = host, log, base_files
        root = self._upload((base_files / "base.tar.gz").read_bytes(), (base_files / "diff_id").read_text())
        self._bases = {tag: [root, self._layer(archive(self._ubuntu_files(tag)))] for tag in UBUNTU}
        for tag, layers in self._bases.items():
            self._publish("library/ubuntu", tag, layers, {"Env": [f"PATH={PATH}"], "Cmd": ["bash"]})

    def push_image(
        self,
        repository,
        tag,
        packages=(),
        *,
        files=None,
        env=None,
        entrypoint=None,
        user="",
        records=True,
        framework="auto",
        ubuntu="18.04",
        compiler=False,
    ):
        """Publish the stand-in Ubuntu with a release on it, and return the image's full reference.

        `files` are by absolute path. `records=False` copies the release in, unknown to dpkg. `framework` is
        "tensorflow", "torch" or None; "auto" goes by the repository's name. `compiler` adds a real `cc`.
        """
        packages = [package for package in packages if not package.decoy]
        layers = [*self._bases[ubuntu], *([self._compiler] if compiler else [])]
        variables = {"PATH": PATH}
        if packages:
            layers.append(self._release_layer(packages, records))
            variables = {"PATH": f"/opt/rocm/bin:{PATH}", "LD_LIBRARY_PATH": "/opt/rocm/lib"}
        if framework == "auto":
            framework = next((name for name in ("tensorflow", "torch") if name in repository), None)
        if top := (framework_files(framework) if framework else {}) | (files or {}):
            layers.append(self._layer(archive(top)))
        config = {
            "Env": [f"{name}={value}" for name, value in (variables | (env or {})).items()],
            "Entrypoint": entrypoint,
            "Cmd": None if entrypoint else ["bash"],
            "User": user,
        }
        return self._publish(repository, tag, layers, config)

    def push_layer(self, repository, tag, layer, diff_id, *, ubuntu):
        """Publish the stand-in Ubuntu with a ready-made layer on it, and no variable set for ROCm."""
        layers = [*self._bases[ubuntu], self._upload(layer, diff_id)]
        return self._publish(repository, tag, layers, {"Env": [f"PATH={PATH}"], "Cmd": ["bash"]})

    def remove_layer(self, repository, tag):
        """Leave the tag listed, but its image impossible to pull: its release's layer goes."""
        accept = {"Accept": _MEDIA + "distribution.manifest.v2+json"}
        layers = self._call("GET", f"{repository}/manifests/{tag}", 200, headers=accept).json()["layers"]
        self._call("DELETE", f"{repository}/blobs/{layers[2]['digest']}", 202)

    def _ubuntu_files(self, tag):
        """Its name, and a repository inside the image with what the runtimes link and a stand-in g++."""
        compiler = Package("g++", "4:7.4.0", files={"/usr/bin/g++": Script("echo 'g++ (stand-in) 7.4.0'\n")})
        control, data = deb(compiler)
        debs = {"g++.deb": (control, data), **self._real_debs}
        index = "".join(
            f"{control}Filename: ./{name}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n\n"
            for name, (control, data) in debs.items()
        )
        release = (
            f'NAME="Ubuntu"\nPRETTY_NAME="Ubuntu {tag} (stand-in)"\nID=ubuntu\nID_LIKE=debian\n'
            f'VERSION_ID="{tag}"\nVERSION_CODENAME={UBUNTU[tag]}\nUBUNTU_CODENAME={UBUNTU[tag]}\n'
        )
        return {
            **{f"/srv/archive/{name}": data for name, (_, data) in debs.items()},
            "/srv/archive/Packages": index.encode(),
            "/etc/apt/sources.list": b"deb [trusted=yes] file:/srv/archive ./\n",
            "/usr/lib/os-release": release.encode(),
        }

    @cached_property
    def _real_debs(self):
        return {
            f"{path.name.partition('_')[0]}.deb": (
                subprocess.check_output(["dpkg-deb", "-f", path], text=True),
                path.read_bytes(),
            )
            for path in sorted([*self._files.glob("numa/*.deb"), *self._files.glob("runtime/*.deb")])
        }

    @cached_property
    def _compiler(self):
        with scratch() as folder:
            for path in self._files.glob("cc/*.deb"):
                subprocess.run(["dpkg-deb", "--extract", path, folder], check=True)
            write_files(folder, {"usr/bin/cc": Link("tcc")})
            # Only /usr: a real /lib in this layer would hide the base's link of that name.
            return self._folder_layer(folder, "usr")

    def _release_layer(self, packages, records):
        prefix = next((package.prefix for package in packages if package.prefix), "/opt/rocm")
        packages = [replace(package, prefix=package.prefix or prefix) for package in packages]
        numa = list(self._files.glob("numa/*.deb")) * any("libnuma1" in p.depends for p in packages)
        with scratch() as folder:
            root = folder / "root"
            if records:
                debs = write_files(folder / "debs", {f"{p.name}.deb": deb(p)[1] for p in packages})
                dpkg_install(root, [*numa, *sorted(debs.iterdir())], self._files)
            else:
                write_tree(root / prefix.lstrip("/"), packages)
                for path in numa:
                    subprocess.run(["dpkg-deb", "--extract", path, root], check=True)
            if prefix.startswith("/opt/rocm/"):
                links = {f"opt/rocm/{name}": Link(f"{prefix}/{name}") for name in ("bin", "lib")}
            else:
                links = {} if prefix == "/opt/rocm" else {"opt/rocm": Link(prefix)}
            write_files(root, links)
            return self._folder_layer(root, *sorted(os.listdir(root)))

    def _folder_layer(self, folder, *names):
        return self._upload(*folder_layer(folder, *names))

    def _layer(self, compressed):
        return self._upload(compressed, _digest(gzip.decompress(compressed)))

    def _call(self, method, path, expected, **options):
        url = path if path.startswith("http") else f"http://{self.host}/v2/{path}"
        response = requests.request(method, url, timeout=300, **options)
        assert response.status_code == expected, f"{method} {url}: {response.status_code} {response.text}"
        return response

    def _upload(self, data, diff_id=""):
        blob = Blob(_digest(data), len(data), diff_id)
        location = self._call("POST", f"{_BLOBS}/blobs/uploads/", 202).headers["Location"]
        self._call("PUT", location, 201, params={"digest": blob.digest}, data=data)
        return blob

    def _publish(self, repository, tag, layers, config):
        image = {
            "architecture": "amd64",
            "os": "linux",
            "created": "2020-01-01T00:00:00Z",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]},
            "history": [{"created": "2020-01-01T00:00:00Z"} for _ in layers],
        }

        def describe(blob, kind):
            self._call(
                "POST", f"{repository}/blobs/uploads/", 201, params={"mount": blob.digest, "from": _BLOBS}
            )
            return {"mediaType": _MEDIA + kind, "size": blob.size, "digest": blob.digest}

        manifest = {
            "schemaVersion": 2,
            "mediaType": _MEDIA + "distribution.manifest.v2+json",
            "config": describe(self._upload(json.dumps(image).encode()), "container.image.v1+json"),
            "layers": [describe(layer, "image.rootfs.diff.tar.gzip") for layer in layers],
        }
        headers = {"Content-Type": manifest["mediaType"]}
        self._call("PUT", f"{repository}/manifests/{tag}", 201, data=json.dumps(manifest), headers=headers)
        return f"{self.host}/{repository}:{tag}"
