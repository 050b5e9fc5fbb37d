# Prints what a stack has besides ROCm, as NAME<tab>VERSION. The arguments are libraries to checksum.
[ ! -r /etc/os-release ] || (. /etc/os-release; printf 'OS\t%s\n' "$PRETTY_NAME")
[ -z "$BISECT_ROCM_PYTHON" ] || "$BISECT_ROCM_PYTHON" - "$BISECT_ROCM_FRAMEWORK" 2>/dev/null <<'PYTHON'
import platform
import sys
print("Python\t" + platform.python_version())
found = {}
try:
    from importlib import metadata
    found = dict((d.metadata["Name"], d.version) for d in metadata.distributions())
except Exception:
    try:
        import pkg_resources
        found = dict((d.project_name, d.version) for d in pkg_resources.working_set)
    except Exception:
        pass
for name in sorted(filter(None, found)):
    print("%s\t%s" % (name.lower(), found[name]))
sys.stdout.flush()
# A framework that was built in place has no record of its own.
name = sys.argv[1]
if name and not any(str(known).lower().startswith(name) for known in found):
    print("%s\t%s" % (name, __import__(name).__version__))
PYTHON
# ROCm's own packages have files under /opt/rocm, or are metapackages that depend on rocm-core.
rocm=$(grep -ls '^/opt/rocm' /var/lib/dpkg/info/*.list)
dpkg-query -W -f '${Package} ${Version} ${Depends}\n' 2>/dev/null | while read -r name version depends; do
    case $rocm in *"/$name.list"* | *"/$name:"*) continue ;; esac
    case " $depends" in *" rocm-core"*) continue ;; esac
    printf 'deb:%s\t%s\n' "$name" "$version"
done
for library in "$@"; do
    printf 'bundled:%s\t%s\n' "${library##*/}" "$(sha256sum <"$library" | cut -c1-12)"
done
exit 0
