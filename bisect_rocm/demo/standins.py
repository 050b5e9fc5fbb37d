"""The stand-in releases, each with the package names, dependencies and layout of its era."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from bisect_rocm.demo import parts, programs
from bisect_rocm.demo.file_kinds import File, Link
from bisect_rocm.demo.packages import Package
from bisect_rocm.demo.parts import LIBRARIES, Knobs
from bisect_rocm.demo.publish import prefix_of
from bisect_rocm.versions.version import Version

STORY = ("3.5.1", "3.7", "3.8", "3.9", "3.9.1", "3.10")

_FLAT_NAMES = {"hsa-rocr-dev": "hsa-rocr", "hip-rocclr": "hip-runtime-amd"}
_AMD_CLANGS = ("amdclang", "amdclang++")


def rocm_packages(version: str, **turned: Any) -> list[Package]:
    """Pack one release as its era does. It is healthy unless one of `parts.Knobs` is turned."""
    release, knobs = Version.parse(version), Knobs(**turned)
    if release.parts < (5, 2):
        return _classic(release, _in_own_folders(release, knobs))
    # HIP's soname follows ROCm's major version, and is still 7 in ROCm 10.
    hip = {"hip-rocclr": f"libamdhip64.so.{min(release.parts[0], 7)}"}
    knobs = replace(knobs, sonames={**hip, **knobs.sonames})
    if release.parts < (7, 9):
        return _classic(release, _flat(release, knobs))
    return _therock(release, knobs)


def _build_of(release: Version) -> str:
    return "1.0.{}{:02}{:02}-1".format(*release.parts)


def _in_own_folders(release: Version, knobs: Knobs) -> list[Package]:
    """Pack a release up to 5.1, where each component has a folder, with links to it in lib/."""
    build = _build_of(release)
    more = {
        "hsa-rocr-dev": ["libnuma1"] * knobs.numa,
        "hip-rocclr": [f"hip-base (= {build})", "llvm-amdgpu", "rocminfo"],
    }
    packages = []
    for name, row in LIBRARIES.items():
        library = replace(parts.library(name, str(release), knobs), runpath="$ORIGIN:$ORIGIN/../../lib")
        files = parts.with_links(f"{row.folder}/lib".lstrip("/"), library)
        links = {path.removeprefix(f"{row.folder}/"): f"../{path}" for path in files if row.folder}
        if name == "hip-rocclr":
            files |= parts.cmake_config("hip/lib")
            links["lib/cmake/hip"] = "../../hip/lib/cmake/hip"
        else:
            files |= {path: Link(target) for path, target in links.items()}
            links = {}
        depends = ", ".join([*row.needs, *more.get(name, [])])
        packages.append(
            Package(name, build, depends, files, knobs.padding.get(name, 0), postinst_links=links)
        )
    base = parts.headers("hip/include") | parts.hipcc("hip/bin", "llvm")
    links = {"bin/hipcc": "../hip/bin/hipcc", "include/hip": "../hip/include/hip"}
    return [
        *packages,
        Package("hip-base", build, "", base, postinst_links=links),
        Package("llvm-amdgpu", "11.0.dev", "", parts.clang("llvm", knobs)),
        Package("rocm-device-libs", build, "", parts.bitcode("amdgcn")),
        Package("rocminfo", build, "hsa-rocr-dev", {"bin/rocminfo": parts.rocminfo(knobs)}),
        Package("rock-dkms", f"1:{release}-1", "dkms", {"/usr/src/amdgpu/dkms.conf": b"decoy\n"}, decoy=True),
        Package("rocm-dkms", f"{release}-1", "rocm-dev, rock-dkms", decoy=True),
    ]


def _flat(release: Version, knobs: Knobs) -> list[Package]:
    """Pack a release from 5.2 to 7.2, where all share one lib/ and a library has a -dev twin."""
    build = _build_of(release)
    more = {"hsa-rocr-dev": ["libnuma1"] * knobs.numa, "hip-rocclr": ["rocminfo"]}
    packages = []
    for old, row in LIBRARIES.items():
        name = _FLAT_NAMES.get(old, old)
        files = parts.with_links("lib", replace(parts.library(old, str(release), knobs), runpath="$ORIGIN"))
        if row.bundle != "runtime":
            for_linking = {path: files.pop(path) for path in list(files) if path.endswith(".so")}
            packages.append(Package(f"{name}-dev", build, name, for_linking))
        depends = ", ".join([*(_FLAT_NAMES.get(need, need) for need in row.needs), *more.get(old, [])])
        packages.append(Package(name, build, depends, files, knobs.padding.get(old, 0)))
    llvm = "llvm" if release.parts < (6, 2) else "lib/llvm"
    compiler = parts.clang(llvm, knobs, _AMD_CLANGS) | ({} if llvm == "llvm" else {"llvm": Link(llvm)})
    compiler_links = {f"bin/{name}": f"../{llvm}/bin/{name}" for name in _AMD_CLANGS}
    development = parts.headers("include") | parts.cmake_config("lib")
    header_links = {"include/hip/hcc_detail": "amd_detail"} if release.parts < (6, 0) else {}
    if release.parts < (5, 7):
        development |= parts.hipcc("bin", llvm)
    else:
        packages.append(Package("hipcc", build, "hip-dev, rocm-llvm", parts.hipcc("bin", llvm)))
    packages += [
        Package("hip-dev", build, "hip-runtime-amd, rocm-llvm", development, postinst_links=header_links),
        Package("rocm-llvm", build, "", compiler, postinst_links=compiler_links),
        Package("rocm-device-libs", build, "", parts.bitcode("amdgcn")),
        Package("rocminfo", build, "hsa-rocr", {"bin/rocminfo": parts.rocminfo(knobs)}),
    ]
    return [
        *(replace(p, depends=", ".join(filter(None, (p.depends, "rocm-core")))) for p in packages),
        Package("rocm-core", f"{release}-1", "", {".info/version": f"{release}-1\n".encode()}),
    ]


def _classic(release: Version, packages: list[Package]) -> list[Package]:
    """Add the meta-packages and the side-by-side twins that every repository up to 7.2 has."""
    names = [package.name for package in packages if not package.decoy]
    maths = [name for name, row in LIBRARIES.items() if row.bundle != "runtime"]
    libraries = [name for name in names if name.removesuffix("-dev") in maths]
    tools = [name for name in names if name not in libraries]
    info = ".info/version-dev" if "rocm-core" in names else ".info/version"
    packages = [
        *packages,
        Package("rocm-dev", f"{release}-1", ", ".join(tools), {info: f"{release}-1\n".encode()}),
        Package("rocm-libs", f"{release}-1", ", ".join(libraries)),
        *(
            replace(package, name=f"{package.name}{release}", padding=0, decoy=True)
            for package in packages
            if package.name in ("rocblas", "rocsparse")
        ),
    ]
    return [replace(package, prefix=prefix_of(str(release))) for package in packages]


def _therock(release: Version, knobs: Knobs) -> list[Package]:
    """Pack a release from 7.9 on: flat, with RPATH, and in coarse packages such as amdrocm-blas10.0."""
    series = "{}.{}".format(*release.parts)
    compiler = parts.clang("lib/llvm", knobs, _AMD_CLANGS) | parts.bitcode("lib/llvm/amdgcn")
    compiler |= parts.hipcc("bin", "lib/llvm")
    # The builds of February and of March 2026 brought these links.
    if release.parts >= (7, 11):
        compiler |= {"llvm": Link("lib/llvm"), "amdgcn": Link("lib/llvm/amdgcn")}
    if release.parts >= (7, 12):
        compiler |= {f"bin/{name}": Link(f"../lib/llvm/bin/{name}") for name in _AMD_CLANGS}
    bundles: dict[str, dict[str, File]] = {
        "base": {
            ".info/version": f"{release}\n".encode(),
            "bin/rocminfo": replace(parts.rocminfo(knobs), rpath="$ORIGIN/../lib"),
        },
        "llvm": compiler,
        "runtime-dev": parts.headers("include") | parts.cmake_config("lib"),
    }
    needed = {"runtime": {"base", "llvm"}, "runtime-dev": {"runtime"}}
    for name, row in LIBRARIES.items():
        library = replace(parts.library(name, str(release), knobs), rpath="$ORIGIN")
        bundles.setdefault(row.bundle, {}).update(parts.with_links("lib", library))
        needed.setdefault(row.bundle, set()).update({LIBRARIES[n].bundle for n in row.needs} - {row.bundle})
    packages = []
    for bundle, files in bundles.items():
        depends = [f"amdrocm-{need}{series}" for need in sorted(needed.get(bundle, ()))]
        depends += ["libnuma1"] * (knobs.numa and bundle == "runtime")
        padding = sum(knobs.padding.get(name, 0) for name, row in LIBRARIES.items() if row.bundle == bundle)
        name = f"amdrocm-{bundle}{series}"
        packages.append(Package(name, f"{release}-1", ", ".join(depends), files, padding))
    packages += [
        Package(f"amdrocm{series}", f"{release}-1", ", ".join(package.name for package in packages)),
        Package("amdrocm", f"{release}-1", f"amdrocm{series}", decoy=True),
    ]
    return [replace(package, prefix=f"/opt/rocm/core-{series}") for package in packages]


def story_packages(version: str, **turned: Any) -> list[Package]:
    """A release of the gfx803 story: rocblas gives NaN from 3.7, and rocsparse aborts on loading from 3.9."""
    release = Version.parse(version)
    knobs: dict[str, Any] = {}
    if release >= Version.parse("3.7"):
        knobs["code"] = {"rocblas": programs.MEAN_OF_NOTHING}
    if release >= Version.parse("3.9"):
        line = 120 if release >= Version.parse("3.10") else 92
        knobs |= {
            "startup": {"rocsparse": programs.no_binary_for_gpu(line)},
            "gfx": {"rocsparse": parts.GFX[1:]},
        }
    return rocm_packages(version, **knobs | turned)
