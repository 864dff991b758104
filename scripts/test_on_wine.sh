#!/usr/bin/env bash
# Runs the tests, the service and its workers among them, on Windows' own Python and wheels under Wine.
# Arguments go to pytest. With `python` as the first, the others go to that Python instead.
#
# It needs micromamba, uv, and Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32.
# The first run makes the folder $DOEPLAN_WINE (1.5 GB), by default ~/.cache/doeplan-wine.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=${DOEPLAN_WINE:-${XDG_CACHE_HOME:-$HOME/.cache}/doeplan-wine}
python=$folder/python
export WINEPREFIX=$folder/prefix WINEDEBUG=-all LC_ALL=C.UTF-8
# Wine's own C runtime lacks functions that NumPy calls. Mono and Gecko would be downloaded for nothing.
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="

if ! cmp -s pyproject.toml "$folder/installed.toml"; then
  [ -e "$python/python.exe" ] || micromamba create -y -q -p "$python" --platform win-64 -c conda-forge python=3.11
  uv pip install -q --python-platform x86_64-pc-windows-msvc --python-version 3.11 \
    --target "$python/Lib/site-packages" ".[test]"
  # Wheels built with Rust draw random bytes from this library, which Wine 8 lacks.
  x86_64-w64-mingw32-gcc -shared -o "$python/bcryptprimitives.dll" -x c - -ladvapi32 <<'C'
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID bytes, ULONG count);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T count) { return SystemFunction036(bytes, count); }
C
  wine winecfg -v win10 2>&1 | cat
  cp pyproject.toml "$folder/installed.toml"
fi

WINEPATH=$(winepath -w "$python/Library/bin")
PYTHONPATH=$(winepath -w "$PWD") # the checkout, ahead of the installed copy
export WINEPATH PYTHONPATH
if [ "${1:-}" = python ]; then shift; else set -- -m pytest "$@"; fi
# Under Wine, Python starts only if its three streams are pipes or a terminal.
: | wine "$python/python.exe" "$@" 2>&1 | cat
