#!/usr/bin/env bash
# Two hosts, alpha and beta, which are namespaces with their own names. Nothing outside them can be
# reached. A script that runs under `unshare --map-root-user --net --uts` sources this, calls
# start_hosts, makes the network devices "one" and "two", and calls connect_hosts.

if [[ ${1:-} == --enter ]]; then # Open MPI starts its daemon on beta with this, as with ssh.
  shift 2
  exec nsenter --target "$IRIDA_SECOND_HOST" --net --uts --ipc sh -c "$*"
fi

name_host() { python3 -c "import socket; socket.sethostname('$1')"; }
on_second() { nsenter --target "$IRIDA_SECOND_HOST" --net --uts "$@"; }

start_hosts() {
  export -f name_host
  unshare --net --uts --ipc bash -c 'name_host beta && exec sleep 1200' &
  export IRIDA_SECOND_HOST=$!
  work=$(mktemp -d)
  trap 'jobs -p | xargs kill; rm -rf "$work"' EXIT
  until [[ $(on_second uname -n) == beta ]]; do sleep 0.05; done
  name_host alpha
}

connect_hosts() {
  ip link set two netns "$IRIDA_SECOND_HOST"
  printf '%s\n' 'address add 192.0.2.1/24 dev one' 'link set one mtu 65000 up' 'link set lo up' | ip -batch -
  printf '%s\n' 'address add 192.0.2.2/24 dev two' 'link set two mtu 65000 up' 'link set lo up' | on_second ip -batch -
}

# Usage: across_hosts MPIEXEC RANKS ARGUMENT... The ranks are dealt to the hosts in turn.
across_hosts() {
  TMPDIR=$work "$1" --host "alpha:$((($2 + 1) / 2)),beta:$(($2 / 2))" -n "$2" --map-by node \
    --mca plm_rsh_agent "$(realpath "${BASH_SOURCE[0]}") --enter" \
    --mca if_base_do_not_resolve 1 --mca pml ob1 --mca btl self,vader,tcp "${@:3}" </dev/null
}
