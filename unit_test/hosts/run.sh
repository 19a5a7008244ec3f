#!/usr/bin/env bash
# Runs the tests over TCP between the two hosts of hosts.sh, with a virtual cable between them. There
# are five ranks, so the nodes differ in size and their ranks interleave.
#
# Usage: run.sh MPIEXEC IRIDA_INFO IRIDA_SOAK CORE_TESTS TEST_PROGRAM...
set -euo pipefail

skip() {
  echo "SKIPPED: $1"
  exit 77
}

if [[ $1 != --inside ]]; then
  [[ -z ${IRIDA_TEST_LAUNCHER:-} ]] || skip "this test places its ranks itself, and so cannot use IRIDA_TEST_LAUNCHER"
  [[ $("$1" --version) == *open-mpi.org* ]] || skip "this test needs Open MPI's launcher"
  command -v ip >/dev/null || skip "this test needs ip, from iproute2"
  isolated=(unshare --map-root-user --net --uts)
  "${isolated[@]}" ip link add one type veth peer name two || skip "network namespaces are not allowed here"
  exec "${isolated[@]}" "$0" --inside "$@"
fi
mpiexec=$2 info=$3 soak=$4 core=$5
shift 5

# shellcheck source=unit_test/hosts/hosts.sh
source "$(dirname "$0")/hosts.sh"
start_hosts
ip link add one type veth peer name two
connect_hosts

launch() { across_hosts "$mpiexec" 5 "$@"; }
launch "$info" -t 0 | tee "$work/info"
grep -A 2 'rank 3 on beta' "$work/info" | grep -q 'on other nodes: 0, 2, 4'
launch -x IRIDA_PROGRESS_THREAD=1 "$core" '[direct]'
for thread in 0 1; do
  launch -x IRIDA_PROGRESS_THREAD=$thread "$soak" -s 8 -n 1500
  for program; do launch -x IRIDA_PROGRESS_THREAD=$thread "$program" '~[sets_max_peers]'; done
done
