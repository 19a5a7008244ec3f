#!/usr/bin/env bash
# Builds and runs the all-reduce example as a project outside the checkout.
#
# Usage: run.sh installed|fetched BUILD_FOLDER MPIEXEC [CMAKE_ARGUMENT...]
set -euo pipefail
how=$1 build=$2 mpiexec=$3
shift 3
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/user"
cp "$source/unit_test/package/CMakeLists.txt" "$work/user"
cp "$source/example/all_reduce.cpp" "$work/user/main.cpp"
if [[ $how == installed ]]; then
  # Moving it shows that the package holds no path of its own.
  cmake --install "$build" --prefix "$work/staged" >/dev/null
  mv "$work/staged" "$work/prefix"
  irida=-DIrida_ROOT=$work/prefix
else
  # A repository of the files as they are now, committed or not.
  mkdir "$work/irida"
  cp -r "$source"/{CMakeLists.txt,LICENSE,cmake,collectives,core,gemm,include} "$work/irida"
  git -C "$work/irida" init -q -b main
  git -C "$work/irida" add .
  git -C "$work/irida" -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm Irida
  irida=-DIRIDA_URL=file://$work/irida
fi
cmake -S "$work/user" -B "$work/build" "$irida" "$@"
cmake --build "$work/build" --parallel 2
"$mpiexec" -n 2 "$work/build/user" | grep 'on 2 ranks, 0 wrong'
