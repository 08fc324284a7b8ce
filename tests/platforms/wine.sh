#!/usr/bin/env bash
# Installs this checkout into a Windows Python under Wine, all in .tools/windows, and runs pytest there.
# With no arguments, it runs the tests that wine-tests.txt lists.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The oldest that is supported, because it knows least about finding programs on Windows.
PYTHON_VERSION=3.11

needs() {
    command -v "$1" >/dev/null || { echo "make windows needs $2" >&2 && exit 1; }
}
needs wine "Wine. On Debian or Ubuntu: apt-get install --no-install-recommends wine wine64"
needs micromamba "micromamba, to fetch Python and Node for Windows. Install it, and put it on PATH."
needs ld "GNU ld and as, to build one small DLL. On Debian or Ubuntu: apt-get install binutils"

mkdir -p .tools/windows
folder=$(cd .tools/windows && pwd -P)
prefix=$folder/python
uv=$folder/uv/bin/uv
as_windows() { echo "Z:${1//\//\\}"; }

if [ ! -e "$folder/.python-$PYTHON_VERSION" ]; then
    rm -rf "$prefix" "$folder"/.python-* "$folder/.packages"
    "${PYTHON:-python3}" -m venv "$folder/uv"
    "$folder/uv/bin/python" -m pip install --quiet uv
    micromamba create --yes --quiet --platform win-64 --prefix "$prefix" --override-channels --channel conda-forge \
        "python=$PYTHON_VERSION" nodejs=20 >/dev/null
    # micromamba lays pure Python packages out as on Linux, and Windows cannot tell that `lib` from its own `Lib`.
    rm -rf "${prefix:?}/lib" "${prefix:?}/bin"
    # Rust's libraries get random numbers from a DLL that Wine 8 lacks. This one forwards to a function that it has.
    printf 'LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$folder/random.def"
    as -o "$folder/empty.o" /dev/null
    ld -m i386pep --shared -e 0 -o "$folder/bcryptprimitives.dll" "$folder/random.def" "$folder/empty.o"
    touch "$folder/.python-$PYTHON_VERSION"
fi

if ! cmp -s pyproject.toml "$folder/.packages"; then
    rm -rf "$prefix/Lib/site-packages"
    "$uv" pip install --quiet --python "$folder/uv/bin/python" --python-platform x86_64-pc-windows-msvc \
        --python-version "$PYTHON_VERSION" --only-binary :all: --link-mode copy --target "$prefix/Lib/site-packages" \
        --requirements pyproject.toml --extra test pip
    cp "$prefix"/Lib/site-packages/bin/*.exe "$prefix/Scripts"
    cp pyproject.toml "$folder/.packages"
fi

rm -rf "$folder/dist"
"$uv" build --quiet --wheel --out-dir "$folder/dist" .

# Wine links a new prefix to folders in the home, so it gets one of its own.
export HOME=$folder/home WINEPREFIX=$folder/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree=;mshtml=" LC_ALL=C.UTF-8
WINEPATH=$(as_windows "$prefix;Z:$prefix/Library/bin;Z:$prefix/Scripts")
export WINEPATH
unset DISPLAY WAYLAND_DISPLAY
mkdir -p "$HOME" "$WINEPREFIX"
# This ends the processes of this prefix alone.
trap 'wineserver --kill || true' EXIT
# Wine's services start here and stay, so that they do not inherit a pipe that somebody waits on.
wineserver --persistent </dev/null >/dev/null 2>&1 || true
wineboot --init </dev/null >/dev/null 2>&1
winecfg -v win10 </dev/null >/dev/null 2>&1
library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
[ -e "$library" ] || cp "$folder/bcryptprimitives.dll" "$library"

# Python under Wine needs pipes for its streams. It is waited for, and not its output, which a child may keep open.
python() {
    : | wine "$prefix/python.exe" "$@" > >(cat) 2>&1
}

# Windows's own pip, because it makes the same meshtui.exe that users get.
python -m pip install --quiet --no-index --no-deps --no-compile --force-reinstall \
    --no-warn-script-location "$(as_windows "$(echo "$folder"/dist/*.whl)")"

[ $# -gt 0 ] || set -- @tests/platforms/wine-tests.txt
python -m pytest -q -p no:cacheprovider "$@"
