#!/bin/sh
# Installs the official MCP conformance suite into .tools/conformance, with Node 22 where the machine's is older.
# Afterwards, .tools/conformance/conformance runs the suite with every listener held to loopback.
set -eu

SUITE_VERSION=0.2.0-alpha.12
here=$(cd "$(dirname "$0")" && pwd)
folder=$(cd "$here/../.." && pwd)/.tools/conformance
suite=$folder/node_modules/@modelcontextprotocol/conformance

has_recent_node() {
    node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null
}

mkdir -p "$folder"
PATH=$folder/node/bin:$PATH
if ! has_recent_node; then
    if ! command -v micromamba >/dev/null; then
        echo "The conformance suite needs Node 22 or later. Install that, or micromamba to fetch it." >&2
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$folder/node" --override-channels --channel conda-forge 'nodejs=22'
fi

if ! grep -qs "\"version\": \"$SUITE_VERSION\"" "$suite/package.json"; then
    npm install --prefix "$folder" --no-audit --no-fund --no-package-lock --ignore-scripts --loglevel error \
        "@modelcontextprotocol/conformance@$SUITE_VERSION"
fi

cp "$here/loopback.cjs" "$folder/loopback.cjs"
cat >"$folder/conformance" <<'SCRIPT'
#!/bin/sh
folder=$(cd "$(dirname "$0")" && pwd)
PATH=$folder/node/bin:$PATH
exec node --require "$folder/loopback.cjs" "$folder/node_modules/.bin/conformance" "$@"
SCRIPT
chmod +x "$folder/conformance"
