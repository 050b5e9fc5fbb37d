"""Write the sh script for one command on a stack."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from shlex import quote

from bisect_rocm.runners.runner import Session
from bisect_rocm.versions.version import Version

_SCRIPTS = (
    "prepare.sh",
    "probe.sh",
    "facts.sh",
    "audit.c",
    "launches.c",
    "probe.py.txt",
    "measure.py.txt",
    "terminal.py.txt",
)

# Compiled kernels must not pass from one stack to the next. Data sets and models should.
_KERNEL_CACHES = (
    *("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR", "AMD_COMGR_CACHE_DIR"),
    *("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "PYTORCH_KERNEL_CACHE_PATH"),
)
_DATA_CACHES = ("HF_HOME", "TORCH_HOME", "KERAS_HOME", "TFDS_DATA_DIR")

# What tells an OpenCL loader of ROCm's runtime. A package's postinst would have written it to /etc.
VENDOR_FILE, VENDOR = "amdocl64.icd", "libamdocl64.so"
# These say where ROCm is. An image's values hold for its own ROCm, and are emptied for any other tree.
TREE_VARIABLES = ("ROCM_PATH", "ROCM_HOME", "OCL_ICD_VENDORS")

# Makes $tree the ROCm in use, in a hunt and in a report's script. $vendors is the folder of VENDOR_FILE.
# - $tree is empty in an image whose ROCm is pip packages, as from 7.14 on. Nothing is changed there.
# - Before 5.2 each component has its own lib/ and bin/. TheRock keeps OpenCL in lib/opencl.
# - ROCm's OpenCL loader puts nothing between the folder and a file's name, hence the final slash.
# - A tree that is used where it lies gets no links, so clang must be told of the device libraries.
# - A tree of wheels says itself what it needs, and a virtual environment is used as `activate` would.
USE_TREE = """\
if [ -n "$tree" ] && [ -f "$tree/use-wheels.sh" ]; then
  . "$tree/use-wheels.sh"
elif [ -n "$tree" ] && [ -f "$tree/pyvenv.cfg" ]; then
  export PATH="$tree/bin:$PATH"
  tree=
fi
if [ -z "$tree" ]; then
  [ -n "${ROCM_PATH-}" ] || unset ROCM_PATH
  [ -n "${ROCM_HOME-}" ] || unset ROCM_HOME
else
  for d in opencl/bin/x86_64 opencl/bin hip/bin bin; do
    [ ! -d "$tree/$d" ] || PATH=$tree/$d:$PATH
  done
  for d in lib/opencl opencl/lib/x86_64 opencl/lib hsa/lib hip/lib lib64 lib; do
    [ ! -d "$tree/$d" ] || LD_LIBRARY_PATH=$tree/$d${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  done
  for d in llvm/bin lib/llvm/bin; do
    [ ! -d "$tree/$d" ] || { PATH=$PATH:$tree/$d; break; }
  done
  export LD_LIBRARY_PATH PATH ROCM_PATH="${ROCM_PATH:-$tree}"
  export ROCM_HOME="${ROCM_HOME:-$ROCM_PATH}" OCL_ICD_VENDORS="${OCL_ICD_VENDORS:-$vendors/}"
  export CMAKE_PREFIX_PATH="$tree${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
  [ -d "$tree/amdgcn" ] || [ ! -d "$tree/lib/llvm/amdgcn" ] ||
    export HIP_DEVICE_LIB_PATH="${HIP_DEVICE_LIB_PATH:-$tree/lib/llvm/amdgcn/bitcode}"
fi"""

# A compiler that the tree lacks must be missed, not taken from the ROCm of the host or of the base image.
_SHIELDED = ("hipcc", "hipconfig", "amdclang", "amdclang++")
_SHIELD = """#!/bin/sh
for d in llvm/bin lib/llvm/bin; do
    [ ! -x "$BISECT_ROCM_TREE/$d/${0##*/}" ] || exec "$BISECT_ROCM_TREE/$d/${0##*/}" "$@"
done
echo "${0##*/}: command not found in this stack" >&2
exit 127
"""

_PRELUDE = """
BISECT_ROCM_PYTHON=
[ ! -f "$BISECT_ROCM_STACK/python" ] || read -r BISECT_ROCM_PYTHON <"$BISECT_ROCM_STACK/python"
# Only where it must, since that folder is often /usr/bin and would hide a compiler from `module load`.
[ -z "$BISECT_ROCM_PYTHON" ] || [ "$(command -v python3)" = "$BISECT_ROCM_PYTHON" ] ||
    PATH=${BISECT_ROCM_PYTHON%/*}:$PATH
[ -z "$BISECT_ROCM_SHIELDS" ] || PATH=$BISECT_ROCM_SHIELDS:$PATH
export BISECT_ROCM_PYTHON PATH
tree=$BISECT_ROCM_TREE vendors=$BISECT_ROCM_STACK/opencl
for BISECT_ROCM_INSTALLED in "$BISECT_ROCM_STACK"/venv/lib/python*/site-packages; do :; done
if [ -d "$BISECT_ROCM_INSTALLED" ]; then unset PYTHONUSERBASE; else BISECT_ROCM_INSTALLED=; fi
# Programs put sockets there, whose paths can't be longer than 107 bytes.
if [ "$TMPDIR" = "$BISECT_ROCM_STACK/tmp" ] && [ ${#TMPDIR} -gt 50 ] && [ -d "$TMPDIR" ]; then
    exec 9<"$TMPDIR"
    [ ! -d /proc/$$/fd/9 ] || TMPDIR=/proc/$$/fd/9
fi
[ -n "$BISECT_ROCM_HOME_IS_GIVEN" ] || [ ! -f "$BISECT_ROCM_STACK/home-is-linked" ] ||
    export HOME="$BISECT_ROCM_STACK/home"
ulimit -c 0
cd "$BISECT_ROCM_STACK/work" || exit
"""

# So that `pip` is never that of a tree which is the user's own environment.
_OWN_PIP = '[ -z "$BISECT_ROCM_INSTALLED" ] || PATH=$BISECT_ROCM_STACK/venv/bin:$PATH'

# An image's home folder can't be restored from outside, so runs get one that can, with links to its files.
LINK_HOME = """
for path in "$HOME"/* "$HOME"/.[!.]*; do
    [ "$HOME" = / ] || [ ! -e "$path" ] || ln -s "$path" "$BISECT_ROCM_STACK/home/"
done
: >"$BISECT_ROCM_STACK/home-is-linked"
"""

# These put a chain of wrappers in "$@".
_MEASURE = """
[ -z "$BISECT_ROCM_PYTHON" ] ||
    set -- "$BISECT_ROCM_PYTHON" "$BISECT_ROCM_STACK/inside/measure.py" "$BISECT_ROCM_STACK/step/measured"
"""
# stdbuf reaches only C's stdio. Perl and static programs hold their lines back unless they see a terminal.
_TERMINAL = """
[ -z "$BISECT_ROCM_PYTHON" ] || set -- "$BISECT_ROCM_PYTHON" "$BISECT_ROCM_STACK/inside/terminal.py" "$@"
"""
_AUDIT = """
if [ -f "$BISECT_ROCM_AUDITOR" ] ||
    cc -shared -fPIC -o "$BISECT_ROCM_AUDITOR" "$BISECT_ROCM_STACK/inside/audit.c" -ldl >/dev/null 2>&1; then
    : >"$BISECT_ROCM_STACK/step/audit"
    set -- "$@" env BISECT_ROCM_AUDIT="$BISECT_ROCM_STACK/step/audit"
    preload=${preload:+$preload:}$BISECT_ROCM_AUDITOR
fi
"""
# Only for the host. In a container the tree is /opt/rocm, which a program finds without any variable.
BUILD_LAUNCHES = """
[ -f "$BISECT_ROCM_SHARED/launches.so" ] || cc -shared -fPIC -o "$BISECT_ROCM_SHARED/launches.so" \\
    "$BISECT_ROCM_STACK/inside/launches.c" -ldl >/dev/null 2>&1
"""
_LAUNCHES = """
case $BISECT_ROCM_SHARED in
*" "* | *:*) ;;  # LD_PRELOAD can't hold such a path
*) [ ! -f "$BISECT_ROCM_SHARED/launches.so" ] || preload=$BISECT_ROCM_SHARED/launches.so ;;
esac
"""
_PRELOAD = """
[ -z "$preload" ] || set -- "$@" env LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$preload"
"""
# A crash would lose what C's stdio still held, and with it the sign of how far the run got.
_WATCH = """
! command -v stdbuf >/dev/null || set -- "$@" stdbuf -oL
export ASAN_OPTIONS="verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}"
"$@" env LD_DEBUG=files,libs LD_DEBUG_OUTPUT="$BISECT_ROCM_STACK/step/loader" /bin/sh -c"""


def lay_out(folder: Path) -> None:
    """Fill a stack's folder. The image's user may be anyone; the folder above keeps other users out."""
    for name in ("", "bin", "home", "inside", "opencl"):
        open_folder(folder / name)
    open_folder(folder / "tmp").chmod(0o1777)
    for name in _SCRIPTS:
        _write(folder / "inside" / name.removesuffix(".txt"), (files(__package__) / name).read_text())
    for name in _SHIELDED:
        _write(folder / "bin" / name, _SHIELD, mode=0o755)
    _write(folder / "opencl" / VENDOR_FILE, f"{VENDOR}\n")


def open_folder(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
    return folder


def environment(session: Session, *, images_own: bool, framework: str | None) -> dict[str, str]:
    """Give the variables of every command. `images_own` means that the ROCm came with the stack's image."""
    kernels = f"{session.folder}/kernels"
    return {
        **session.env,
        **({} if images_own else dict.fromkeys(TREE_VARIABLES, "")),
        "BISECT_ROCM_TREE": session.rocm,
        "BISECT_ROCM_SHIELDS": "" if images_own else f"{session.folder}/bin",
        "BISECT_ROCM_STACK": session.folder,
        "BISECT_ROCM_SHARED": session.shared,
        "BISECT_ROCM_FRAMEWORK": framework or "",
        "BISECT_ROCM_ARTIFACTS": f"{session.folder}/step/artifacts",
        "PYTHONUNBUFFERED": "1",
        "PIP_CACHE_DIR": f"{session.folder}/pip",  # prepare.sh shares the downloads in it
        "ROCFFT_RTC_CACHE_PATH": f"{kernels}/rocfft.db",
        **{name: f"{kernels}/{name.lower()}" for name in _KERNEL_CACHES},
    }


def compiler_variables(rocm: Version | None, gfx: Sequence[str]) -> dict[str, str]:
    """Tell this version's hipcc what to compile for. Without a platform, it picks nvcc if there is one."""
    # 4.1 renamed both the flag and the platform.
    modern = rocm is None or rocm >= Version.parse("4.1")
    flags = " ".join(f"{'--offload-arch' if modern else '--amdgpu-target'}={target}" for target in gfx)
    return {"BISECT_ROCM_ARCH_FLAGS": flags, **({"HIP_PLATFORM": "amd"} if modern else {})}


def write_script(
    path: Path, session: Session, env: Mapping[str, str], user_env: Mapping[str, str], body: str
) -> None:
    lines = [f"export {name}={quote(value)}" for name, value in env.items()]
    # The user's own PATH or loader path goes in first, so that the tree still comes before it.
    lines += [f"export {name}={quote(value)}" for name, value in user_env.items()]
    for name in _DATA_CACHES:
        lines.append(f'[ -n "${name}" ] || export {name}={quote(f"{session.shared}/{name.lower()}")}')
    if "HOME" in user_env:
        lines.append("BISECT_ROCM_HOME_IS_GIVEN=1")
    if session.disposable:
        lines.append("umask 0")  # so that a user who is not the image's can delete the folder
    _write(path, "\n".join((*lines, _PRELUDE, USE_TREE, _OWN_PIP, body, "")))


def watched(
    command: str,
    *,
    measured: bool = False,
    audited: bool = False,
    launches: bool = False,
    promptly: bool = False,
) -> str:
    """Write a body that runs the user's `command` with the loader's log on.

    An audit needs a C compiler. Logging the `launches` that lose the environment needs BUILD_LAUNCHES.
    To have every line printed `promptly` needs Python.
    """
    wanted = ((_MEASURE, measured), (_TERMINAL, promptly), (_LAUNCHES, launches), (_AUDIT, audited))
    parts = "".join(part for part, is_wanted in wanted if is_wanted)
    return f"preload={parts}{_PRELOAD}{_WATCH} {quote(command)}"


def _write(path: Path, text: str, mode: int = 0o644) -> None:
    path.write_text(text, encoding="utf-8", errors="surrogateescape")
    path.chmod(mode)
