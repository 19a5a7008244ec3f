#!/usr/bin/env bash
# Runs the tests over TCP between two hosts, which are namespaces with their own names and a virtual
# cable between them. Nothing outside them can be reached. Five ranks are dealt to the hosts in turn,
# so the nodes differ in size and their ranks interleave.
#
# Usage: run.sh MPIEXEC IRIDA_INFO IRIDA_SOAK CORE_TESTS TEST_PROGRAM...
set -euo pipefail

skip() {
  echo "SKIPPED: $1"
  exit 77
}

if [[ $1 == --enter ]]; then # Open MPI starts its daemon on the second host with this, as with ssh.
  shift 2
  exec nsenter --target "$IRIDA_SECOND_HOST" --net --uts --ipc sh -c "$*"
fi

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

name_host() { python3 -c "import socket; socket.sethostname('$1')"; }
export -f name_host
unshare --net --uts --ipc bash -c 'name_host beta && exec sleep 1200' &
export IRIDA_SECOND_HOST=$!
work=$(mktemp -d)
trap 'kill $IRIDA_SECOND_HOST; rm -rf "$work"' EXIT
on_second() { nsenter --target "$IRIDA_SECOND_HOST" --net --uts "$@"; }
until [[ $(on_second uname -n) == beta ]]; do sleep 0.05; done

name_host alpha
ip link add one type veth peer name two netns "$IRIDA_SECOND_HOST"
printf '%s\n' 'address add 192.0.2.1/24 dev one' 'link set one up' 'link set lo up' | ip -batch -
printf '%s\n' 'address add 192.0.2.2/24 dev two' 'link set two up' 'link set lo up' | on_second ip -batch -

launch() {
  TMPDIR=$work "$mpiexec" --host alpha:3,beta:2 -n 5 --map-by node --mca plm_rsh_agent "$(realpath "$0") --enter" \
    --mca if_base_do_not_resolve 1 --mca pml ob1 --mca btl self,vader,tcp "$@" </dev/null
}
launch "$info" -t 0 | tee "$work/info"
grep -A 2 'rank 3 on beta' "$work/info" | grep -q 'on other nodes: 0, 2, 4'
launch -x IRIDA_PROGRESS_THREAD=1 "$core" '[direct]'
for thread in 0 1; do
  launch -x IRIDA_PROGRESS_THREAD=$thread "$soak" -s 8 -n 1500
  for program; do launch -x IRIDA_PROGRESS_THREAD=$thread "$program" '~[sets_max_peers]'; done
done
