"""A package index on loopback, in the page styles of AMD's and PyTorch's servers."""

import hashlib
import os
import threading
from contextlib import ExitStack
from fnmatch import fnmatchcase
from urllib.parse import quote

from tests.rig.server import Fault, FileServer

# A style's usual path, and its answer for what it does not have.
STYLES = {
    "next": ("/rocm/whl-next", 403),  # bare links, and files behind a redirect
    "parent": ("/whl-multi-arch", 404),  # links to ../FILE
    "hashed": ("/whl", 403),  # links to a second host, with PEP 658 and, but for nightlies, hashes
    "flat": ("/rocm/manylinux", 404),  # one listing of files
}
_NO_SUCH_KEY = Fault(403, body="<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")
_WRITING = threading.Lock()


class WheelIndex(FileServer):
    """Serves for the length of a `with` block. A file is written when it is first asked for.

    `requests`, `paths`, `bytes_sent`, `fault` and `bandwidth` are FileServer's, and cover the second host.
    """

    def __init__(self, folder, wheels=(), *, style="next", **options):
        super().__init__(folder, **options)
        self.style, (self._path, self._absent) = style, STYLES[style]
        self._host, self.url = self.url, f"{self.url}{self._path}/"
        self._listed, self._files, self._second_host = {}, {}, None
        self._mark = self.folder / "setup-ran"
        self.add(wheels)

    def __enter__(self):
        self._stack = ExitStack()
        if self.style == "hashed":
            self._second_host = self._stack.enter_context(_SecondHost(self)).url
        return super().__enter__()

    def __exit__(self, *error):
        self._stack.close()
        super().__exit__(*error)

    @property
    def flags(self):
        return ["--wheel-index", self.url]

    @property
    def sdists_run(self):
        """The sdists whose setup.py has run on this machine."""
        return self._mark.read_text().split() if self._mark.exists() else []

    def add(self, wheels, below=""):
        """Publish more, or replace files of the same names. `below` is an index of its own under `url`."""
        base = f"{self._path}/{below}".rstrip("/")
        for wheel in wheels:
            wheel.compile()
            self._listed.setdefault(base, {})[wheel.filename] = wheel
            path = self._place(base, wheel)
            if self._files.get(path, wheel) != wheel:
                (self.folder / path[1:]).unlink(missing_ok=True)
            self._files[path] = wheel
        return f"{self._host}{base}/"

    def expire(self, pattern, *, listed=True):
        """Answer 403 from now on for the files whose names match, and perhaps take them off their pages."""
        self._files = {p: w for p, w in self._files.items() if not fnmatchcase(w.filename, pattern)}
        for wheels in () if listed else self._listed.values():
            for name in [name for name in wheels if fnmatchcase(name, pattern)]:
                del wheels[name]

    def downloads(self):
        """The names of the wheels and sdists that were sent, whole or in part."""
        sent = (seen.path for seen in self.requests if seen.sent and seen.path.endswith((".whl", ".tar.gz")))
        return sorted({path.rpartition("/")[2] for path in sent})

    def route(self, request):
        if "+" in request.raw:
            return Fault(status=403)
        path, sidecar = request.path.removesuffix(".metadata"), request.path.endswith(".metadata")
        if (wheel := self._files.get(path)) and not wheel.expired:
            if sidecar:
                return Fault(200, body=wheel.metadata) if self.style == "hashed" else Fault(self._absent)
            self._write(path)
            return None
        if path.endswith((".whl", ".tar.gz")):
            base, _, name = path.rsplit("/", 2)
            moved = self.style == "next" and self._listed.get(base, {}).get(name)
            return Fault(302, location=quote(self._place(base, moved))) if moved else _NO_SUCH_KEY
        if not (links := self._links(path.rstrip("/"))):
            return Fault(self._absent)
        if not path.endswith("/"):
            return Fault(301, location=quote(f"{path}/"))
        return Fault(200, body="<!DOCTYPE html>\n<html><body>\n{}</body></html>\n".format("".join(links)))

    def _place(self, base, wheel):
        if self.style != "next":
            return f"{base}/{wheel.filename}"
        owner = "core" if wheel.project.startswith("rocm") else "pytorch"
        return f"{base.replace('/rocm/', f'/rocm/{owner}/', 1)}/{wheel.project}/{wheel.filename}"

    def _write(self, path):
        file = self.folder / path[1:]
        with _WRITING:
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                self._files[path].write(file, self._mark)
        return file

    def _links(self, path):
        folders = {
            base[len(path) + 1 :].split("/")[0] for base in self._listed if base.startswith(f"{path}/")
        }
        base, _, project = path.rpartition("/")
        if self.style == "flat":
            base, wheels = path, self._listed.get(path, {}).values()
        else:
            folders |= {wheel.project for wheel in self._listed.get(path, {}).values()}
            wheels = [wheel for wheel in self._listed.get(base, {}).values() if wheel.project == project]
        links = [f'<a href="{name}/">{name}/</a><br/>\n' for name in sorted(folders)]
        return links + [self._link(base, wheel) for wheel in sorted(wheels, key=lambda wheel: wheel.filename)]

    def _link(self, base, wheel):
        target, more = ("../" if self.style == "parent" else "") + quote(wheel.filename), ""
        if self.style == "hashed":
            path = self._place(base, wheel)
            target = self._second_host + quote(path)
            if ".dev20" not in wheel.version and path in self._files:
                target += f"#sha256={hashlib.sha256(self._write(path).read_bytes()).hexdigest()}"
            if wheel.filename.endswith(".whl"):
                more = f' data-core-metadata="sha256={hashlib.sha256(wheel.metadata.encode()).hexdigest()}"'
        return f'<a href="{target}"{more}>{wheel.filename}</a><br/>\n'


class _SecondHost(FileServer):
    def __init__(self, index):
        super().__init__(index.folder, fault=lambda request: index.fault and index.fault(request))
        self.requests, self._index = index.requests, index

    def route(self, request):
        self.bandwidth = self._index.bandwidth
        return self._index.route(request)


def pip_variables(index):
    """The environment that makes pip use this index and nothing of this machine's own settings."""
    return {name: "" for name in os.environ if name.startswith("PIP_")} | {
        "PIP_INDEX_URL": index.url,
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_CACHE_DIR": "1",
    }
