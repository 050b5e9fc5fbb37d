# The stack: @STACK@.
# To use it in sh, bash or zsh:  . FOLDER/activate
# To go back:                    deactivate_rocm

# Takes the entries that lie in the active workaround out of the list in the variable $1.
_rocm_workaround_drop() {
  local rest entry kept
  eval "rest=\${$1-}:"
  kept=
  while [ -n "$rest" ]; do
    entry=${rest%%:*}
    rest=${rest#*:}
    case $entry in "$ROCM_WORKAROUND"/*) ;; *) kept=$kept:$entry ;; esac
  done
  if [ -n "${kept#:}" ]; then export "$1=${kept#:}"; else unset "$1"; fi
}

deactivate_rocm() {
  [ -n "${ROCM_WORKAROUND-}" ] || return 0
  local name
  for name in PATH LD_LIBRARY_PATH CMAKE_PREFIX_PATH PYTHONPATH; do
    _rocm_workaround_drop "$name"
  done
  for name in @VARIABLES@; do
    unset "$name"
    eval "[ -z \"\${ROCM_WORKAROUND_OLD_$name+set}\" ] || export $name=\"\$ROCM_WORKAROUND_OLD_$name\""
    unset "ROCM_WORKAROUND_OLD_$name"
  done
  unset ROCM_WORKAROUND
}

_rocm_workaround_use() {
  local folder name tree vendors d
  folder=$(readlink -f -- "$1") || folder=$1
  folder=${folder%/*}
  if [ ! -d "$folder/rocm" ]; then
    echo "$folder/rocm is gone. If you moved the folder, correct the last lines of its activate." >&2
    return 1
  fi
  deactivate_rocm
  # The old values are exported, so that a shell which this one starts can go back too.
  for name in @VARIABLES@; do
    eval "[ -z \"\${$name+set}\" ] || export ROCM_WORKAROUND_OLD_$name=\"\$$name\""
    unset "$name"
  done
  export ROCM_WORKAROUND="$folder"
  if [ -f "$folder/rocm/python-version" ] && read -r name <"$folder/rocm/python-version"; then
    case $(python3 -V 2>&1) in
      "Python $name".*) ;;
      *) echo "These wheels need Python $name, which python3 is not. Put one first on PATH." >&2 ;;
    esac
  fi
  tree=$folder/rocm
  vendors=$folder/opencl
@USE_TREE@
}

# Only bash and zsh tell a file that is sourced where it is.
if [ -n "${BASH_VERSION-}${ZSH_VERSION-}" ]; then
  _rocm_workaround_use "${BASH_SOURCE:-$0}"
else
  _rocm_workaround_use @PATH@
fi
