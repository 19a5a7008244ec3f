#!/usr/bin/env bash
# Builds and runs the tutorial as a project outside the checkout: against the archive that CPack
# makes, or with Irida fetched from a git URL, in a project that hides its symbols. With SHARED=1 it
# also builds a loadable module against the archive, and the fetched Irida is a shared library.
#
# Usage: run.sh installed|fetched BUILD_FOLDER LAUNCH SHARED [CMAKE_ARGUMENT...]
set -euo pipefail
how=$1 build=$2 launch=$3 shared=$4
shift 4
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/user"
python3 "$source/unit_test/manual/extract.py" tutorial "$work/user"
if [[ $how == installed ]]; then
  # Moving it shows that the package holds no path of its own.
  cpack --config "$build/CPackConfig.cmake" -B "$work/packed"
  mkdir "$work/prefix"
  tar -xf "$work"/packed/Irida-*.tar.gz -C "$work/prefix" --strip-components=1
  rm -r "$work/packed"
  "$launch" 2 "$work/prefix/bin/irida_info" -t 0
  irida=("-DIrida_ROOT=$work/prefix")
  if grep -rE '/lib[^/;"]*blas[^/;"]*\.(so|a)' --include='*.cmake' "$work/prefix"; then
    echo "error: the package holds the path of the builder's BLAS" >&2
    exit 1
  fi
  if ((shared)); then "$source/unit_test/package/plugin/run.sh" "$work" "$launch" "$@"; fi
else
  # A repository of the files as they are now, committed or not.
  cp "$source/unit_test/package/CMakeLists.txt" "$work/user"
  mkdir "$work/irida"
  cp -r "$source"/{CMakeLists.txt,LICENSE,cmake,collectives,core,gemm,include} "$work/irida"
  git -C "$work/irida" init -q -b main
  git -C "$work/irida" add .
  git -C "$work/irida" -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm Irida
  irida=("-DIRIDA_URL=file://$work/irida" "-DBUILD_SHARED_LIBS=$shared" -DCMAKE_CXX_VISIBILITY_PRESET=hidden
    -DCMAKE_VISIBILITY_INLINES_HIDDEN=ON)
fi
cmake -S "$work/user" -B "$work/build" "${irida[@]}" "$@"
# nproc would only repeat the test's OMP_NUM_THREADS.
cmake --build "$work/build" --parallel "$(env -u OMP_NUM_THREADS nproc)"
"$launch" 2 "$work/build/tutorial" | grep 'rank 1: 0 of 5 steps are wrong'
IRIDA_MAX_PEERS=1 IRIDA_PROGRESS_THREAD=1 "$launch" 2 "$work/build/tutorial" | grep 'rank 1: 0 of 3 steps are wrong'
