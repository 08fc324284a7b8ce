#!/usr/bin/env bash
# Checks that an ordinary install on Windows and macOS gets a wheel for every package, and so needs no compiler.
set -euo pipefail
cd "$(dirname "$0")/../.."
command -v uv >/dev/null || { echo "make wheels needs uv on PATH. Install it with: pipx install uv" >&2 && exit 1; }

OLDEST=3.11
NEWEST=3.15

resolve() {
    uv pip compile --quiet --no-header --no-annotate pyproject.toml --python-platform "$platform" \
        --python-version "$version" "$@"
}

check() {
    # Held to wheels, a resolver goes back to older releases. An ordinary install would build the newest instead.
    ordinary=$(resolve)
    wheels=$(resolve --only-binary :all:)
    if ! diff <(echo "$ordinary") <(echo "$wheels") >&2; then
        echo "$platform, Python $version: the releases marked < have no wheel." >&2
        exit 1
    fi
    echo "$platform, Python $version: $(echo "$wheels" | wc -l) packages, all wheels"
}

checks=()
for platform in x86_64-pc-windows-msvc aarch64-apple-darwin x86_64-apple-darwin; do
    for version in $OLDEST $NEWEST; do
        check &
        checks+=($!)
    done
done
status=0
for pid in "${checks[@]}"; do
    wait "$pid" || status=1
done
exit $status
