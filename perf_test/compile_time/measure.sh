#!/usr/bin/env bash
# Times the compilation of a file with one collective beside one with a plain Kokkos team kernel.
#
# Usage: measure.sh BUILD_FOLDER [REPEATS]   (a build with Irida_ENABLE_BENCHMARKS; 5 repeats)
set -euo pipefail
build=${1:?usage: measure.sh BUILD_FOLDER [REPEATS]} repeats=${2:-5}

milliseconds_to_build() {
  local start
  start=$(date +%s%3N)
  cmake --build "$build" --target "irida_compile_$1" >/dev/null
  echo $(($(date +%s%3N) - start))
}

median() { tr ' ' '\n' <<<"$1" | grep . | sort -n | sed -n "$(((repeats + 1) / 2))p"; }

declare -A times=([plain]="" [all_reduce]="")
for ((i = 0; i < repeats; ++i)); do
  for name in plain all_reduce; do
    milliseconds_to_build "$name" >/dev/null
    idle=$(milliseconds_to_build "$name") # the build tool's own time
    find "$build/perf_test/CMakeFiles/irida_compile_$name.dir" -name '*.o' -delete
    times[$name]+="$(($(milliseconds_to_build "$name") - idle)) "
  done
done
awk -v plain="$(median "${times[plain]}")" -v ours="$(median "${times[all_reduce]}")" \
  'BEGIN { printf "plain team kernel %.2f s, all_reduce %.2f s: %.2fx\n", plain / 1e3, ours / 1e3, ours / plain }'
