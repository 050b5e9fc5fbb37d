# Exits 0 if the stack sees a GPU, 3 if it does not, and otherwise if that can't be told.
# The argument is the framework or "".
here=$BISECT_ROCM_STACK

# A framework in wheels finds its own runtime, and any other that the loader found would be the host's.
if [ -n "$1" ] && { [ -f "$BISECT_ROCM_TREE/use-wheels.sh" ] || [ -f "$BISECT_ROCM_TREE/pyvenv.cfg" ]; }; then
    exec "$BISECT_ROCM_PYTHON" "$here/inside/probe.py" "$1"
fi

rocminfo=$BISECT_ROCM_TREE/bin/rocminfo
[ -n "$BISECT_ROCM_TREE" ] || rocminfo=$(command -v rocminfo)
status=4
if [ -x "$rocminfo" ]; then
    # A rocminfo that fails says nothing about the GPU: from 4.1 to 5.4 it does so wherever lsmod is missing.
    "$rocminfo" >"$here/rocminfo" 2>&1 && status=3
    ! grep -q 'Device Type: *GPU' "$here/rocminfo" || status=0
    [ $status -eq 0 ] || { cat "$here/rocminfo"; echo "rocminfo lists no GPU"; }
fi
[ -n "$BISECT_ROCM_PYTHON" ] || exit $status
if [ $status -ne 0 ]; then
    "$BISECT_ROCM_PYTHON" "$here/inside/probe.py" hsa
    status=$?
    # A framework from pip may carry its own runtime, and have none in the tree to ask.
    [ $status -ne 3 ] && [ -n "$1" ] || exit $status
fi
[ -z "$1" ] || exec "$BISECT_ROCM_PYTHON" "$here/inside/probe.py" "$1"
