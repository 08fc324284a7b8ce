#!/usr/bin/env bash
# Installs a wheel, and then the last commit by its git URL, outside the checkout, and runs the demo from each.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv tools
tools/bin/python -m pip install --quiet uv
tools/bin/uv build --quiet --wheel --out-dir dist "$root"
for source in dist/*.whl "git+file://$root"; do
    tools/bin/uv venv --quiet --clear --python tools/bin/python env
    tools/bin/uv pip install --quiet --compile-bytecode --python env/bin/python "$source"
    HOME=$scratch env/bin/python "$root/tests/ship/demo_in_a_terminal.py" env/bin/meshtui
    echo "The demo runs from $source"
done
