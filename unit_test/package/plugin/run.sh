#!/usr/bin/env bash
# Builds and runs this folder's project against the package in WORK/prefix.
#
# Usage: run.sh WORK LAUNCH [CMAKE_ARGUMENT...]
set -euo pipefail
work=$1 launch=$2
shift 2

# Only the toolchain file of scripts/setup makes old policies heed Irida_ROOT.
irida=-DCMAKE_PREFIX_PATH=$work/prefix
if [[ $* == *.deps/toolchain* ]]; then irida=-DIrida_ROOT=$work/prefix; fi
cmake -S "$(dirname "$0")" -B "$work/plugin" -Wno-dev -Wno-deprecated "$irida" "$@"
cmake --build "$work/plugin" --parallel "$(nproc)"
"$launch" 2 "$work/plugin/loader" "$work/plugin/libplugin.so"
