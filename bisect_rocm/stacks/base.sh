# Installs what ROCm needs from the distribution, and prints what that was.
# $wanted holds groups of alternatives, as a|b. The arguments are companion .deb files.
# With $strict empty, an image whose package lists can't be read is left as it is.
export DEBIAN_FRONTEND=noninteractive

have() {
    case $1 in python3 | g++) command -v "$1" >/dev/null && return ;; esac
    dpkg-query -W -f '${Status}\n' "$1" 2>/dev/null | grep -q 'ok installed'
}

missing=
for group in $wanted; do
    for name in $(echo "$group" | tr '|' ' '); do
        have "$name" && continue 2
    done
    missing="$missing $group"
done
[ -n "$missing" ] && command -v apt-get >/dev/null || exit 0

# ROCm images point apt at a moving alias, from which nothing must come.
mkdir -p /tmp/lists
for list in /etc/apt/sources.list.d/*; do
    [ ! -f "$list" ] || grep -qE 'radeon\.com|amd\.com' "$list" || cp "$list" /tmp/lists/
done
apt="apt-get -o Dir::Etc::SourceParts=/tmp/lists -y --no-install-recommends"
if ! $apt update >/tmp/update.log 2>&1 || grep -q 'Failed to fetch' /tmp/update.log; then
    cat /tmp/update.log
    [ -z "$strict" ]
    exit
fi

if [ $# -gt 0 ] && ! $apt -s install "$@" >/dev/null 2>&1; then
    set --
fi
chosen=
for group in $missing; do
    for name in $(echo "$group" | tr '|' ' '); do
        # A name that is not known exactly would be taken as a pattern.
        apt-cache show "$name" 2>/dev/null | grep -qxF "Package: $name" || continue
        $apt -s install "$@" $chosen "$name" >/dev/null 2>&1 && chosen="$chosen $name" && break
    done
done
[ -n "$chosen$*" ] || exit 0
$apt install "$@" $chosen || exit
for file in "$@"; do
    chosen="$chosen $(dpkg-deb -f "$file" Package)"
done
apt-get clean
rm -rf /tmp/lists /tmp/update.log
echo "installed:$chosen"
