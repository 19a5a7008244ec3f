# shellcheck shell=bash
# What every script shares: the project's folders, messages, and running CMake.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
deps=$root/.deps
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

say() { printf '==> %s\n' "$*"; }

die() {
  printf 'error: %s\n' "$1" >&2
  shift
  if (($#)); then printf '       %s\n' "$@" >&2; fi
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# Writes standard input to a file, which keeps its time stamp when the text is the same.
write_if_changed() {
  cat >"$1.new"
  if cmp -s "$1.new" "$1"; then rm "$1.new"; else mv "$1.new" "$1"; fi
}

# configure PRESET [ARGUMENT...]: starts afresh when the toolchain has changed or the last attempt
# was cut short, since CMake's cache would otherwise keep the old Kokkos.
configure() {
  local stamp=$root/build/$1/configured fresh=(--fresh)
  if [[ $stamp -nt $deps/toolchain.cmake ]]; then fresh=(); fi
  say "Configuring build/$1"
  rm -f "$stamp"
  (cd "$root" && cmake --preset "$@" "${fresh[@]}" --log-level=WARNING)
  touch "$stamp"
}

# build PRESET [TARGET...]
build() {
  local preset=$1
  shift
  say "Building build/$preset"
  cmake --build "$root/build/$preset" --parallel "$jobs" --target "${@:-all}"
}

# check_headers BUILD [Cuda|HIP]: compiles each header alone, with the flags of build/BUILD.
check_headers() {
  say "Compiling each header alone, as in build/$1"
  /usr/bin/python3 "$root/scripts/check_headers.py" --jobs "$jobs" "$root/build/$1" "${@:2}"
}

# unpacked NAME ARGUMENT...: runs a program that scripts/setup unpacked, on the C library it needs.
unpacked() {
  local program=$deps/$1/usr/bin/$1 lib=("$deps"/runtime/usr/lib/*-linux-gnu*)
  shift
  if [[ -d ${lib[0]} ]]; then
    local loader=("${lib[0]}"/ld-linux*.so.*)
    "${loader[0]}" --library-path "${lib[0]}" "$program" "$@"
  else
    "$program" "$@"
  fi
}

# Lets Open MPI run as root and with more ranks than cores. Other MPIs ignore these.
allow_small_machines() {
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
}
