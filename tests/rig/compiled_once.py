"""Compiles each stand-in, and each helper of the lab, once for all the workers and commands of a run."""

import hashlib
import os
import shlex
import shutil
import subprocess
from functools import cache
from importlib.resources import files
from pathlib import Path

from filelock import FileLock

from bisect_rocm.demo import file_kinds

VARIABLE = "BISECT_ROCM_TESTS_FOLDER"  # names the folder that the workers share

afresh = file_kinds._compile.__wrapped__

# Only the lab's exact command is answered from the folder, and only for the very same source.
_CC = """#!/bin/sh
if [ "$*" = "-shared -fPIC -o $4 $5 -ldl" ] && [ "${{5%/inside/*}}" != "$5" ]; then
    built={folder}/${{5##*/}}
    ! cmp -s "$5" "$built" || exec cp "$built.so" "$4"
fi
exec {cc} "$@"
"""


def stand_in(source, flags, links):
    """Takes the place of the demo's `_compile`."""
    compiler = shutil.which("cc")
    if not compiler:
        return afresh(source, flags, links)
    return _stand_in(compiler, source, flags, links)


@cache
def _stand_in(*recipe):
    path = Path(os.environ[VARIABLE], hashlib.sha256(repr(recipe).encode()).hexdigest())
    if not path.exists():
        partial = path.with_suffix(f".{os.urandom(4).hex()}")
        partial.write_bytes(afresh(*recipe[1:]))
        partial.replace(path)
    return path.read_bytes()


def put_cc(folder):
    """Give a folder for the front of PATH. Its `cc` has the lab's helpers ready, and passes all else on."""
    programs, cc = folder / "bin", shutil.which("cc")
    with FileLock(folder / "lock"):
        if cc and not programs.exists():
            for name in ("audit.c", "launches.c"):
                source = shutil.copy(files("bisect_rocm.lab.scripts") / name, folder)
                subprocess.run([cc, "-shared", "-fPIC", "-o", f"{source}.so", source, "-ldl"], check=True)
            programs.mkdir()
            (programs / "cc").write_text(_CC.format(folder=shlex.quote(str(folder)), cc=shlex.quote(cc)))
            (programs / "cc").chmod(0o755)
    return programs
