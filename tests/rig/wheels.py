"""Stand-in releases as pip wheels: AMD's SDK with its torch, PyTorch's own wheels, and a user's packages."""

import json
import lzma
import posixpath
import re
import sys
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisect_rocm.demo import parts, programs
from bisect_rocm.demo.file_kinds import Link, Program, Script
from bisect_rocm.demo.publish import _manifest
from tests.rig import wheel_libraries
from tests.rig.wheel_files import Sdist, Wheel, tar
from tests.rig.wheel_libraries import GFX, OPTIONAL, PARTS, archive_of, kpack, tail

SOURCES = Path(__file__).with_name("wheel_sources")
TORCH_REPRODUCER, JAX_REPRODUCER = SOURCES / "repro/train.py", SOURCES / "jax_repro/train.py"
# The tests' own Python, that of the stand-in images, and one that nobody has.
PYTHONS = tuple(sorted({"cp{}{}".format(*sys.version_info), "cp311", "cp39"}))
GROUPS = {"gfx1100": "gfx110x", "gfx1151": "gfx115x", "gfx1201": "gfx12-0"}
ANY = "py3-none-any"
# Downloads in MB. The SDK's are those of 10.1.0, and triton's is that of ROCm 7.1. Torch's is what is left
# of the 1.6 GB that one GPU needs, and devel's assumes that its 2.8 GB pack to a half.
_REAL_MEGABYTES = {
    "rocm-sdk-core": 419,
    "rocm-sdk-libraries": 261,
    "rocm-sdk-devel": 1400,
    "rocm-sdk-device-gfx1100": 233,
    "rocm-sdk-device-gfx1151": 178,
    "rocm-sdk-device-gfx1201": 343,
    "rocm-sdk-device-gfx90a": 474,
    "rocm-sdk-device-gfx942": 1833,
    "rocm-sdk-device-gfx950": 703,
    "rocm-sdk-device-*": 343,  # the middle of those that are known
    "amd-torch-device-*": 50,
    "triton*": 287,
    "torch": 355,
}


def real_sizes(scale):
    """The `sizes` knob for SDK wheels of this share of their real size."""
    return {project: round(megabytes * 1e6 * scale) for project, megabytes in _REAL_MEGABYTES.items()}


@dataclass(frozen=True, kw_only=True)
class WheelKnobs:
    """How one release departs from a healthy one. Components are the keys of `wheel_libraries.PARTS`."""

    code: dict = field(default_factory=dict)  # component: C statements that run in each call
    startup: dict = field(default_factory=dict)  # component: C statements that run when it is loaded
    kernels: dict = field(default_factory=dict)  # component: "nan", "abort" or a factor such as "1.5"
    sonames: dict = field(default_factory=dict)  # what needs it in the same release follows suit
    builds: dict = field(default_factory=dict)  # component: a build's name, to keep it the same as another's
    python: str = ""  # ends torch/__init__.py
    triton: str = ""  # ends triton/__init__.py
    more: tuple = ()  # of OPTIONAL: the release has these too, and its torch preloads and links them
    gpu: bool = True  # False: the runtime sees no GPU
    compiler_flags: str = ""
    gpus: tuple = (GFX, "gfx1151", "gfx942")
    family: str = ""  # such as gfx110X-all, for the era of one index a family; it serves `gpus`
    torch: tuple = ("2.13.0",)  # the branches that are built on an SDK release
    jax: tuple = ()  # likewise; jax and jaxlib themselves are among `user_wheels`
    pythons: tuple = PYTHONS
    # These name projects by patterns, such as "rocm-sdk-device-*".
    missing: tuple = ()
    expired: tuple = ()
    hex_digests: tuple = ("amd-torch-device-*",)
    zip64: tuple = ("torch",)
    sizes: dict = field(default_factory=dict)  # pattern: bytes; the first that matches counts

    def __post_init__(self):
        # A mistyped name would quietly give a healthy release.
        if unknown := {*self.code, *self.startup, *self.kernels, *self.sonames, *self.builds} - {*self.parts}:
            raise ValueError(f"{sorted(unknown)} are not among {sorted(self.parts)}")

    @property
    def parts(self):
        return {name: part for name, part in PARTS.items() if name not in OPTIONAL or name in self.more}

    def soname(self, name):
        return self.sonames.get(name, PARTS[name].soname)

    def needs(self, name):
        return {need: self.soname(need) for need in (*PARTS[name].needs, *self.more * (name == "torch"))}

    def build(self, name, version):
        return self.builds.get(name, version)

    def kernels_of(self, name, version):
        return {name: (self.build(name, version), self.kernels.get(name, ""))}

    def finish(self, wheels):
        def among(wheel, patterns):
            return [each for each in patterns if re.fullmatch(each.replace("*", ".*"), wheel.project)]

        return [
            replace(
                wheel,
                size=next(map(self.sizes.get, among(wheel, self.sizes)), 0),
                **{
                    knob: bool(among(wheel, getattr(self, knob)))
                    for knob in ("expired", "hex_digests", "zip64")
                },
            )
            for wheel in wheels
            if not among(wheel, self.missing)
        ]


def wheel_releases(versions, *changes, **knobs):
    """List the wheels of these releases. A version with +rocm is PyTorch's, and any other the SDK's.

    Each change is (span, knob, value). "B-" is from B on in `versions`, "A-B" from A to B, "B" that alone.
    """
    versions, wheels = list(versions), []
    for position, version in enumerate(versions):
        turned = dict(knobs)
        for span, knob, value in changes:
            first, dash, last = span.partition("-")
            if versions.index(first) <= position <= versions.index(last or versions[-1] if dash else first):
                turned[knob] = turned.get(knob, {}) | value if isinstance(value, dict) else value
        wheels += (pytorch_wheels if "+rocm" in version else sdk_wheels)(version, **turned)
    return wheels


def sdk_wheels(version, **turned):
    """One release of AMD's: the SDK, and torch, triton and torchvision as they were built on it."""
    knobs = WheelKnobs(**turned)
    core, libraries = _core(version, knobs), _libraries(version, knobs)
    devices = {gfx: _kernel_files(gfx, version, knobs) for gfx in knobs.gpus}
    if knobs.family:
        libraries |= {path: file for files in devices.values() for path, file in files.items()}
        devices = {}
    shortnames = {
        part.shortname: (_folder(part.wheel, knobs), part.soname.split(".so")[0] + ".so*")
        for part in knobs.parts.values()
        if part.shortname
    }
    wheels = [
        *runtime_wheels(version, core, libraries, devices, shortnames, knobs.family),
        _devel(version, {_folder("core", knobs): core, _folder("libraries", knobs): libraries}, knobs),
    ]
    wheels += [Wheel(w.name, version, tag="py3-none-win_amd64") for w in wheels if not isinstance(w, Sdist)]
    local = ("devrocm" if ".dev" in version else "rocm") + version.replace("+", ".")
    for branch in knobs.torch:
        wheels += _amd_torch(branch, local, version, knobs)
    for branch in knobs.jax:
        wheels += _jax_plugin(f"{branch}+{local}", version, knobs)
    return [*knobs.finish(wheels), *TORCH_NEEDS]


def runtime_wheels(version, core, libraries, devices, shortnames, family=""):
    """Pack the files of an SDK. `devices` has those of each GPU."""
    name = f"rocm-sdk-libraries-{family}".rstrip("-")
    folder = "_" + name.replace("-", "_")
    info = f"__version__ = {version!r}\nPY_PACKAGE_SUFFIX_NONCE = ''\nALL_LIBRARIES = {shortnames!r}\n"
    info += "AVAILABLE_TARGET_FAMILIES = []\n"
    info += "".join(f"AVAILABLE_TARGET_FAMILIES.append({each!r})\n" for each in devices or [family])
    requires = [f"rocm=={version}", f"rocm-sdk-core=={version}"]
    extras = [("libraries", name), ("devel", "rocm-sdk-devel")]
    extras += [(f"device-{extra}", f"rocm-sdk-device-{gfx}") for gfx in devices for extra in (gfx, "all")]
    requires += [f'{project}=={version}; extra == "{extra}"' for extra, project in extras]
    selector = {"__init__.py": _source("rocm_sdk"), "__main__.py": _source("rocm_sdk_main")}
    pure = {"__init__.py": "", "_dist_info.py": info}
    launchers = {"hipcc": "rocm_sdk_core._cli:hipcc", "rocminfo": "rocm_sdk_core._cli:rocm_info"}
    core = _below("_rocm_sdk_core", {"__init__.py": ""} | core)
    core |= _below("rocm_sdk_core", pure | {"_cli.py": _source("core_cli")})
    libraries = _below(folder, {"__init__.py": ""} | libraries) | _below("rocm_sdk_libraries", pure)
    command = {"rocm-sdk": "rocm_sdk.__main__:main"}
    wheels = [
        Sdist("rocm", version, _below("rocm_sdk", pure | selector), tuple(requires), scripts=command),
        Wheel("rocm-sdk-core", version, core, scripts=launchers),
        Wheel(name, version, libraries),
    ]
    for gfx, files in devices.items():
        links = [{"relpath": path, "target": _from_devel(path, folder)} for path in files]
        more = {
            "__init__.py": "",
            f".devel_links/{gfx}.json": json.dumps({"version": version, "links": links}),
        }
        wheels += [
            Wheel(f"rocm-sdk-device-{gfx}", version, _below(folder, files | more), (f"{name}=={version}",))
        ]
    return wheels


def _folder(wheel, knobs):
    family = knobs.family if wheel == "libraries" else ""
    return f"_rocm_sdk_{wheel}_{family}".rstrip("_").replace("-", "_")


def _sdk_libraries(wheel, version, knobs, rpath):
    files = {}
    for name, part in knobs.parts.items():
        if part.wheel == wheel:
            split = part.kpack and not knobs.family
            files[f"{part.folder}/{knobs.soname(name)}"] = wheel_libraries.library(
                name,
                knobs.build(name, version),
                knobs,
                needs=knobs.needs(name),
                rpath=rpath,
                kernels=[part.database],
                kpack=f"../.kpack/{part.kpack}_lib_%s.kpack" if split else "",
                gfx=knobs.gpus if part.kpack and not split else (),
            )
    return files


def _core(version, knobs):
    files = _sdk_libraries("core", version, knobs, "$ORIGIN:$ORIGIN/rocm_sysdeps/lib")
    runtime = wheel_libraries.library("hsa-rocr", "", WheelKnobs(), needs={}, rpath="")
    files |= (
        parts.clang("lib/llvm", knobs) | parts.bitcode("lib/llvm/amdgcn") | parts.hipcc("bin", "lib/llvm")
    )
    return files | {
        **parts.headers("include"),
        "lib/llvm/bin/amdclang++": Script('exec "$(dirname "$0")/clang" "$@"\n'),
        "bin/rocminfo": Program(programs.ROCMINFO, [runtime], rpath="$ORIGIN/../lib"),
        ".info/version": re.match(r"\d+\.\d+\.\d+", version)[0] + "\n",
        "share/therock/therock_manifest.json": _manifest(version),
    }


def _libraries(version, knobs):
    return _sdk_libraries("libraries", version, knobs, "$ORIGIN:$ORIGIN/../../_rocm_sdk_core/lib")


def _databases(gfx, version, knobs):
    return {
        posixpath.normpath(f"lib/{part.database % gfx}"): tail(knobs.kernels_of(name, version))
        for name, part in knobs.parts.items()
        if part.database
    }


def _kernel_files(gfx, version, knobs):
    archives = {}
    for name, part in knobs.parts.items():
        if part.kpack and not knobs.family:
            # A library that has both kinds of file has its fault in the database.
            owner = replace(knobs, kernels={}) if part.database else knobs
            builds = archives.setdefault(f".kpack/{part.kpack}_lib_{gfx}.kpack", {})
            builds |= owner.kernels_of(name, version)
    return _databases(gfx, version, knobs) | {path: kpack(gfx, b, knobs) for path, b in archives.items()}


def _from_devel(path, folder):
    return "../" * (path.count("/") + 1) + f"{folder}/{path}"


def _devel(version, runtime, knobs):
    files = {"__init__.py": "", **parts.cmake_config("lib"), "llvm": Link("lib/llvm")}
    files |= {"amdgcn": Link("lib/llvm/amdgcn"), "include/rocblas/rocblas.h": "double rocblas_run(void);\n"}
    for folder, held in runtime.items():
        for path in held:
            files[path] = Link(_from_devel(path, folder))
            if ".so." in path:
                files[path.split(".so.")[0] + ".so"] = Link(posixpath.basename(path))
    packed = tar(_below("_rocm_sdk_devel", files))
    archive = {"_devel.tar.xz": lzma.compress(packed, preset=0)} if knobs.family else {"_devel.tar": packed}
    return Wheel("rocm-sdk-devel", version, _below("rocm_sdk_devel", {"__init__.py": ""} | archive))


def _torch_files(version, rocm, knobs, native):
    hip = ".".join(re.findall(r"\d+", rocm)[:2])
    return {
        "torch/__init__.py": f"{_source('torch_init')}\n{knobs.python}\n",
        "torch/version.py": f"__version__ = {version!r}\ncuda = None\nhip = '{hip}.0'\nrocm = {rocm!r}\n"
        f"git_version = '{version.encode().hex():0<40.40}'\n",
        "torch/lib/libtorch_hip.so": native,
    }


def _torch_on_sdk(version, rocm, knobs, **kernels):
    rpath = ":".join(["$ORIGIN", *(f"$ORIGIN/../../{_folder(w, knobs)}/lib" for w in ("core", "libraries"))])
    build = knobs.build("torch", version)
    native = wheel_libraries.library(
        "torch", build, knobs, needs=knobs.needs("torch"), rpath=rpath, **kernels
    )
    names = [part.shortname for part in knobs.parts.values() if part.shortname]
    call = f"rocm_sdk.initialize_process(preload_shortnames={names!r}, check_version={rocm!r})"
    start = {"torch/_rocm_init.py": f"def initialize():\n    import rocm_sdk\n    {call}\n"}
    return _torch_files(version, rocm, knobs, native) | start


def _amd_torch(branch, local, rocm, knobs):
    version, triton = f"{branch}+{local}", f"3.8.0+git4cff872c.{local}"
    kernels = {"gfx": knobs.gpus} if knobs.family else {"kpack": "../.kpack/torch_%s.kpack"}
    requires = [f"rocm[libraries]=={rocm}", f"triton=={triton}", "sympy>=1.13"]
    wheels, vision = [], []
    for gfx in () if knobs.family else knobs.gpus:
        archive = kpack(gfx, knobs.kernels_of("torch", version), knobs)
        files = {f"torch/.kpack/torch_{gfx}{x}.kpack": archive for x in {"", ":xnack+" * (gfx == "gfx942")}}
        exact = (f"torch == {version}", f"rocm-sdk-device-{gfx} == {rocm}")
        own = [Wheel(f"amd-torch-device-{gfx}", version, dict(sorted(files.items())), exact)]
        if group := GROUPS.get(gfx):
            images = {f"torch/lib/aotriton.images/amd-{group}/flash/attn_fwd.aks2": version}
            own += [Wheel(f"amd-torch-device-{group}", version, images, exact[:1])]
        requires += [f'{w.name} == {version}; extra == "device-{e}"' for w in own for e in (gfx, "all")]
        wheels += own
        vision += [gfx]
    requires += ["rocm-bootstrap"] * (not knobs.family)
    torch = Wheel("torch", version, _torch_on_sdk(version, rocm, knobs, **kernels), tuple(requires))
    wheels += [torch, _module("triton", triton, code=knobs.triton), *_torchvision(version, vision)]
    windows = [Wheel("torch", version, tag=f"{python}-{python}-win_amd64") for python in knobs.pythons]
    return [*_for_each_python(wheels, knobs, "linux_x86_64"), *windows]


def _jax_plugin(version, rocm, knobs):
    """It carries no ROCm and preloads none, and names the SDK only in its extras."""
    major = rocm.partition(".")[0]
    folders = [f"{_folder(wheel, knobs)}/lib" for wheel in ("core", "libraries")]
    folders += ["_rocm_sdk_core/lib/rocm_sysdeps/lib"]
    runpath = ":".join([*(f"$ORIGIN/../../{folder}" for folder in folders), "/opt/rocm/lib"])
    native = wheel_libraries.library(
        "jax", knobs.build("jax", version), knobs, needs=knobs.needs("jax"), rpath="", gfx=knobs.gpus
    )
    files = {"__init__.py": "", "xla_rocm_plugin.so": replace(native, runpath=runpath)}
    files = _below(f"jax_plugins/xla_rocm{major}", files)
    pjrt = Wheel(f"jax-rocm{major}-pjrt", version, files, tag="py3-none-manylinux_2_27_x86_64")
    sdk = f'rocm[libraries]<{int(major) + 1},>={major}; extra == "with-rocm"'
    plugin = _module(f"jax_rocm{major}_plugin", version, f"{pjrt.name}=={version}", sdk)
    return [pjrt, *_for_each_python([plugin], knobs, "manylinux_2_27_x86_64")]


def _torchvision(torch, gpus=()):
    """It works only with the very torch that it was built for."""
    version = re.sub(r"^2\.(\d+)", lambda minor: f"0.{int(minor[1]) + 15}", torch)
    code = f"import torch\nif torch.__version__ != {torch!r}:\n"
    code += "    raise RuntimeError('operator torchvision::nms does not exist')\n"
    archives = {gfx: archive_of(gfx, ["torchvision/_C.so"]) + version.encode() for gfx in gpus}
    devices = [
        Wheel(f"amd-torchvision-device-{gfx}", version, {f"torchvision/.kpack/torchvision_{gfx}.kpack": data})
        for gfx, data in archives.items()
    ]
    extras = [f'{w.name} == {version}; extra == "device-{gfx}"' for w, gfx in zip(devices, gpus, strict=True)]
    return [_module("torchvision", version, f"torch=={torch}", *extras, code=code), *devices]


def _for_each_python(wheels, knobs, platform):
    return [
        replace(
            wheel,
            tag=f"{python}-{python}-{platform}",
            files=wheel.files
            | ({f"torch/_C.cpython-{python[2:]}-x86_64-linux-gnu.so": ""} if wheel.name == "torch" else {}),
        )
        for wheel in wheels
        for python in knobs.pythons
    ]


def pytorch_wheels(version, **turned):
    """One torch such as 2.12.0.dev20260218+rocm7.1, with its triton and torchvision.

    It carries ROCm under bare names, and two on one ROCm carry the same files. From 7.14 on it requires the
    SDK, and a .lw. build uses the ROCm that the loader finds, such as one of `bisect_rocm.demo`.
    """
    knobs, rocm = WheelKnobs(**turned), re.search(r"\+rocm(\d+(\.\d+)+)", version)[1]
    pin = f"3.6.0+git{zlib.crc32(knobs.triton.encode()):08x}"
    requires = [f"triton-rocm=={pin}", "sympy>=1.13"]
    if tuple(map(int, rocm.split("."))) >= (7, 14):
        files = _torch_on_sdk(version, f"{rocm}.*", knobs, gfx=knobs.gpus)
        requires += [f"rocm[device-all,libraries]=={rocm}.*"]
    elif ".lw." in version:
        needs = {name: knobs.soname(name) for name in ("rocblas", "rocsparse")}
        native = wheel_libraries.library(
            "torch", version, knobs, needs=needs, rpath="$ORIGIN", gfx=knobs.gpus
        )
        files = _torch_files(version, rocm, knobs, native)
    else:
        carried = _carried(version, rocm, knobs)
        files = _torch_files(version, rocm, knobs, carried["lib/libtorch_hip.so"]) | _below("torch", carried)
    triton = replace(_module("triton", pin, code=knobs.triton), name="triton-rocm")
    wheels = [Wheel("torch", version, files, tuple(requires)), triton, *_torchvision(version)]
    return [*knobs.finish(_for_each_python(wheels, knobs, "manylinux_2_28_x86_64")), *TORCH_NEEDS]


def _carried(version, rocm, knobs):
    def bare(name):
        return PARTS[name].soname.split(".so")[0] + ".so"

    files = {}
    for name, part in knobs.parts.items():
        if name not in ("sysdeps", "jax"):
            files[f"lib/{bare(name)}"] = wheel_libraries.library(
                name,
                knobs.build(name, version if name == "torch" else rocm),
                knobs,
                needs={need: bare(need) for need in knobs.needs(name) if need != "sysdeps"},
                rpath="$ORIGIN",
                kernels=[part.database],
                gfx=knobs.gpus if part.kpack or name == "torch" else (),
            )
    for gfx in knobs.gpus:
        files |= _databases(gfx, rocm, knobs)
    return files | {"lib/aotriton.images/amd-gfx110x/flash/attn_fwd.aks2": version}


def _module(name, version, *requires, code=""):
    return Wheel(name, version, {f"{name}/__init__.py": f"__version__ = {version!r}\n{code}"}, requires, ANY)


def _below(folder, files):
    return {f"{folder}/{path}": file for path, file in files.items()}


def _source(name):
    return (SOURCES / f"{name}.py").read_text()


# The real indexes hold copies of the ordinary packages that torch needs.
TORCH_NEEDS = (
    _module("sympy", "1.13.3", "mpmath", code="import mpmath\n"),
    _module("mpmath", "1.3.0"),
    _module("rocm_bootstrap", "0.3.0"),
)


def user_wheels(diffusers=("0.30.0", "0.31.0")):
    """What PyPI has for a user: jax, diffusers, which requires torch, and a newer torch for CUDA."""
    cuda = "raise RuntimeError('Found no NVIDIA driver on your system')\n"
    jax = f"import jaxlib\n{_source('jax_init')}"
    needs, imports = ("torch>=2", "safetensors"), "import safetensors, torch\n"
    return [
        *(_module("diffusers", version, *needs, code=imports) for version in diffusers),
        *(_module("jax", each, f"jaxlib=={each}", code=jax) for each in ("0.12.0", "0.12.1", "0.99.0")),
        *(_module("jaxlib", each) for each in ("0.12.0", "0.12.1", "0.99.0")),
        _module("safetensors", "0.4.5"),
        _module("torch", "2.99.0", code=cuda),
        _module("torchvision", "0.99.0", "torch==2.99.0", code=cuda),
        *TORCH_NEEDS,
    ]
