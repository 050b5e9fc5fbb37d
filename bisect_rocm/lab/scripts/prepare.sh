# Runs once in each stack: chooses the interpreter.
# Arguments: the framework or other module that it should have, or "", and "private" if --setup must not install into the system's Python.
framework=$1
here=$BISECT_ROCM_STACK

# All stacks share what pip downloads, but not what it builds, which is tied to one framework and one compiler.
downloads=$BISECT_ROCM_SHARED/pip
mkdir -p "$here/pip" "$downloads/http" "$downloads/http-v2" && ln -sf "$downloads"/http* "$here/pip/"

# Wheels from an index suit any Python of one version. Those of an install need that install's own.
version=
[ ! -f "$BISECT_ROCM_TREE/python-version" ] || read -r version <"$BISECT_ROCM_TREE/python-version"
[ -z "$version" ] || framework=
PYTHONPATH=${PYTHONPATH#"$BISECT_ROCM_TREE"/site-packages:}

usable() {
    "$1" - "$2" "$version" 2>/dev/null <<'PYTHON'
import sys
name = sys.argv[1]
if sys.argv[2] not in ("", "%d.%d" % sys.version_info[:2]):
    sys.exit(1)
if name and sys.version_info[0] == 2:
    import imp
    imp.find_module(name)
elif name:
    import importlib.util
    if not importlib.util.find_spec(name).origin:
        sys.exit(1)
print(sys.executable)
PYTHON
}

# In old images `python3` is often not the one that has the framework.
choose() {
    for candidate in "$2" python3 python /opt/venv/bin/python /opt/conda/envs/*/bin/python /opt/conda/bin/python \
        /usr/local/bin/python3 /usr/local/bin/python3.? /usr/local/bin/python3.?? \
        /usr/bin/python3 /usr/bin/python3.? /usr/bin/python3.?? python2 "$BISECT_ROCM_SPARE_PYTHON"; do
        command -v "$candidate" >/dev/null 2>&1 && usable "$candidate" "$1" && return
    done
    return 1
}

python=$BISECT_ROCM_BASE_PYTHON
[ -n "$python" ] || [ -z "$framework" ] || python=$(choose "$framework" "${BISECT_ROCM_TREE:+$BISECT_ROCM_TREE/bin/python3}")
[ -n "$python" ] || python=$(choose "" python3)
[ -n "$python" ] || [ -z "$version" ] || { echo "the wheels need Python $version, which the stack lacks"; exit 1; }

if [ -n "$python" ] && [ "$2" = private ] && "$python" -m venv --without-pip --system-site-packages "$here/venv"; then
    # A virtual environment sees the system's packages, but not those of the one that it was made from.
    site=$("$here/venv/bin/python" -c 'import site; print(site.getsitepackages()[0])')
    "$python" -c 'import sys; print("\n".join(p for p in sys.path if p.endswith("-packages")))' >"$site/outer.pth"
    [ ! -d "$BISECT_ROCM_TREE/spare" ] || echo "$BISECT_ROCM_TREE/spare" >>"$site/outer.pth"
    python=$here/venv/bin/python
    for name in pip pip3; do
        printf '#!/bin/sh\nexec "$BISECT_ROCM_PYTHON" -m pip "$@"\n' >"$here/venv/bin/$name"
        chmod +x "$here/venv/bin/$name"
    done
fi
printf '%s\n' "$python" >"$here/python"
