# shellcheck shell=sh
# What the examples share. It installs what is missing, builds pgokit unless $PGOKIT_BIN names one,
# and enters an empty folder: $EXAMPLE_DIR, or else one under target/.

example=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$example/../.." && pwd)
target=$(cd "$root" && realpath -m "${CARGO_TARGET_DIR:-target}")

"$root/scripts/install-packages" clang-22 make

if [ -n "${PGOKIT_BIN:-}" ]; then
    PGOKIT_BIN=$(realpath "$PGOKIT_BIN")
else
    (cd "$root" && cargo build --release --locked --bin pgokit)
    PGOKIT_BIN=$target/release/pgokit
fi

pgokit() {
    "$PGOKIT_BIN" "$@"
}

# Shows a command, then runs it.
step() {
    shown=\$
    for word; do
        case $word in
        *' '*) shown="$shown '$word'" ;;
        *) shown="$shown $word" ;;
        esac
    done
    echo "$shown"
    "$@"
}

if [ -z "${EXAMPLE_DIR:-}" ]; then
    EXAMPLE_DIR=$target/examples/$(basename "$example")
    rm -rf "$EXAMPLE_DIR"
fi
mkdir -p "$EXAMPLE_DIR"
cd "$EXAMPLE_DIR" || exit
if [ -n "$(ls -A)" ]; then
    echo "$EXAMPLE_DIR is not empty; set EXAMPLE_DIR to a new folder" >&2
    exit 1
fi
echo "Working in $PWD"
