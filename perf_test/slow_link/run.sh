#!/usr/bin/env bash
# Runs a program on two ranks, each on a host of its own, with a delay in the cable between them. It
# needs Open MPI, iproute2 and network namespaces; see docs/performance.md.
#
# Usage: run.sh BUILD_FOLDER MICROSECONDS [MPIEXEC_FLAG...] PROGRAM [ARGUMENT...]
set -euo pipefail
(($# >= 3)) || {
  sed -n 's/^# Usage/Usage/p' "$0" >&2
  exit 2
}
[[ $1 == --inside ]] || exec unshare --map-root-user --net --uts "$0" --inside "$@"
build=$2 delay=$3
shift 3

# shellcheck source=unit_test/hosts/hosts.sh
source "$(dirname "$0")/../../unit_test/hosts/hosts.sh"
start_hosts
"$build/perf_test/irida_perf_delay_line" "$delay" &
until ip link show two &>/dev/null; do
  kill -0 $!
  sleep 0.05
done
connect_hosts
# BBR would spread each burst of messages over the whole time step.
unpaced='echo reno >/proc/sys/net/ipv4/tcp_congestion_control'
sh -c "$unpaced"
on_second sh -c "$unpaced"
across_hosts mpiexec 2 --allow-run-as-root --bind-to none "$@"
