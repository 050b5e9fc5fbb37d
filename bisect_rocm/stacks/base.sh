# Installs what ROCm needs from the distribution, and prints what that was.
# $wanted holds groups of alternatives, as a|b. The arguments are companion .deb files.
# With $strict empty, a repository that fails is done without. $mirror takes the place of Ubuntu's servers.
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

lists="-o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=/tmp/lists"
apt="apt-get $lists -y --no-install-recommends"
ubuntu='https?://([a-z0-9.-]+\.)?(archive|security)\.ubuntu\.com/ubuntu'

# Reads the image's repositories, with Ubuntu's at the address $1 if that is given.
update() {
    mkdir -p /tmp/lists
    for list in /etc/apt/sources.list /etc/apt/sources.list.d/*; do
        [ -f "$list" ] || continue
        # ROCm images point apt at a moving alias, from which nothing must come.
        case $list in *.list.d/*) grep -qE 'radeon\.com|amd\.com' "$list" && continue ;; esac
        sed -E "s#$ubuntu#${1:-&}#g" "$list" >"/tmp/lists/$(echo "$list" | tr / _)"
    done
    $apt update >/tmp/update.log 2>&1 && ! grep -q 'Failed to fetch' /tmp/update.log
}

# A release of Ubuntu moves to another server when its support ends.
if ! update "${mirror%/}" && ! {
    [ -z "$mirror" ] && grep -qE "$ubuntu.*(404|Release file)" /tmp/update.log &&
        update http://old-releases.ubuntu.com/ubuntu
}; then
    [ -z "$strict" ] || { cat /tmp/update.log; exit 1; }
    cause=$(grep -m 1 -E '^E: |Failed to fetch' /tmp/update.log | sed -E 's/^[EW]: //; s#//[^/ ]*@#//#g')
    echo "warning: a repository failed, so some of these packages may stay missing:$missing. $cause"
fi

if [ $# -gt 0 ] && ! $apt -s install "$@" >/dev/null 2>&1; then
    set --
fi
chosen=
for group in $missing; do
    for name in $(echo "$group" | tr '|' ' '); do
        # A name that is not known exactly would be taken as a pattern.
        apt-cache $lists show "$name" 2>/dev/null | grep -qxF "Package: $name" || continue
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
