# shellcheck shell=sh
# apt with package lists of its own, which needs no root and changes nothing in the system.
# Sets $work, a folder that is removed at exit, and $release.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/cache"
# The release's version of a package changes less often than that of its security updates.
# shellcheck disable=SC2034 # For the scripts that use this.
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

own_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" "$@"
}

# The argument starts each line of the sources, as `deb-src` does. Others go to apt.
fetch_lists() {
    apt-get indextargets --format "$1 \$(REPO_URI) \$(RELEASE) main" \
        'Identifier: Packages' 'Origin: Debian' | sort -u >"$work/sources.list"
    if [ ! -s "$work/sources.list" ]; then
        echo "$0: apt knows no archive of Debian's; run apt-get update first" >&2
        exit 1
    fi
    shift
    own_apt "$@" update
}
